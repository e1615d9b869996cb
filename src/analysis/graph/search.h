/* Shortest paths from the roots, breadth first. It takes 12 bytes per object. */
#pragma once

#include "analysis/graph/graph.h"

/* An object that a static reaches is never put down to a stack, which may let go of it at any time;
 * nor one that a firm root reaches to a conservative one. */
struct cp_search {
    uint32_t *order; /* the objects that were reached, each after its parent */
    uint32_t count;
    uint64_t *reached;         /* a set of nodes, which includes the root */
    uint32_t *parents, *edges; /* by object: how it was reached */
};

/* Stops early once it has reached `wanted_count` objects of the set `wanted`, which may be NULL. */
CP_CHECKED cp_status cp_search_run(const struct cp_graph *graph, const uint64_t *wanted,
                                   uint64_t wanted_count, struct cp_search *search,
                                   struct clrpeek_error *error);

/* Accepts a zeroed search. */
void cp_search_deinit(struct cp_search *search);

#define CP_AUTO_SEARCH CP_CLEANUP(cp_search_deinit)

/* Edges that lead on from one another. The first is one of the root node's. */
struct cp_trail {
    const uint32_t *edges;
    size_t length;
};
