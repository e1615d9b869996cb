/* The answer of `report`, which the library makes, as text, as JSON and as a page. */
#pragma once

#include "common/inspection.h"
#include "heap/heap_report.h"

struct report {
    const struct clrpeek_report *answer;
    const struct clrpeek_target_info *info;
    const struct clrpeek_snapshot_info *outcome;
    struct heap_report heap; /* the same parts, as `heap` prints them */
    size_t top;
    bool shows_messages;
};

/* ---- report_verdicts.c ---- */

/* Each also gives the notes, and says which rules could not be judged. */
void verdicts_print(struct cp_sink *out, const struct clrpeek_report *answer);
void verdicts_write_json(struct cp_sink *out, const struct clrpeek_report *answer);
void verdicts_write_html(struct cp_sink *out, const struct clrpeek_report *answer);

/* ---- vitals_text.c ---- */

/* One of the figures that stand under the verdicts, such as "Heap", "96.0 MB", "alive, of 120 MB".
 */
struct figure {
    const char *label;
    struct cp_short_text value;
    char remark[96];
};

enum {
    FIGURES_MAX = 8
};

/* Gives how many it has filled in. */
size_t figures_list(const struct clrpeek_report *answer, struct figure figures[FIGURES_MAX]);

void figures_print(struct cp_sink *out, const struct clrpeek_report *answer);
void vitals_print(struct cp_sink *out, const struct report *report);
void native_print(struct cp_sink *out, const struct report *report);
void system_print(struct cp_sink *out, const struct report *report);

/* ---- vitals_json.c ---- */

void vitals_write_json(struct cp_sink *out, const struct report *report);
void native_write_json(struct cp_sink *out, const struct report *report);
void system_write_json(struct cp_sink *out, const struct report *report);
void death_write_json(struct cp_sink *out, const struct report *report);

/* Each gives NULL for NULL. */
json_t *counted_value(const struct clrpeek_tally *tally);
json_t *hoard_value(const struct clrpeek_hoard *hoard);
json_t *growth_value(const struct clrpeek_growth *growth);
json_t *blocks_value(const struct clrpeek_block_size *blocks);

/* ---- report_parts.c ---- */

struct report_part {
    const char *name; /* its member in JSON, and its id in the page */
    const char *title;
    bool (*is_present)(const struct report *report);
    void (*print)(struct cp_sink *out, const struct report *report); /* or NULL */
    void (*write_json)(struct cp_sink *out, const struct report *report);
    bool is_optional; /* some targets never have it, so nothing is said if it is absent */
};

/* A NULL name ends the list. */
extern const struct report_part REPORT_PARTS[];
extern const char REPORT_PART_MISSING[];

/* The note that follows the warnings where a finding's exit code takes the place of 3. */
extern const char REPORT_IS_PARTIAL[];

void exceptions_print(struct cp_sink *out, const struct report *report);

/* For each of the groups of stacks, whether all its threads are idle. The caller frees it. */
bool *find_idle_groups(const struct clrpeek_report *answer);

/* ---- page_waits.c ---- */

/* A picture of who waits for whom, or a sentence if nobody does. */
void page_write_waits(struct cp_sink *out, const struct clrpeek_report *answer);

/* ---- page_stacks.c ---- */

/* The threads' stacks and the async chains, with a box to search them. */
void page_write_stacks(struct cp_sink *out, const struct report *report);

/* ---- page.c ---- */

void report_write_page(struct cp_sink *out, const struct report *report);
