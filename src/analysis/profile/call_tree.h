/* Stacks as paths in a tree, so that those which start alike share memory. A zeroed tree is empty.
 * Nodes are numbered from 1, and 0 is the parent of the outermost. */
#pragma once

#include "base/vector.h"

struct cp_call_node {
    uint32_t parent;
    uint32_t label;   /* the caller's own */
    uint64_t samples; /* of the stack that ends here */
    uint64_t weight;  /* the time or the bytes that those stand for */
};

struct cp_call_tree {
    CP_VECTOR(struct cp_call_node) nodes;
    uint32_t *slots; /* a hash table of node numbers */
    size_t slot_count;
};

static inline struct cp_call_node *cp_call_tree_node(const struct cp_call_tree *tree,
                                                     uint32_t number)
{
    return &tree->nodes.items[number - 1];
}

/* 0 if there is none. */
uint32_t cp_call_tree_find(const struct cp_call_tree *tree, uint32_t parent, uint32_t label);

/* Finds or adds. 0 if memory runs out. */
uint32_t cp_call_tree_get(struct cp_call_tree *tree, uint32_t parent, uint32_t label);

/* Leaves it empty. */
void cp_call_tree_deinit(struct cp_call_tree *tree);
