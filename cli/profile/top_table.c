#include "profile/top_table.h"

#include <stdlib.h>
#include <string.h>

#include "common/support.h"

const char TOP_HEADING[] = "   OWN   TOTAL     NOW  OWN TIME  TOTAL TIME  METHOD";

static void add_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct top_table *table = context;
    table->stacks++;
    table->rows[stack->owner->index].latest.own += stack->samples;
    for (size_t i = 0; i < stack->location_count; i++) {
        struct top_row *row = &table->rows[stack->locations[i]->function->index];
        row->latest.total += row->last_stack == table->stacks ? 0 : stack->samples;
        row->last_stack = table->stacks;
    }
}

void top_table_add(struct top_table *table, struct clrpeek_profiler *profiler)
{
    const struct clrpeek_profile *profile = clrpeek_profiler_describe(profiler);
    table->rows = reallocate(table->rows, profile->function_count, sizeof(struct top_row));
    for (; table->row_count < profile->function_count; table->row_count++)
        table->rows[table->row_count] =
            (struct top_row){.function = profile->functions[table->row_count]};
    for (size_t i = 0; i < table->row_count; i++)
        table->rows[i].latest = (struct top_counts){0};
    clrpeek_profiler_visit(profiler, add_stack, table);
    for (struct top_row *row = table->rows; row < table->rows + table->row_count; row++) {
        row->all.own += row->latest.own;
        row->all.total += row->latest.total;
    }

    table->sorted_count = 0;
    table->latest.samples = profile->samples;
    table->latest.duration_ns = profile->duration_ns;
    table->all.period_ns = profile->period_ns;
    table->all.stops_threads = profile->stops_threads;
    table->all.samples += profile->samples;
    table->all.broken += profile->broken;
    table->all.truncated += profile->truncated;
    table->all.lost += profile->lost;
    table->all.duration_ns += profile->duration_ns;
}

static int compare_rows(const void *a, const void *b, void *by_total)
{
    const struct top_row *left = *(struct top_row *const *)a, *right = *(struct top_row *const *)b;
    int own = compare_numbers(right->all.own, left->all.own);
    int total = compare_numbers(right->all.total, left->all.total);
    int order = *(bool *)by_total ? (total ? total : own) : (own ? own : total);
    return order ? order : compare_numbers(left->function->index, right->function->index);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct top_row *const *)a)->function->name,
                  (*(struct top_row *const *)b)->function->name);
}

/* Such as clock_gettime, in libc and in the vDSO. */
static void mark_namesakes(struct top_table *table)
{
    qsort(table->sorted, table->sorted_count, sizeof(struct top_row *), compare_names);
    for (size_t i = 1; i < table->sorted_count; i++) {
        if (compare_names(&table->sorted[i - 1], &table->sorted[i]) == 0)
            table->sorted[i - 1]->has_namesake = table->sorted[i]->has_namesake = true;
    }
}

void top_table_sort(struct top_table *table, bool by_total)
{
    table->sorted = reallocate(table->sorted, table->row_count, sizeof(struct top_row *));
    table->sorted_count = 0;
    for (size_t i = 0; i < table->row_count; i++) {
        if (table->rows[i].all.total)
            table->sorted[table->sorted_count++] = &table->rows[i];
    }
    mark_namesakes(table);
    qsort_r(table->sorted, table->sorted_count, sizeof(struct top_row *), compare_rows, &by_total);
}

void top_table_free(struct top_table *table)
{
    free(table->rows);
    free(table->sorted);
    *table = (struct top_table){0};
}

char *top_row_text(const struct top_table *table, const struct top_row *row, int skipped)
{
    const char *name = cp_utf8_skip(row->function->name, (size_t)skipped);
    const char *module = row->has_namesake ? row->function->module : NULL;
    double seconds = (double)table->all.period_ns / 1e9;
    return format_text("%5.1f%%  %5.1f%%  %5.1f%%  %7.2fs  %9.2fs  %s%s%s",
                       cp_percent(row->all.own, table->all.samples),
                       cp_percent(row->all.total, table->all.samples),
                       cp_percent(row->latest.own, table->latest.samples),
                       (double)row->all.own * seconds, (double)row->all.total * seconds, name,
                       module ? " in " : "", module ? module : "");
}
