/* Sets of very many small ranges, such as the free gaps of a heap, in four bytes for each.
 *
 * Ranges that lie close together form a pack, which keeps their edges as 16-bit counts of words
 * from its start. A pack never changes, so it can be handed to another set or thread as a whole. A
 * zeroed set is empty. Each function that gives a bool gives false when memory runs out, and the
 * set may then lack some of its ranges. */
#pragma once

#include "target/range_set.h"

struct cp_range_pack {
    struct cp_range hull; /* from the start of its first range to the end of its last */
    uint64_t bytes;
    size_t count;
    uint16_t *edges; /* NULL if the hull is its only range */
};

struct cp_packed_ranges {
    CP_VECTOR(struct cp_range_pack) packs;
    uint64_t count, bytes; /* of the ranges in them */
};

struct cp_range cp_range_pack_get(const struct cp_range_pack *pack, size_t index);

/* These three may leave the packs out of order, until the set is normalised. */
CP_CHECKED bool cp_packed_ranges_add(struct cp_packed_ranges *set, const cp_range_set *normalised);

/* Both move what they take. The first leaves `more` empty, and the second `pack`. */
CP_CHECKED bool cp_packed_ranges_take(struct cp_packed_ranges *set, struct cp_packed_ranges *more);
CP_CHECKED bool cp_packed_ranges_take_pack(struct cp_packed_ranges *set,
                                           struct cp_range_pack *pack);

/* Sorts the packs, and repacks those that touch or interleave. */
CP_CHECKED bool cp_packed_ranges_normalise(struct cp_packed_ranges *set);

/* Adds its ranges to `plain`. Both end up normalised. */
CP_CHECKED bool cp_packed_ranges_unpack(struct cp_packed_ranges *set, cp_range_set *plain);

void cp_range_pack_deinit(struct cp_range_pack *pack);
void cp_packed_ranges_deinit(struct cp_packed_ranges *set);

#define CP_AUTO_PACKED_RANGES CP_CLEANUP(cp_packed_ranges_deinit)
