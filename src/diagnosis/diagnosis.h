/* Drawing conclusions from answers.
 *
 * Everything here takes the public header's plain records and gives others. Nothing reads a target,
 * so unit tests can make up the facts. */
#pragma once

#include <clrpeek/diff.h>
#include <clrpeek/report.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/notes.h"
#include "diagnosis/method_code.h"

/* From here on, a wait is a finding. */
enum {
    CP_LONG_WAIT_MS = 5000
};

/* ---- rules.c ---- */

/* The parts of a report that rules read. */
enum cp_fact {
    CP_FACT_THREADS = 1 << 0,
    CP_FACT_CHAINS = 1 << 1,
    CP_FACT_CENSUS = 1 << 2,
    CP_FACT_RETAINED = 1 << 3,
    CP_FACT_CALLS = 1 << 4, /* requests, stalls and pools */
    CP_FACT_SYSTEM = 1 << 5,
    CP_FACT_VITALS = 1 << 6,
    CP_FACT_NATIVE = 1 << 7,
};

/* What is known beside the parts themselves. */
struct cp_facts {
    const struct clrpeek_crash *crash; /* or NULL */
    unsigned partial; /* enum cp_fact: those with a gap, and those that were asked for in vain */
    bool quotes_strings;
    bool is_watch_over; /* the target has been watched for the long time */
    /* Its threads' waits for a CPU, all added up, as a share of the watch. */
    uint64_t queued_percent;

    /* May be NULL. Gives the code of a frame's method. */
    struct cp_method_code (*code_of)(void *context, const struct clrpeek_frame *frame);
    void *context;

    bool wants_time; /* set by judging: a longer watch may make a finding of something */
};

/* Fills in the report's verdicts, notes and unchecked rules, from its parts. False if memory runs
 * out. */
CP_CHECKED bool cp_report_judge(struct clrpeek_report *report, struct cp_facts *facts,
                                struct cp_arena *arena);

/* ---- holders.c: a field such as `Shop.Cache.entries`, or else the root in words ---- */

/* The one nearest to the end of the path; the user's own that is, or NULL; and the user's own or
 * else that of a library other than the runtime's. */
const char *cp_path_last_field(const struct clrpeek_path *path, struct cp_arena *arena);
const char *cp_path_users_field(const struct clrpeek_path *path, struct cp_arena *arena);
const char *cp_path_telling_field(const struct clrpeek_path *path, struct cp_arena *arena);

/* ---- suspects.c ---- */

/* Fills in its sentences. False if memory runs out. */
CP_CHECKED bool cp_suspect_describe(struct clrpeek_suspect *suspect, uint64_t live_bytes,
                                    struct cp_arena *arena);

/* ---- stack_groups.c ---- */

/* See clrpeek_frames_compare(). */
int cp_frames_compare(const struct clrpeek_frame *a, const struct clrpeek_frame *b);

/* Fills in `groups`. `crash` may be NULL. False if memory runs out. */
CP_CHECKED bool cp_stacks_group(struct clrpeek_stacks *stacks, const struct clrpeek_crash *crash,
                                struct cp_arena *arena);

/* ---- folding.c: see the public functions of the same names ---- */

bool cp_frame_is_plumbing(const struct clrpeek_frame *frame);
size_t cp_frames_count_repeats(const struct clrpeek_frame *const *frames, size_t count,
                               size_t first, size_t *period);

/* ---- activity_groups.c ---- */

/* Fills in `groups`. False if memory runs out. */
CP_CHECKED bool cp_activities_group(struct clrpeek_threads *threads, struct cp_arena *arena);

/* ---- summary.c: the caller frees each result with cp_summary_free() ---- */

/* It copies all that it is given. `holders` and `footprint` may be NULL. */
CP_CHECKED cp_status cp_summary_make(const struct clrpeek_census *census,
                                     const struct clrpeek_holders *holders,
                                     const struct clrpeek_footprint *footprint,
                                     const struct cp_notes *notes,
                                     const struct clrpeek_summary **summary,
                                     struct clrpeek_error *error);

CP_CHECKED cp_status cp_summary_load(int fd, const char *name,
                                     const struct clrpeek_summary **summary,
                                     struct clrpeek_error *error);

void cp_summary_free(const struct clrpeek_summary *summary);

/* ---- holder_growth.c ---- */

/* Fills in the diff's holders, from two summaries that have them. False if memory runs out. */
CP_CHECKED bool cp_holders_compare(const struct clrpeek_summary *before,
                                   const struct clrpeek_summary *after, bool by_count,
                                   struct clrpeek_diff *diff, struct cp_arena *arena);

/* ---- diff.c ---- */

/* `options` has both names. The caller frees the result with cp_diff_free(). */
CP_CHECKED cp_status cp_diff_compute(const struct clrpeek_summary *before,
                                     const struct clrpeek_summary *after,
                                     const struct clrpeek_diff_options *options,
                                     const struct clrpeek_diff **diff, struct clrpeek_error *error);

void cp_diff_free(const struct clrpeek_diff *diff);
