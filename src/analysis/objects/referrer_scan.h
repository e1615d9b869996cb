/* The references to one object, from one scan of the heap and with no graph. They are those that
 * the graph would give; where that takes more than a scan can see, it gives up. */
#pragma once

#include "runtime/heap.h"

struct cp_sighting {
    uint64_t source;
    uint32_t type, slot; /* as in a scan's batch */
};

struct cp_referrer_scan {
    struct cp_heap *heap;
    uint64_t target;
    CP_VECTOR(struct cp_sighting) sightings; /* by source */
    bool needs_graph;
};

/* The caller sets the first two members, zeroes the rest, and frees `sightings`. */
CP_CHECKED cp_status cp_referrer_scan_run(struct cp_referrer_scan *scan,
                                          struct clrpeek_error *error);
