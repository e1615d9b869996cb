/* Counting the items of some collections again and again, while their program runs.
 *
 * A count is a few words, which are read with no stop. A garbage collection may move them. The
 * collection is then sought along its root path, and each object on the way must have its old type.
 * A copy that the collector has left behind never changes, so it cannot pass for growth. */
#pragma once

#include <clrpeek/vitals.h>

#include "analysis/graph/search.h"
#include "analysis/values/counts.h"

/* The garbage collections that have begun since the snapshot. */
struct cp_moves {
    bool any, full;
};

/* An object on the way to a collection, and where it was last seen. */
struct cp_waypoint {
    uint64_t address, type;
    uint64_t offset; /* of the reference in the object before it, or a root's slot; 0 if unknown */
};

struct cp_gauge {
    struct clrpeek_growth record; /* the readings keep its counts and its course */
    uint32_t node;
    bool is_young, is_described;
    uint64_t capacity; /* at the first reading; 0 for a kind that has none */

    struct cp_waypoint place;
    struct cp_waypoint *route; /* what leads there; it is worked out when first needed */
    size_t route_length;

    uint64_t count_at_stop; /* UINT64_MAX if it could not be read */
    unsigned readings, misses, rises;
    bool has_fallen;
    uint64_t first_ns, risen_ns, longest_lull_ns;
};

/* A zeroed one has no gauges. */
struct cp_gauges {
    struct cp_graph *graph;
    struct cp_search *search; /* it is run when first needed, unless it has been */
    CP_VECTOR(struct cp_gauge *) list;
    uint64_t began_ns; /* of the first reading */
};

/* False if memory runs out. */
CP_CHECKED bool cp_gauges_add(struct cp_gauges *gauges, uint32_t node, uint64_t count_at_stop);

CP_CHECKED cp_status cp_gauges_search(struct cp_gauges *gauges, struct clrpeek_error *error);

/* Takes one reading of each that has not fallen. */
CP_CHECKED cp_status cp_gauges_read(struct cp_gauges *gauges, struct cp_moves moves,
                                    struct clrpeek_error *error);

static inline bool cp_gauge_is_rising(const struct cp_gauge *gauge)
{
    return gauge->record.course == CLRPEEK_COURSE_ROSE ||
           gauge->record.course == CLRPEEK_COURSE_GROWS;
}
