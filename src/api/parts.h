/* An answer that is made of the answers to other questions, as a report is. A part that fails
 * becomes a gap, and the others are still asked for. */
#pragma once

#include "analysis/async/async.h"
#include "analysis/report/vitals.h"
#include "api/handles.h"
#include "target/usage.h"

enum {
    CP_LOSSES_MAX = 16
};

/* Parts that fail in a row for one reason share a diagnostic. */
struct cp_loss {
    char parts[240];
    struct clrpeek_error why;
};

/* The caller sets the first three, within a question of its own. */
struct cp_parts {
    struct clrpeek_snapshot *snapshot;
    struct cp_vigil vigil; /* only its runtime */
    bool reads_strings;

    struct clrpeek_report report;
    unsigned partial; /* enum cp_fact */
    cp_wishes wishes;
    struct cp_search search;
    struct cp_usage_reading usage;
    struct clrpeek_system *system; /* the report's, whose threads are measured again later */
    struct clrpeek_vitals *vitals; /* likewise, which gets its hoards later */

    struct clrpeek_error error; /* of the latest question */
    struct cp_loss losses[CP_LOSSES_MAX];
    size_t loss_count;
};

void cp_parts_deinit(struct cp_parts *parts);

/* Files the outcome of a question. `fact` is the bit of enum cp_fact that it is for, or 0. */
void cp_parts_settle(struct cp_parts *parts, const char *name, unsigned fact, cp_status status,
                     const void *answer);

/* Notes a gap for each part that has failed since the last call. `whole` is such as "the report".
 */
void cp_parts_note_losses(struct cp_parts *parts, const char *whole);

/* Each fills in members of `report`. They go in this order, and any but the first may be left out.
 * The first resumes a target whose heap is read while it runs. */
void cp_parts_ask_of_threads(struct cp_parts *parts);
void cp_parts_ask_of_system(struct cp_parts *parts);
void cp_parts_prepare_memory(struct cp_parts *parts);
void cp_parts_ask_of_calls(struct cp_parts *parts);
void cp_parts_ask_of_vitals(struct cp_parts *parts);
void cp_parts_ask_of_graph(struct cp_parts *parts, uint64_t memory_limit, uint64_t retained_flags);
void cp_parts_ask_of_memory(struct cp_parts *parts);
void cp_parts_ask_of_crash(struct cp_parts *parts, const struct clrpeek_crash *crash);

/* The first comes before a watch, and the second after each of its looks. */
void cp_parts_prepare_growth(struct cp_parts *parts);
void cp_parts_ask_of_growth(struct cp_parts *parts);

/* ---- tasks.c ---- */

/* It leaves the graph of awaits in `graph`, whose frames belong to the answer. */
CP_CHECKED cp_status cp_ask_for_chains(struct clrpeek_snapshot *snapshot,
                                       struct cp_async_graph *graph, bool resumes,
                                       const struct clrpeek_chains **chains,
                                       struct clrpeek_error *error);

/* ---- system.c ---- */

/* As clrpeek_system_read(), but it leaves the target as it is. */
CP_CHECKED cp_status cp_ask_for_system(struct clrpeek_snapshot *snapshot,
                                       const struct clrpeek_system **system,
                                       struct clrpeek_error *error);
