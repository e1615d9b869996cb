#include "stacks/stack_groups.h"

#include <stdlib.h>

#include "common/support.h"

static uint64_t place_in_method(const struct clrpeek_frame *frame)
{
    if (frame->line || frame->transition)
        return frame->line;
    return frame->il_offset != CLRPEEK_NO_OFFSET ? frame->il_offset : frame->pc;
}

static int compare_values(const struct clrpeek_value *a, const struct clrpeek_value *b)
{
    int order = compare_numbers(a->kind, b->kind);
    order = order ? order : compare_numbers(a->object, b->object);
    order = order ? order : compare_numbers(a->bits, b->bits);
    order = order ? order : compare_optional(a->text, b->text);
    order = order ? order : compare_numbers(a->field_count, b->field_count);
    order = order ? order : compare_numbers(a->item_count, b->item_count);
    for (size_t i = 0; i < a->field_count && !order; i++)
        order = compare_values(a->fields[i], b->fields[i]);
    for (size_t i = 0; i < a->item_count && !order; i++)
        order = compare_values(a->items[i], b->items[i]);
    return order;
}

static int compare_variables(const struct clrpeek_variables *a, const struct clrpeek_variables *b)
{
    if (!a || !b)
        return compare_numbers(a != NULL, b != NULL);
    int order = compare_numbers(a->variable_count, b->variable_count);
    for (size_t i = 0; i < a->variable_count && !order; i++)
        order = compare_values(a->variables[i]->value, b->variables[i]->value);
    return order;
}

int compare_frames(const struct clrpeek_frame *a, const struct clrpeek_frame *b)
{
    int order = compare_numbers(a->kind, b->kind);
    order = order ? order : compare_numbers(place_in_method(a), place_in_method(b));
    order = order ? order : compare_optional(a->method, b->method);
    order = order ? order : compare_optional(a->module, b->module);
    order = order ? order : compare_optional(a->transition, b->transition);
    order = order ? order : compare_optional(a->actual_method, b->actual_method);
    order = order ? order : compare_optional(a->domain, b->domain);
    /* What is shown of one frame must be true of all that it stands for. */
    if (!order && (a->register_count || b->register_count))
        order = compare_numbers(a->sp, b->sp);
    return order ? order : compare_variables(a->variables, b->variables);
}

static int compare_exceptions(const struct clrpeek_exception *a, const struct clrpeek_exception *b)
{
    for (; a && b; a = a->inner, b = b->inner) {
        int order = compare_optional(a->type, b->type);
        order = order ? order : compare_optional(a->message, b->message);
        if (order)
            return order;
    }
    return compare_numbers(a != NULL, b != NULL);
}

static int compare_stacks(const struct clrpeek_thread *a, const struct clrpeek_thread *b)
{
    int order = compare_numbers(a->frame_count, b->frame_count);
    for (size_t i = 0; i < a->frame_count && !order; i++)
        order = compare_frames(a->frames[i], b->frames[i]);
    order = order ? order : compare_exceptions(a->exception, b->exception);
    return order ? order : compare_optional(a->problem, b->problem);
}

static int by_stack_then_tid(const void *left, const void *right)
{
    const struct clrpeek_thread *a = *(const struct clrpeek_thread *const *)left;
    const struct clrpeek_thread *b = *(const struct clrpeek_thread *const *)right;
    int order = compare_stacks(a, b);
    return order ? order : compare_numbers((uint64_t)a->tid, (uint64_t)b->tid);
}

static int largest_first(const void *left, const void *right)
{
    const struct stack_group *a = left, *b = right;
    int order = compare_numbers(b->count, a->count);
    return order ? order
                 : compare_numbers((uint64_t)a->threads[0]->tid, (uint64_t)b->threads[0]->tid);
}

struct stack_groups stack_groups_make(const struct clrpeek_stacks *stacks, bool merged,
                                      int32_t crashed_tid)
{
    size_t count = stacks->thread_count;
    const struct clrpeek_thread **threads = allocate(count, sizeof(*threads));
    for (size_t i = 0; i < count; i++)
        threads[i] = stacks->threads[i];
    size_t alone = !merged ? count : count && threads[0]->tid == crashed_tid;
    qsort(threads + alone, count - alone, sizeof(*threads), by_stack_then_tid);

    struct stack_groups made = {allocate(count, sizeof(*made.groups)), 0, threads};
    for (size_t i = 0; i < count; i++) {
        if (i <= alone || compare_stacks(threads[i - 1], threads[i]) != 0)
            made.groups[made.count++].threads = &threads[i];
        made.groups[made.count - 1].count++;
    }
    qsort(made.groups + alone, made.count - alone, sizeof(*made.groups), largest_first);
    return made;
}

void stack_groups_free(struct stack_groups *groups)
{
    free(groups->groups);
    free(groups->storage);
}
