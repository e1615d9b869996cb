/* The rule for deadlocks, which threads and async methods share.
 *
 * Its input is a wait-for graph of plain records. A waiter can go on if it waits for nobody, if its
 * wait ends by itself, or if those that it waits for can go on. The rest are stuck, and each cycle
 * among them is a deadlock. Cycles that share a waiter count as one.
 *
 * Whether a wait ends by itself may be unknown. A cycle that is a deadlock only if such waits do
 * not end is a possible one. Time and memory are linear in the size of the graph. */
#pragma once

#include <clrpeek/threads.h>

#include "base/vector.h"

enum cp_wait_end {
    CP_WAIT_IS_ENDLESS,
    CP_WAIT_MAY_END, /* unknown, or it depends on what others do, as with a cancellation token */
    CP_WAIT_IS_TIMED,
};

struct cp_waiter {
    enum cp_wait_end end;
    bool needs_any; /* one of those that it waits for is enough, as for Task.WhenAny */

    /* The rule sets these. */
    bool is_behind_deadlock; /* it is in no deadlock, but is stuck because of a certain one */
    uint32_t cycle;          /* 1 + its index among the cycles, or 0 */
};

/* Both are indexes of waiters. */
struct cp_wait_edge {
    uint32_t waiter, awaited;
};

struct cp_wait_cycle {
    enum clrpeek_deadlock_verdict verdict;
    /* A run of `members`. In a simple cycle each waits for the next, and the last for the first. */
    uint32_t first, count;
};

struct cp_wait_graph {
    CP_VECTOR(struct cp_waiter) waiters;
    CP_VECTOR(struct cp_wait_edge) edges;

    /* The rule sets these. Certain deadlocks come first. */
    CP_VECTOR(struct cp_wait_cycle) cycles;
    CP_VECTOR(uint32_t) members;
};

/* False if memory runs out. It may be called again after a change to the input. */
CP_CHECKED bool cp_wait_graph_judge(struct cp_wait_graph *graph);

void cp_wait_graph_deinit(struct cp_wait_graph *graph);

static inline enum clrpeek_deadlock_verdict cp_wait_graph_verdict(const struct cp_wait_graph *graph,
                                                                  size_t waiter)
{
    uint32_t cycle = graph->waiters.items[waiter].cycle;
    return cycle ? graph->cycles.items[cycle - 1].verdict : CLRPEEK_DEADLOCK_NONE;
}
