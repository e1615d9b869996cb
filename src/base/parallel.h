/* Short jobs on all cores. */
#pragma once

#include "base/common.h"

/* How many this process may run on; at least 1. */
unsigned cp_usable_cpus(void);

/* Calls `work` once for each index below `count`, on up to `workers` threads, the caller's among
 * them. It cannot fail: threads that do not start leave their share to the others. */
void cp_parallel_for(unsigned workers, size_t count, void (*work)(void *context, size_t index),
                     void *context);
