/* Whether the analysis fits in memory. */
#pragma once

#include "analysis/graph/graph.h"

/* Fails with CLRPEEK_LIMIT if the heap's graph would need more than `limit` bytes or, if that is 0,
 * than we can have. Where the heap's size leaves doubt, it first counts objects and references. */
CP_CHECKED cp_status cp_graph_check_budget(struct cp_heap *heap, uint64_t limit,
                                           struct clrpeek_error *error);

/* The same for cp_graph_list_objects(). */
CP_CHECKED cp_status cp_graph_check_list_budget(struct cp_heap *heap,
                                                const struct cp_object_filter *filter,
                                                uint64_t limit, struct clrpeek_error *error);

/* The same for `bytes` more beside a graph that has been read. `activity` is for the message. */
CP_CHECKED cp_status cp_graph_check_room(const struct cp_graph *graph, uint64_t bytes,
                                         const char *activity, struct clrpeek_error *error);

/* In bytes, what the machine and this process's cgroup have left. */
uint64_t cp_memory_available(void);
