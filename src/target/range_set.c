#include "target/range_set.h"

#include <string.h>

bool cp_range_set_add(cp_range_set *set, struct cp_range range)
{
    if (range.start >= range.end)
        return true;
    struct cp_range *last = set->count ? &set->items[set->count - 1] : NULL;
    if (!last || range.start < last->start || range.start > last->end)
        return cp_vector_push(set, range);
    last->end = cp_max(last->end, range.end);
    return true;
}

bool cp_range_set_add_all(cp_range_set *set, const cp_range_set *more)
{
    CP_FOR_EACH(range, more) {
        if (!cp_range_set_add(set, *range))
            return false;
    }
    return true;
}

static void swap(cp_range_set *one, cp_range_set *other)
{
    cp_range_set kept = *one;
    *one = *other;
    *other = kept;
}

bool cp_range_set_take(cp_range_set *set, cp_range_set *more)
{
    if (more->count > set->count)
        swap(set, more);
    bool done = cp_range_set_add_all(set, more);
    cp_vector_deinit(more);
    return done;
}

/* The ranges are in the order of their starts. */
static void join_neighbours(cp_range_set *set)
{
    size_t kept = 0;
    CP_FOR_EACH(range, set) {
        if (kept && range->start <= set->items[kept - 1].end)
            set->items[kept - 1].end = cp_max(set->items[kept - 1].end, range->end);
        else
            set->items[kept++] = *range;
    }
    set->count = kept;
}

/* How many of the first ranges are in the order of their starts. */
static size_t count_ordered(const struct cp_range *ranges, size_t count)
{
    size_t ordered = cp_min(count, 1);
    while (ordered < count && ranges[ordered].start >= ranges[ordered - 1].start)
        ordered++;
    return ordered;
}

bool cp_range_set_normalise(cp_range_set *set)
{
    size_t head = count_ordered(set->items, set->count);
    size_t tail = set->count - head;
    if (tail) {
        struct cp_range *rest = malloc(tail * sizeof(*rest));
        if (!rest)
            return false;
        memcpy(rest, set->items + head, tail * sizeof(*rest));
        if (count_ordered(rest, tail) < tail)
            qsort(rest, tail, sizeof(*rest), cp_ranges_compare);
        for (size_t place = set->count; tail;) {
            bool is_head_later = head && set->items[head - 1].start > rest[tail - 1].start;
            set->items[--place] = is_head_later ? set->items[--head] : rest[--tail];
        }
        free(rest);
    }
    join_neighbours(set);
    return true;
}

bool cp_range_set_subtract(cp_range_set *set, const cp_range_set *less)
{
    if (!less->count)
        return true;
    CP_AUTO_RANGE_SET cp_range_set left = {0};
    CP_FOR_EACH(range, set) {
        uint64_t from = range->start;
        for (size_t i = cp_ranges_search(less->items, less->count, sizeof(*less->items), from);
             i < less->count && less->items[i].start < range->end; i++) {
            if (!cp_range_set_add(&left, (struct cp_range){from, less->items[i].start}))
                return false;
            from = less->items[i].end;
        }
        if (!cp_range_set_add(&left, (struct cp_range){from, range->end}))
            return false;
    }
    swap(set, &left);
    return true;
}

void cp_range_set_widen(cp_range_set *set, uint64_t size)
{
    CP_FOR_EACH(range, set)
        *range =
            (struct cp_range){cp_align_down(range->start, size), cp_align_up(range->end, size)};
    join_neighbours(set);
}

uint64_t cp_range_set_bytes(const cp_range_set *set)
{
    uint64_t bytes = 0;
    CP_FOR_EACH(range, set)
        bytes += cp_range_size(*range);
    return bytes;
}
