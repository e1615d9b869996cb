/* Stopping and releasing all the threads of a process, those that start meanwhile included. As in
 * tracee.h, all calls but the first must come from one thread, which must then exit. */
#pragma once

#include "target/procfs.h"
#include "target/tracee.h"
#include "target/watch.h"

struct cp_tracer {
    struct cp_process *process;
    struct cp_watch *watch;
    cp_os_threads *threads; /* gets them, unsorted */

    /* If there are any, only these are stopped, and none that start meanwhile. */
    const int32_t *batch;
    size_t batch_size;

    cp_ids listed;
    CP_VECTOR(struct cp_tracee) tracees; /* the untouched are spared, or the kernel's workers */
    cp_ids workers;

    uint64_t began_ns;        /* 0 until the first interrupt */
    size_t interrupted;       /* how many threads */
    uint64_t interrupting_ns; /* how long that took */
    uint64_t release_ns;      /* how long letting them go is expected to take */
    uint64_t pause_ns;        /* set on release */
    bool was_stopped;         /* by job control, before we came */
    bool lacks_threads;       /* they started faster than they could be stopped */
    int32_t held_by_peer;     /* a thread that could not be seized because another clrpeek has it */
};

/* When releasing has to begin, if the pause is to keep to its budget. */
static inline uint64_t cp_tracer_deadline(const struct cp_tracer *tracer)
{
    uint64_t budget = tracer->watch->max_pause_ns;
    if (!budget || !tracer->began_ns)
        return UINT64_MAX;
    return tracer->began_ns + budget - cp_min(tracer->release_ns, budget);
}

/* Lists the threads, makes room for them, and sets aside those that are not to be stopped. */
CP_CHECKED cp_status cp_tracer_prepare(struct cp_tracer *tracer, struct clrpeek_error *error);

/* Release afterwards, even on failure. CLRPEEK_LIMIT, with no message, is for the deadline. */
CP_CHECKED cp_status cp_tracer_stop(struct cp_tracer *tracer, struct clrpeek_error *error);

/* False if some tracee is left for the thread's exit to release. */
bool cp_tracer_release(struct cp_tracer *tracer);

void cp_tracer_deinit(struct cp_tracer *tracer);
