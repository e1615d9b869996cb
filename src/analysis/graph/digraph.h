/* A directed graph as two arrays of 32-bit ids, and the means to watch long work on one. */
#pragma once

#include "base/compare.h"
#include "base/error.h"

/* The last node is the root. An edge that leads to it stands for no edge at all. */
struct cp_digraph {
    uint32_t node_count;
    uint32_t *first_edge; /* by node, and one more: a node's edges end where the next one's start */
    uint32_t *targets;    /* by edge */
};

static inline uint32_t cp_digraph_root(const struct cp_digraph *graph)
{
    return graph->node_count - 1;
}

static inline uint32_t cp_digraph_edge_count(const struct cp_digraph *graph)
{
    return graph->first_edge[graph->node_count];
}

struct cp_snapshot;

/* Where long work shows its progress, and learns that it is cancelled. */
struct cp_meter {
    struct cp_snapshot *snapshot; /* may be NULL */
    const char *activity;
    struct clrpeek_error *error;
};

enum {
    CP_POLL_INTERVAL = 1 << 18
};

CP_CHECKED cp_status cp_meter_poll(const struct cp_meter *meter, uint64_t done, uint64_t total);

/* For a loop in which `done` goes up or down by one. */
CP_CHECKED static inline cp_status cp_meter_step(const struct cp_meter *meter, uint64_t done,
                                                 uint64_t total)
{
    if (__builtin_expect(done % CP_POLL_INTERVAL != 0, 1))
        return CLRPEEK_OK;
    return cp_meter_poll(meter, done, total);
}
