/* The counters of .NET, read as the runtime's own getters read them.
 *
 * No table lists these variables. The collector's are behind methods of IGCHeap (gc/gcinterface.h),
 * and the engine's behind internal calls (vm/comutilnative.cpp). So each getter's code is followed
 * to its variable, or is worked through where it adds several up. */
#pragma once

#include "runtime/counters.h"

extern const struct cp_counter_ops cp_clr_counter_ops;

/* For cp_vital_ops. */
uint64_t cp_clr_heap_limit(struct cp_runtime *runtime);
