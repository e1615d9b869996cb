/* The terms on which a caller has a target paused: which threads to leave asleep, how long the
 * pause may last, and whom to tell of progress. */
#pragma once

#include <clrpeek/target.h>

#include "base/error.h"

/* Zeroed, it sets no terms. */
struct cp_watch {
    /* Threads that are not to be stopped. Whether they stayed asleep is for the caller to check. */
    const struct cp_sleepers *spared;
    uint64_t max_pause_ns;
    clrpeek_progress *progress;
    void *context;
    bool reads_vectors; /* the vector registers too */

    /* Set by a pause that overruns: whether it is still releasing threads, and then its length. */
    _Atomic bool is_letting_go;
    uint64_t overrun_ns;
};

/* Fails if the caller cancels. `total` is 0 if unknown. */
CP_CHECKED cp_status cp_watch_report(const struct cp_watch *watch, const char *activity,
                                     uint64_t done, uint64_t total, struct clrpeek_error *error);

/* For a snapshot's own watch. It waits until the target runs, so as to say how long the pause was.
 */
cp_status cp_watch_fail_overrun(const struct cp_watch *watch, struct clrpeek_error *error);
