/* The counters that the class library keeps in managed objects: those of the thread pool, and of
 * contended locks. They mirror ThreadPool.ThreadCount, PendingWorkItemCount and
 * CompletedWorkItemCount. The objects are reached from statics, whose places never change. */
#pragma once

#include "runtime/counters.h"

enum cp_counted_static {
    CP_STATIC_QUEUE,
    CP_STATIC_LOCAL_QUEUES,
    CP_STATIC_WORKERS,
    CP_STATIC_CONTENTIONS,
    CP_STATIC_COUNT
};

/* Zeroed, none has been sought. */
struct cp_counted_statics {
    uint64_t addresses[CP_STATIC_COUNT]; /* 0 for one that is not in use */
    bool is_lost[CP_STATIC_COUNT];       /* or else that cannot be told */
};

/* Looks for those that have no address yet. A failure is noted as a gap. */
void cp_counted_statics_find(struct cp_counted_statics *statics, struct cp_runtime *runtime);

/* Sets the pool's numbers, which are sound only if no collection overlaps. False if they made no
 * sense, as they may when a queue changes under the reading. */
bool cp_pool_use_read(const struct cp_counted_statics *statics, struct cp_runtime *runtime,
                      struct clrpeek_stats *stats, struct clrpeek_totals *totals);

/* Those of System.Threading.Lock; 0 where there is no such type. */
uint64_t cp_lock_contentions_read(const struct cp_counted_statics *statics,
                                  struct cp_runtime *runtime);
