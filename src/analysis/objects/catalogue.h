/* The objects of a graph, with their types named and sorted, and on demand in the order of those.
 *
 * A catalogue stands on the snapshot's graph if there is one, and else on a list of objects of its
 * own, which may be of only some types. Cursors share it, so a better one can take its place in the
 * snapshot while they go on. */
#pragma once

#include "analysis/graph/graph.h"

/* Stands for all types of one name. */
struct cp_catalogue_type {
    const char *name;
    enum clrpeek_origin origin;
    uint32_t first; /* its place in `by_type` */
};

struct cp_catalogue {
    struct cp_graph *graph;
    bool has_all_types;
    struct cp_notes notes; /* of making it; whoever uses it replays them */

    CP_VECTOR(struct cp_catalogue_type) types; /* by name */
    uint32_t *type_of_class;                   /* by size class of the graph */
    uint32_t *by_type;                         /* NULL until cp_catalogue_sort() */

    /* Private. */
    struct cp_graph own;
    size_t holders;
};

/* Each makes `*catalogue` hold a new one. `filter` may be NULL. */
CP_CHECKED cp_status cp_catalogue_of_graph(struct cp_graph *graph, struct cp_catalogue **catalogue,
                                           struct clrpeek_error *error);
CP_CHECKED cp_status cp_catalogue_of_heap(struct cp_heap *heap,
                                          const struct cp_object_filter *filter,
                                          uint64_t memory_limit, struct cp_catalogue **catalogue,
                                          struct clrpeek_error *error);

/* Makes `*holder` let go of its catalogue, and hold this one. Either may be NULL. */
void cp_catalogue_hold(struct cp_catalogue **holder, struct cp_catalogue *catalogue);

static inline void cp_catalogue_release(struct cp_catalogue **holder)
{
    cp_catalogue_hold(holder, NULL);
}

/* Fills in `by_type`, at 4 bytes per object, unless it is there. */
CP_CHECKED cp_status cp_catalogue_sort(struct cp_catalogue *catalogue, struct clrpeek_error *error);

/* An index in `types`, or their count if there is none of that name. */
uint32_t cp_catalogue_find_type(const struct cp_catalogue *catalogue, const char *name);

/* Where a type's objects end in `by_type`. */
static inline uint32_t cp_catalogue_type_end(const struct cp_catalogue *catalogue, uint32_t type)
{
    return type + 1 < catalogue->types.count ? catalogue->types.items[type + 1].first
                                             : catalogue->graph->object_count;
}
