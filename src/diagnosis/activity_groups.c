/* Threads that do the same: they are in one state, at one place, and wait for the same thing. They
 * are sorted by all of that, so that equal ones become neighbours. */
#include "base/compare.h"
#include "diagnosis/diagnosis.h"

static unsigned urgency(const struct clrpeek_activity *activity)
{
    static const uint8_t order[] = {
        [CLRPEEK_THREAD_BLOCKED] = 7, [CLRPEEK_THREAD_RUNNING] = 6,   [CLRPEEK_THREAD_WAITING] = 5,
        [CLRPEEK_THREAD_NATIVE] = 4,  [CLRPEEK_THREAD_SUSPENDED] = 3, [CLRPEEK_THREAD_SLEEPING] = 2,
        [CLRPEEK_THREAD_UNKNOWN] = 1,
    };
    return order[activity->state];
}

/* Threads that each wait for a task or event of their own are still doing the same. */
static uint64_t distinct_object(const struct clrpeek_wait *wait)
{
    return wait->owner_count || wait->field ? wait->object : 0;
}

static int compare_tids(const struct clrpeek_activity *a, const struct clrpeek_activity *b)
{
    return cp_compare_numbers((uint32_t)a->thread->tid, (uint32_t)b->thread->tid);
}

static int compare_waits(const struct clrpeek_wait *a, const struct clrpeek_wait *b)
{
    if (!a || !b)
        return cp_compare_numbers(a != NULL, b != NULL);
    int order = cp_compare_numbers(a->kind, b->kind);
    order = order ? order : cp_compare_numbers(a->flags, b->flags);
    order = order ? order : cp_compare_numbers(distinct_object(a), distinct_object(b));
    order = order ? order : cp_compare_optional(a->type, b->type);
    order = order ? order : cp_compare_optional(a->method, b->method);
    order = order ? order : cp_compare_optional(a->context, b->context);
    order = order ? order : cp_compare_numbers(a->owner_count, b->owner_count);
    for (size_t i = 0; a->owners != b->owners && i < a->owner_count && !order; i++)
        order = compare_tids(a->owners[i], b->owners[i]);
    return order;
}

static const char *called_method(const struct clrpeek_activity *activity)
{
    return activity->call && !activity->wait ? activity->call->method : NULL;
}

static int compare_doings(const struct clrpeek_activity *a, const struct clrpeek_activity *b)
{
    int order = cp_compare_numbers(urgency(b), urgency(a));
    if (order || a->state == CLRPEEK_THREAD_IDLE)
        return order;
    order = cp_compare_numbers(a->flags, b->flags);
    order = order ? order : compare_waits(a->wait, b->wait);
    order = order ? order : cp_compare_optional(called_method(a), called_method(b));
    order = order ? order : cp_compare_numbers(a->frame != NULL, b->frame != NULL);
    return order || !a->frame ? order : cp_frames_compare(a->frame, b->frame);
}

static int compare_activities(const void *left, const void *right)
{
    const struct clrpeek_activity *const *a = left, *const *b = right;
    int order = compare_doings(*a, *b);
    return order ? order : compare_tids(*a, *b);
}

static int most_urgent_first(const void *left, const void *right)
{
    const struct clrpeek_activity_group *const *a = left, *const *b = right;
    int order = cp_compare_numbers(urgency((*b)->threads[0]), urgency((*a)->threads[0]));
    order = order ? order : cp_compare_numbers((*b)->thread_count, (*a)->thread_count);
    return order ? order : compare_tids((*a)->threads[0], (*b)->threads[0]);
}

bool cp_activities_group(struct clrpeek_threads *threads, struct cp_arena *arena)
{
    const uint32_t in_cycle = CLRPEEK_ACTIVITY_DEADLOCKED | CLRPEEK_ACTIVITY_POSSIBLY_DEADLOCKED;
    size_t room = threads->thread_count + 1, count = 0, group_count = 0;
    const struct clrpeek_activity **sorted = cp_arena_alloc(arena, room, sizeof(*sorted));
    struct clrpeek_activity_group *records =
        cp_arena_new(arena, struct clrpeek_activity_group, room);
    const struct clrpeek_activity_group **groups = cp_arena_alloc(arena, room, sizeof(*groups));
    if (!sorted || !records || !groups)
        return false;

    for (size_t i = 0; i < threads->thread_count; i++) {
        if (!(threads->threads[i]->flags & in_cycle))
            sorted[count++] = threads->threads[i];
    }
    qsort(sorted, count, sizeof(*sorted), compare_activities);
    for (size_t i = 0; i < count; i++) {
        if (!i || compare_doings(sorted[i - 1], sorted[i]) != 0) {
            records[group_count].threads = &sorted[i];
            groups[group_count] = &records[group_count];
            group_count++;
        }
        records[group_count - 1].thread_count++;
    }
    qsort(groups, group_count, sizeof(*groups), most_urgent_first);
    threads->groups = groups;
    threads->group_count = group_count;
    return true;
}
