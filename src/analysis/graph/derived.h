/* What follows from the graph alone, and is asked of one object after another: whether a root
 * reaches it, who refers to it, and what it retains. Each is made on first need and kept with the
 * graph. A call that fails or is cancelled leaves nothing half made. */
#pragma once

#include "analysis/graph/graph.h"

/* The set of nodes that the roots reach. */
CP_CHECKED cp_status cp_graph_reached(struct cp_graph *graph, const uint64_t **reached,
                                      struct clrpeek_error *error);

/* Fills in `graph->referrers`, which takes 4 bytes per object and 4 per reference. */
CP_CHECKED cp_status cp_graph_find_referrers(struct cp_graph *graph, struct clrpeek_error *error);

/* Gives the tree that the graph keeps, or else builds one. Hand it back even after a failure. */
CP_CHECKED cp_status cp_graph_take_tree(struct cp_graph *graph, const struct cp_meter *meter,
                                        struct cp_dominator_tree *tree);

/* Frees it, unless the graph keeps its tree. It is zeroed either way, and may be so already. */
void cp_graph_return_tree(struct cp_graph *graph, struct cp_dominator_tree *tree);

/* Fills in `graph->dominators` and `graph->retained`, which take 12 bytes per object. */
CP_CHECKED cp_status cp_graph_find_dominators(struct cp_graph *graph, struct clrpeek_error *error);

/* The object that an edge starts at. `hint` and the few after it are tried first. */
uint32_t cp_graph_edge_source(const struct cp_graph *graph, uint32_t edge, uint32_t hint);

/* An entry of `graph->referrers` is the node that refers. For a node with many edges it is the edge
 * itself, since to search a large array for it again and again would take quadratic time. */
static inline bool cp_referrer_is_edge(const struct cp_graph *graph, uint32_t entry)
{
    return entry >= graph->object_count;
}

static inline uint32_t cp_referrer_edge(const struct cp_graph *graph, uint32_t entry)
{
    return entry - graph->object_count;
}
