#include "profile/top_table.h"

#include <stdlib.h>
#include <string.h>

#include "common/support.h"
#include "print/labels.h"

const char TOP_HEADING[] = "   OWN   TOTAL     NOW  OWN TIME  TOTAL TIME  METHOD";

enum {
    CALLERS_SHOWN = 3
};

static void count_caller(struct top_row *row, const struct clrpeek_location *const *callers,
                         size_t count, uint64_t samples)
{
    if (!count)
        return;
    struct top_caller caller = {callers[0]->function, .samples = samples};
    for (size_t i = 1; i < count && caller.direct->origin != CLRPEEK_ORIGIN_USER; i++) {
        if (callers[i]->function->origin == CLRPEEK_ORIGIN_USER) {
            caller.users = callers[i]->function;
            break;
        }
    }
    for (size_t i = 0; i < row->caller_count; i++) {
        if (row->callers[i].direct == caller.direct && row->callers[i].users == caller.users) {
            row->callers[i].samples += samples;
            return;
        }
    }
    row->callers = reallocate(row->callers, row->caller_count + 1, sizeof(caller));
    row->callers[row->caller_count++] = caller;
}

static void add_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct top_table *table = context;
    table->idle_samples += stack->is_idle ? stack->samples : 0;
    if (stack->is_idle && !(table->view & TOP_IDLE))
        return;
    const struct clrpeek_location *const *frames = stack->locations;
    size_t count = stack->location_count;
    if (!(table->view & TOP_ALL_FRAMES)) {
        if (table->folded_room < count) {
            table->folded = reallocate(table->folded, count, sizeof(*table->folded));
            table->folded_room = count;
        }
        count = clrpeek_sampled_stack_fold(stack, table->folded);
        frames = table->folded;
    }
    size_t own = count > 1 && frames[0]->function->kind == CLRPEEK_FUNCTION_KERNEL;
    struct top_row *owner = &table->rows[frames[own]->function->index];
    owner->latest.own += stack->samples;
    count_caller(owner, frames + own + 1, count - own - 1, stack->samples);
    table->stacks++;
    table->latest.samples += stack->samples;
    for (size_t i = 0; i < count; i++) {
        struct top_row *row = &table->rows[frames[i]->function->index];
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
    table->latest.samples = 0;
    clrpeek_profiler_visit(profiler, add_stack, table);
    for (struct top_row *row = table->rows; row < table->rows + table->row_count; row++) {
        row->all.own += row->latest.own;
        row->all.total += row->latest.total;
    }

    table->sorted_count = 0;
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
    const struct top_row *left = *(struct top_row *const *)a, *right = *(struct top_row *const *)b;
    return strcmp(left->label, right->label) ?: strcmp(left->function->name, right->function->name);
}

/* Overloads share a label. clock_gettime, in libc and in the vDSO, shares its whole name. */
static void mark_namesakes(struct top_table *table)
{
    qsort(table->sorted, table->sorted_count, sizeof(struct top_row *), compare_names);
    for (size_t i = 1; i < table->sorted_count; i++) {
        struct top_row *before = table->sorted[i - 1], *row = table->sorted[i];
        if (strcmp(before->label, row->label) == 0)
            before->shares_label = row->shares_label = true;
        if (compare_names(&before, &row) == 0)
            before->has_namesake = row->has_namesake = true;
    }
}

static int compare_callers(const void *a, const void *b)
{
    const struct top_caller *left = a, *right = b;
    return compare_numbers(right->samples, left->samples)
               ?: compare_numbers(left->direct->index, right->direct->index);
}

static void list_row(struct top_table *table, struct top_row *row)
{
    struct cp_label room;
    if (!row->label)
        row->label = format_text("%s", cp_function_label(row->function, &room));
    if (row->caller_count)
        qsort(row->callers, row->caller_count, sizeof(*row->callers), compare_callers);
    table->sorted[table->sorted_count++] = row;
}

void top_table_sort(struct top_table *table, bool by_total)
{
    table->sorted = reallocate(table->sorted, table->row_count, sizeof(struct top_row *));
    table->sorted_count = 0;
    for (size_t i = 0; i < table->row_count; i++) {
        if (table->rows[i].all.total)
            list_row(table, &table->rows[i]);
    }
    mark_namesakes(table);
    qsort_r(table->sorted, table->sorted_count, sizeof(struct top_row *), compare_rows, &by_total);
}

void top_table_free(struct top_table *table)
{
    for (size_t i = 0; i < table->row_count; i++) {
        free(table->rows[i].callers);
        free(table->rows[i].label);
    }
    free(table->rows);
    free(table->sorted);
    free(table->folded);
    *table = (struct top_table){.view = table->view};
}

uint64_t top_table_total(const struct top_table *table)
{
    return table->all.samples - (table->view & TOP_IDLE ? 0 : table->idle_samples);
}

size_t top_row_line_count(const struct top_row *row, struct top_style style)
{
    size_t callers = row->caller_count < CALLERS_SHOWN ? row->caller_count : CALLERS_SHOWN;
    return style.has_callers ? 1 + callers : 1;
}

static const char *name_of(const struct top_table *table, const struct clrpeek_function *function,
                           struct top_style style)
{
    return style.has_full_names ? function->name : table->rows[function->index].label;
}

/* No two rows read the same. The label still comes first, where it is not cut off. */
static char *heading_of(const struct top_table *table, const struct top_row *row,
                        struct top_style style)
{
    const char *name = name_of(table, row->function, style), *whole = row->function->name;
    const char *module = row->has_namesake ? row->function->module : NULL;
    bool adds_whole = row->shares_label && strcmp(name, whole) != 0;
    return format_text("%s%s%s%s%s", name, adds_whole ? ": " : "", adds_whole ? whole : "",
                       module ? " in " : "", module ? module : "");
}

static char *caller_text(const struct top_table *table, const struct top_caller *caller,
                         struct top_style style, int skipped)
{
    const char *users = caller->users ? name_of(table, caller->users, style) : NULL;
    char *names = format_text("  called by %s%s%s", name_of(table, caller->direct, style),
                              users ? ", under " : "", users ? users : "");
    int gap = (int)(strstr(TOP_HEADING, "METHOD") - TOP_HEADING) - (int)strlen("100.0%");
    char *text = format_text("%5.1f%%%*s%s", cp_percent(caller->samples, top_table_total(table)),
                             gap, "", cp_utf8_skip(names, (size_t)skipped));
    free(names);
    return text;
}

char *top_row_text(const struct top_table *table, const struct top_row *row, size_t line,
                   struct top_style style, int skipped)
{
    if (line)
        return caller_text(table, &row->callers[line - 1], style, skipped);
    char *name = heading_of(table, row, style);
    double seconds = (double)table->all.period_ns / 1e9;
    char *text = format_text("%5.1f%%  %5.1f%%  %5.1f%%  %7.2fs  %9.2fs  %s",
                             cp_percent(row->all.own, top_table_total(table)),
                             cp_percent(row->all.total, top_table_total(table)),
                             cp_percent(row->latest.own, table->latest.samples),
                             (double)row->all.own * seconds, (double)row->all.total * seconds,
                             cp_utf8_skip(name, (size_t)skipped));
    free(name);
    return text;
}
