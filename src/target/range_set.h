/* Sets of addresses, as sorted ranges that neither overlap nor touch. A zeroed set is empty. Each
 * function that gives a bool gives false when memory runs out. */
#pragma once

#include "base/vector.h"
#include "target/ranges.h"

typedef CP_VECTOR(struct cp_range) cp_range_set;

/* These two may leave the set out of order, until it is normalised. */
CP_CHECKED bool cp_range_set_add(cp_range_set *set, struct cp_range range);
CP_CHECKED bool cp_range_set_add_all(cp_range_set *set, const cp_range_set *more);

/* Likewise, and it leaves `more` empty. */
CP_CHECKED bool cp_range_set_take(cp_range_set *set, cp_range_set *more);

/* It is quick if only the last few ranges are out of order. */
CP_CHECKED bool cp_range_set_normalise(cp_range_set *set);

CP_CHECKED bool cp_range_set_subtract(cp_range_set *set, const cp_range_set *less);

/* Widens each range to whole multiples of `size`, a power of two. */
void cp_range_set_widen(cp_range_set *set, uint64_t size);

uint64_t cp_range_set_bytes(const cp_range_set *set);

static inline bool cp_range_set_has(const cp_range_set *set, uint64_t address)
{
    const struct cp_range *range = cp_ranges_from(set, address);
    return range && range->start <= address;
}

static inline void cp_range_set_deinit(cp_range_set *set)
{
    cp_vector_deinit(set);
}

#define CP_AUTO_RANGE_SET CP_CLEANUP(cp_range_set_deinit)
