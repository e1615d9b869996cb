/* The answer of `report`: its parts, and the verdicts drawn from them. */
#pragma once

#include "common/inspection.h"
#include "heap/heap_report.h"
#include "stacks/stack_groups.h"

struct verdict {
    const char *kind; /* as in JSON */
    char *text;
    char **details;
    size_t detail_count;
    int32_t tid;  /* or 0 */
    bool is_hang; /* it makes the exit code a finding */
};

struct report {
    struct inspection *inspection;
    struct clrpeek_snapshot_info outcome; /* with a warning for each part that is missing */
    size_t top;
    bool shows_messages;

    /* Each is NULL if it could not be had, and so is the heap's census. */
    const struct clrpeek_stacks *stacks;
    const struct clrpeek_threads *threads;
    const struct clrpeek_chains *chains;
    const struct clrpeek_exception_groups *exceptions;
    struct heap_report heap;
    struct stack_groups groups;

    struct verdict *verdicts; /* the gravest first; there is always one */
    size_t verdict_count;
};

static inline int32_t report_crashed_tid(const struct report *report)
{
    return report->inspection->info->crash ? report->inspection->info->crash->tid : 0;
}

/* ---- report_verdicts.c ---- */

void verdicts_draw(struct report *report);
void verdicts_free(struct report *report);

/* ---- report_parts.c ---- */

struct report_part {
    const char *name; /* its member in JSON, and its id in the page */
    const char *title;
    bool (*is_present)(const struct report *report);
    void (*print)(const struct report *report);
    void (*write_json)(const struct report *report);
};

/* A NULL name ends the list. */
extern const struct report_part REPORT_PARTS[];
extern const char REPORT_PART_MISSING[];

/* ---- report_page.c ---- */

void report_write_page(FILE *file, const struct report *report);
