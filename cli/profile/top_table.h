/* The samples of each method, added up over time. A table that is zeroed, but for its view, is
 * empty. */
#pragma once

#include <clrpeek/profile.h>
#include <stdbool.h>

/* Which frames and stacks a table counts. */
enum top_view {
    TOP_ALL_FRAMES = 1 << 0,
    TOP_IDLE = 1 << 1,
    TOP_VIEW_COUNT = 1 << 2,
};

/* How it is shown. */
struct top_style {
    bool by_total, has_full_names, has_callers;
};

/* A way by which a method's own time was reached. Either function may be NULL. */
struct top_caller {
    const struct clrpeek_function *direct;
    const struct clrpeek_function *users; /* the nearest of the user's beyond that */
    uint64_t samples;
};

struct top_counts {
    uint64_t own;   /* samples in the method itself */
    uint64_t total; /* and in all that it called */
};

struct top_row {
    const struct clrpeek_function *function;
    struct top_counts all, latest; /* since the start, and in the last interval */
    uint64_t last_stack;           /* so that recursion counts once */
    struct top_caller *callers;    /* most samples first, once the table is sorted */
    size_t caller_count;
    char *label;                     /* set by sorting */
    bool shares_label, has_namesake; /* with another row; and its whole name too */
};

struct top_table {
    unsigned view;
    struct top_row *rows; /* by the function's index */
    struct top_row **sorted;
    size_t row_count, sorted_count;
    uint64_t stacks;
    struct clrpeek_profile all, latest;     /* only their numbers */
    uint64_t idle_samples;                  /* among all, whether or not the view has them */
    const struct clrpeek_location **folded; /* room for one stack */
    size_t folded_room;
};

/* Adds the profiler's samples. Clear it before the next time. */
void top_table_add(struct top_table *table, struct clrpeek_profiler *profiler);

/* Fills `sorted` with the rows that have samples. */
void top_table_sort(struct top_table *table, bool by_total);

/* Leaves it empty. */
void top_table_free(struct top_table *table);

extern const char TOP_HEADING[];

/* The samples that the shares are of. */
uint64_t top_table_total(const struct top_table *table);

/* A row takes one line, and then one for each of its main callers if the style has them. */
size_t top_row_line_count(const struct top_row *row, struct top_style style);

/* The numbers that go under TOP_HEADING, then the names without their first `skipped` characters,
 * not yet escaped. The caller frees it. */
char *top_row_text(const struct top_table *table, const struct top_row *row, size_t line,
                   struct top_style style, int skipped);
