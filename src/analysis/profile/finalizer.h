/* Neither runtime can free managed code without its finalizer thread: that destroys dynamic methods
 * and collectible assemblies, and Mono waits for it before it unloads a domain. So code that is
 * there now was there for as long as that thread has slept. */
#pragma once

#include "target/procfs.h"
#include "target/source.h"

/* Zeroed, but for `source`. */
struct cp_finalizer {
    struct cp_source *source;
    int32_t tid;               /* 0 until it is found */
    int schedstat;             /* open once `tid` is set, or -1 */
    struct cp_schedstat usage; /* just before it was last seen asleep */
    uint64_t sleeps, asleep_since_ns, looked_ns;
    uint64_t search_ns, search_pause_ns;
};

/* Call it often: the thread's sleep is known only from when it was first seen. */
void cp_finalizer_watch(struct cp_finalizer *finalizer, bool closely);

/* Whether it has slept from that time until now. */
bool cp_finalizer_has_slept_since(struct cp_finalizer *finalizer, uint64_t time_ns);

void cp_finalizer_deinit(struct cp_finalizer *finalizer);
