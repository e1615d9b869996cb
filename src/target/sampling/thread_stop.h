/* Stopping one thread for a sample, and giving way to anyone else who wants it.
 *
 * As in tracee.h, both calls must come from one thread of ours. */
#pragma once

#include "target/dumpers.h"
#include "target/tracee.h"

enum cp_stop_outcome {
    CP_STOP_DONE,
    CP_STOP_STUCK,    /* it stayed in the kernel; at most pc and sp are known */
    CP_STOP_WITHHELD, /* `rival` traces the process or is about to */
    CP_STOP_GONE,     /* it has exited, or is dying */
};

/* Zero all but the tracee's `tid`. */
struct cp_thread_stop {
    struct cp_tracee tracee;
    enum cp_stop_outcome outcome;
    int32_t rival;
    struct cp_os_thread thread;

    /* Private. */
    bool is_raised;
    int former_policy;
};

/* Release it afterwards, even on failure. */
CP_CHECKED cp_status cp_thread_stop(struct cp_process *process, struct cp_dumpers *dumpers,
                                    struct cp_thread_stop *stop, struct clrpeek_error *error);

/* False for one that never stopped. Only the exit of the calling thread lets that go. */
CP_CHECKED bool cp_thread_release(struct cp_thread_stop *stop);
