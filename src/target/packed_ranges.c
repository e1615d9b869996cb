#include "target/packed_ranges.h"

#include "base/allocation.h"

enum {
    WORD = 8,
    HULL_MAX = UINT16_MAX * WORD,
};

struct cp_range cp_range_pack_get(const struct cp_range_pack *pack, size_t index)
{
    if (!pack->edges)
        return pack->hull;
    const uint16_t *edges = &pack->edges[2 * index];
    return (struct cp_range){pack->hull.start + (uint64_t)edges[0] * WORD,
                             pack->hull.start + (uint64_t)edges[1] * WORD};
}

void cp_range_pack_deinit(struct cp_range_pack *pack)
{
    free(pack->edges);
    *pack = (struct cp_range_pack){0};
}

void cp_packed_ranges_deinit(struct cp_packed_ranges *set)
{
    CP_FOR_EACH(pack, &set->packs)
        cp_range_pack_deinit(pack);
    cp_vector_deinit(&set->packs);
    set->count = set->bytes = 0;
}

bool cp_packed_ranges_take_pack(struct cp_packed_ranges *set, struct cp_range_pack *pack)
{
    if (!pack->count)
        return true;
    if (!cp_vector_push(&set->packs, *pack))
        return false;
    set->count += pack->count;
    set->bytes += pack->bytes;
    *pack = (struct cp_range_pack){0};
    return true;
}

bool cp_packed_ranges_take(struct cp_packed_ranges *set, struct cp_packed_ranges *more)
{
    if (more->packs.count > set->packs.count) {
        struct cp_packed_ranges fewer = *set;
        *set = *more;
        *more = fewer;
    }
    bool done = true;
    CP_FOR_EACH(pack, &more->packs)
        done = done && cp_packed_ranges_take_pack(set, pack);
    cp_packed_ranges_deinit(more);
    return done;
}

/* ---- Packing ---- */

static bool can_be_coded(struct cp_range range, uint64_t base)
{
    return range.end - base <= HULL_MAX && !(((range.start - base) | (range.end - base)) % WORD);
}

static size_t count_packable(const struct cp_range *ranges, size_t count)
{
    size_t packable = 0;
    while (packable < count && can_be_coded(ranges[packable], ranges->start))
        packable++;
    return cp_max(packable, 1);
}

static bool add_pack(struct cp_packed_ranges *set, const struct cp_range *ranges, size_t count)
{
    CP_CLEANUP(cp_range_pack_deinit)
    struct cp_range_pack pack = {{ranges->start, ranges[count - 1].end}, .count = count};
    if (count > 1 && !(pack.edges = cp_allocated(calloc(2 * count, sizeof(*pack.edges)))))
        return false;
    for (size_t i = 0; i < count; i++) {
        pack.bytes += cp_range_size(ranges[i]);
        if (pack.edges) {
            pack.edges[2 * i] = (uint16_t)((ranges[i].start - ranges->start) / WORD);
            pack.edges[2 * i + 1] = (uint16_t)((ranges[i].end - ranges->start) / WORD);
        }
    }
    return cp_packed_ranges_take_pack(set, &pack);
}

bool cp_packed_ranges_add(struct cp_packed_ranges *set, const cp_range_set *normalised)
{
    for (size_t first = 0, count; first < normalised->count; first += count) {
        count = count_packable(normalised->items + first, normalised->count - first);
        if (!add_pack(set, normalised->items + first, count))
            return false;
    }
    return true;
}

/* ---- Unpacking ---- */

static bool unpack(const struct cp_range_pack *pack, cp_range_set *plain)
{
    for (size_t i = 0; i < pack->count; i++) {
        if (!cp_range_set_add(plain, cp_range_pack_get(pack, i)))
            return false;
    }
    return true;
}

/* Packs the ranges of `pending` that end before `limit`, and leaves it the rest. */
static bool settle(struct cp_packed_ranges *set, cp_range_set *pending, uint64_t limit)
{
    cp_range_set settled = {.items = pending->items};
    while (settled.count < pending->count && pending->items[settled.count].end < limit)
        settled.count++;
    if (!cp_packed_ranges_add(set, &settled))
        return false;
    pending->count -= settled.count;
    for (size_t i = 0; i < pending->count; i++)
        pending->items[i] = pending->items[settled.count + i];
    return true;
}

bool cp_packed_ranges_normalise(struct cp_packed_ranges *set)
{
    CP_AUTO_PACKED_RANGES struct cp_packed_ranges former = *set;
    CP_AUTO_RANGE_SET cp_range_set pending = {0};
    *set = (struct cp_packed_ranges){0};
    cp_vector_sort(&former.packs, cp_ranges_compare);
    for (size_t i = 0; i < former.packs.count; i++) {
        struct cp_range_pack *pack = &former.packs.items[i];
        uint64_t next = i + 1 < former.packs.count ? pack[1].hull.start : UINT64_MAX;
        bool stands_apart = !pending.count && pack->hull.end < next;
        if (stands_apart ? !cp_packed_ranges_take_pack(set, pack)
                         : !(unpack(pack, &pending) && cp_range_set_normalise(&pending) &&
                             settle(set, &pending, next)))
            return false;
        cp_range_pack_deinit(pack);
    }
    return cp_packed_ranges_add(set, &pending);
}

bool cp_packed_ranges_unpack(struct cp_packed_ranges *set, cp_range_set *plain)
{
    bool done =
        cp_packed_ranges_normalise(set) && cp_vector_reserve(plain, plain->count + set->count);
    CP_FOR_EACH(pack, &set->packs)
        done = done && unpack(pack, plain);
    return done && cp_range_set_normalise(plain);
}
