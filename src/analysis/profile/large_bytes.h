/* How many of the counted bytes went to large objects, on a runtime that has one counter for all.
 *
 * Large objects are few, so bursts alone would give them a very uncertain share. But the space that
 * holds them grows by the size of each, and shrinks only in a full collection. Between two looks
 * with no such collection, its growth is therefore exact. Across one, it is estimated. */
#pragma once

#include "runtime/allocations.h"

struct cp_large_bytes {
    struct cp_large_space space; /* zeroed where the runtime has no need of this */

    /* Private. */
    uint64_t used, epoch, taken;
    double recent_all, recent_large; /* mean gains between two looks */
    bool has_looked;
};

/* `taken` is what all threads' counters have gained so far. Gives the large objects' part of its
 * growth since the last call. */
uint64_t cp_large_bytes_take(struct cp_large_bytes *large, struct cp_memory *memory,
                             uint64_t taken);
