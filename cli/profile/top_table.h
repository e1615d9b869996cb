/* The samples of each method, added up over time. A zeroed table is empty. */
#pragma once

#include <clrpeek/profile.h>
#include <stdbool.h>

struct top_counts {
    uint64_t own;   /* samples in the method itself */
    uint64_t total; /* and in all that it called */
};

struct top_row {
    const struct clrpeek_function *function;
    struct top_counts all, latest; /* since the start, and in the last interval */
    uint64_t last_stack;           /* so that recursion counts once */
    bool has_namesake;             /* in another module */
};

struct top_table {
    struct top_row *rows; /* by the function's index */
    struct top_row **sorted;
    size_t row_count, sorted_count;
    uint64_t stacks;
    struct clrpeek_profile all, latest; /* only their numbers */
};

/* Adds the profiler's samples. Clear it before the next time. */
void top_table_add(struct top_table *table, struct clrpeek_profiler *profiler);

/* Fills `sorted` with the rows that have samples. */
void top_table_sort(struct top_table *table, bool by_total);

/* Leaves it empty. */
void top_table_free(struct top_table *table);

extern const char TOP_HEADING[];

/* The numbers that go under TOP_HEADING, then the name without its first `skipped` characters, not
 * yet escaped. The caller frees it. */
char *top_row_text(const struct top_table *table, const struct top_row *row, int skipped);
