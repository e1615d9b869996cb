/* A heap's dominator tree with its sizes, and the three things that are read from it. */
#pragma once

#include "analysis/graph/dominators.h"
#include "analysis/graph/graph.h"

/* Objects are known by their positions in the tree. */
struct cp_retention {
    struct cp_graph *graph;
    struct cp_dominator_tree tree;
    uint32_t type_count;

    /* By position, and one more: the bytes of the objects before it, and in the low `type_bits` its
     * type. A pass over the positions then need not visit the objects, which may lie anywhere. */
    uint64_t *entries;
    unsigned type_bits;
};

static inline uint64_t cp_bytes_before(const struct cp_retention *retention, uint32_t position)
{
    return retention->entries[position] >> retention->type_bits;
}

static inline uint32_t cp_retention_end(const struct cp_retention *retention, uint32_t position)
{
    return position + retention->tree.spans[position];
}

static inline uint64_t cp_retained_at(const struct cp_retention *retention, uint32_t position)
{
    return cp_bytes_before(retention, cp_retention_end(retention, position)) -
           cp_bytes_before(retention, position);
}

static inline uint64_t cp_size_at(const struct cp_retention *retention, uint32_t position)
{
    return cp_bytes_before(retention, position + 1) - cp_bytes_before(retention, position);
}

static inline uint32_t cp_type_at(const struct cp_retention *retention, uint32_t position)
{
    return (uint32_t)(retention->entries[position] & ((UINT64_C(1) << retention->type_bits) - 1));
}

static inline uint64_t cp_address_at(const struct cp_retention *retention, uint32_t position)
{
    return cp_graph_address(retention->graph, retention->tree.nodes[position]);
}

struct cp_type_share {
    uint64_t count, bytes, retained;
    uint32_t covered_end; /* private */
};

/* Adds what the object at `position` dominates, itself apart, to `shares`, which is by type.
 * Several calls go in ascending order. */
void cp_retention_tally(const struct cp_retention *retention, uint32_t position,
                        struct cp_type_share *shares);

/* The tree of objects, merged by type and cut to what is big enough to see. */
CP_CHECKED cp_status cp_retention_outline(const struct cp_retention *retention,
                                          const struct clrpeek_dominator **outline,
                                          struct clrpeek_error *error);

/* Frees the tree and its sizes on the way, to make room for finding the suspects' paths. */
CP_CHECKED cp_status cp_retention_find_suspects(struct cp_retention *retention,
                                                struct clrpeek_retained *answer,
                                                struct clrpeek_error *error);

void cp_retention_deinit(struct cp_retention *retention);

/* Fills in a zeroed answer. `flags` are enum clrpeek_retained_flags. */
CP_CHECKED cp_status cp_retained_compute(struct cp_graph *graph, uint64_t flags,
                                         struct clrpeek_retained *answer,
                                         struct clrpeek_error *error);
