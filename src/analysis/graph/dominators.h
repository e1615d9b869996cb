/* The dominator tree of a graph, without recursion, in O(m log n) time on any input.
 * Beside the graph it takes 16.25 bytes per node and at most 3 per edge. */
#pragma once

#include "analysis/graph/digraph.h"

/* The nodes that the root reaches, in the tree's preorder: the node at position `p` dominates those
 * from there up to `p + spans[p]`. The root is at 0. */
struct cp_dominator_tree {
    uint32_t count;
    uint32_t *nodes, *spans;
};

/* It names its own activities on the meter. */
CP_CHECKED cp_status cp_dominator_tree_build(const struct cp_digraph *graph,
                                             const struct cp_meter *meter,
                                             struct cp_dominator_tree *tree);

/* Accepts a zeroed tree. */
void cp_dominator_tree_deinit(struct cp_dominator_tree *tree);
