/* Threads whose stacks read the same. They are sorted by all that is shown of them, so that equal
 * ones become neighbours. Each comparison goes on to the next field while the last was a tie. */
#include "base/compare.h"
#include "diagnosis/diagnosis.h"

static uint64_t place_in_method(const struct clrpeek_frame *frame)
{
    if (frame->line || frame->transition)
        return frame->line;
    return frame->il_offset != CLRPEEK_NO_OFFSET ? frame->il_offset : frame->pc;
}

/* The others say only how the code was compiled, or that it was the innermost. */
static uint32_t telling_flags(const struct clrpeek_frame *frame)
{
    return frame->flags &
           (CLRPEEK_FRAME_AFTER_GAP | CLRPEEK_FRAME_FUNCLET | CLRPEEK_FRAME_AWAITING);
}

static int compare_values(const struct clrpeek_value *a, const struct clrpeek_value *b)
{
    int order = cp_compare_numbers(a->kind, b->kind);
    order = order ? order : cp_compare_numbers(a->object, b->object);
    order = order ? order : cp_compare_numbers(a->bits, b->bits);
    order = order ? order : cp_compare_optional(a->text, b->text);
    order = order ? order : cp_compare_numbers(a->field_count, b->field_count);
    order = order ? order : cp_compare_numbers(a->item_count, b->item_count);
    for (size_t i = 0; i < a->field_count && !order; i++)
        order = compare_values(a->fields[i], b->fields[i]);
    for (size_t i = 0; i < a->item_count && !order; i++)
        order = compare_values(a->items[i], b->items[i]);
    return order;
}

static int compare_variables(const struct clrpeek_variables *a, const struct clrpeek_variables *b)
{
    if (!a || !b)
        return cp_compare_numbers(a != NULL, b != NULL);
    int order = cp_compare_numbers(a->variable_count, b->variable_count);
    order = order ? order : cp_compare_optional(a->problem, b->problem);
    for (size_t i = 0; i < a->variable_count && !order; i++)
        order = compare_values(a->variables[i]->value, b->variables[i]->value);
    return order;
}

int cp_frames_compare(const struct clrpeek_frame *a, const struct clrpeek_frame *b)
{
    int order = cp_compare_numbers(a->kind, b->kind);
    order = order ? order : cp_compare_numbers(place_in_method(a), place_in_method(b));
    order = order ? order : cp_compare_optional(a->method, b->method);
    order = order ? order : cp_compare_optional(a->module, b->module);
    order = order ? order : cp_compare_optional(a->file, b->file);
    order = order ? order : cp_compare_numbers(telling_flags(a), telling_flags(b));
    order = order ? order : cp_compare_optional(a->transition, b->transition);
    order = order ? order : cp_compare_optional(a->actual_method, b->actual_method);
    order = order ? order : cp_compare_optional(a->domain, b->domain);
    order = order ? order : cp_compare_optional(a->line_problem, b->line_problem);
    /* What is shown of one frame must be true of all that it stands for. */
    if (!order && (a->register_count || b->register_count))
        order = cp_compare_numbers(a->sp, b->sp);
    return order ? order : compare_variables(a->variables, b->variables);
}

static int compare_exceptions(const struct clrpeek_exception *a, const struct clrpeek_exception *b)
{
    for (; a && b; a = a->inner, b = b->inner) {
        int order = cp_compare_optional(a->type, b->type);
        order = order ? order : cp_compare_optional(a->message, b->message);
        if (order)
            return order;
    }
    return cp_compare_numbers(a != NULL, b != NULL);
}

static int compare_stacks(const struct clrpeek_thread *a, const struct clrpeek_thread *b)
{
    int order = cp_compare_numbers(a->frame_count, b->frame_count);
    for (size_t i = 0; i < a->frame_count && !order; i++)
        order = cp_frames_compare(a->frames[i], b->frames[i]);
    order = order ? order : compare_exceptions(a->exception, b->exception);
    return order ? order : cp_compare_optional(a->problem, b->problem);
}

static int compare_tids(const struct clrpeek_thread *a, const struct clrpeek_thread *b)
{
    return cp_compare_numbers((uint32_t)a->tid, (uint32_t)b->tid);
}

static int by_stack_then_tid(const void *left, const void *right)
{
    const struct clrpeek_thread *a = *(const struct clrpeek_thread *const *)left;
    const struct clrpeek_thread *b = *(const struct clrpeek_thread *const *)right;
    int order = compare_stacks(a, b);
    return order ? order : compare_tids(a, b);
}

static int largest_first(const void *left, const void *right)
{
    const struct clrpeek_stack_group *const *a = left, *const *b = right;
    int order = cp_compare_numbers((*b)->thread_count, (*a)->thread_count);
    return order ? order : compare_tids((*a)->threads[0], (*b)->threads[0]);
}

bool cp_stacks_group(struct clrpeek_stacks *stacks, const struct clrpeek_crash *crash,
                     struct cp_arena *arena)
{
    size_t count = stacks->thread_count, group_count = 0;
    if (!count)
        return true;
    const struct clrpeek_thread **threads =
        cp_arena_copy(arena, stacks->threads, count * sizeof(*threads));
    struct clrpeek_stack_group *records = cp_arena_new(arena, struct clrpeek_stack_group, count);
    const struct clrpeek_stack_group **groups = cp_arena_alloc(arena, count, sizeof(*groups));
    if (!threads || !records || !groups)
        return false;

    /* The thread that crashed is first, and stays so. */
    size_t fixed = crash && threads[0]->tid == crash->tid;
    qsort(threads + fixed, count - fixed, sizeof(*threads), by_stack_then_tid);
    for (size_t i = 0; i < count; i++) {
        bool joins_last = i > fixed && compare_stacks(threads[i - 1], threads[i]) == 0;
        if (!joins_last) {
            records[group_count].threads = &threads[i];
            groups[group_count] = &records[group_count];
            group_count++;
        }
        records[group_count - 1].thread_count++;
    }
    qsort(groups + fixed, group_count - fixed, sizeof(*groups), largest_first);
    stacks->groups = groups;
    stacks->group_count = group_count;
    return true;
}
