/* The work that waits in the thread pool's queues. */
#pragma once

#include "runtime/objects.h"

/* Takes the objects in CP_FIELD_POOL_QUEUE and CP_FIELD_POOL_LOCAL_QUEUES. One that is absent has
 * no items. False if the queues are damaged. */
CP_CHECKED bool cp_pool_count_queued(struct cp_datum shared, struct cp_datum local_queues,
                                     uint64_t *count);
