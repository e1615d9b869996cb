/* Whether the analysis fits in memory. */
#pragma once

#include "runtime/heap.h"

/* Fails with CLRPEEK_LIMIT if the heap's graph would need more than `limit` bytes or, if that is 0,
 * than we can have. Where the heap's size leaves doubt, it first counts objects and references. */
CP_CHECKED cp_status cp_graph_check_budget(struct cp_heap *heap, uint64_t limit,
                                           struct clrpeek_error *error);

/* In bytes, what the machine and this process's cgroup have left. */
uint64_t cp_memory_available(void);
