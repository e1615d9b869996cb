/* From a trail of edges to the path that a user reads: named, and with its linked runs folded. */
#pragma once

#include "analysis/graph/search.h"

/* Its count and bytes are those of the last object. NULL when memory runs out. Before it is shown,
 * it has to pass cp_claims_settle(). */
struct clrpeek_path *cp_path_make(struct cp_graph *graph, struct cp_trail trail);

/* The same for the way by which a search reached an object. */
struct clrpeek_path *cp_path_from_search(struct cp_graph *graph, const struct cp_search *search,
                                         uint32_t node);

struct cp_path_source {
    size_t count;
    const struct clrpeek_path *(*make)(void *context, size_t index); /* NULL without memory */
    void *context;
};

/* Fills in an answer's paths, up to `max_paths` if that is not 0, and its liveness. */
CP_CHECKED cp_status cp_paths_fill(struct cp_graph *graph, const struct cp_path_source *source,
                                   size_t max_paths, struct clrpeek_paths *answer,
                                   struct clrpeek_error *error);
