/* One thread under ptrace: taking it, waiting for it to stop, and letting it go; see ptrace(2).
 *
 * No stop is ever consumed by a wait. A signal that a thread was about to take therefore stays with
 * the thread, and the kernel delivers it if we are killed. All calls on a tracee must come from one
 * thread of ours, whose exit is the only way to release a tracee that never stopped. */
#pragma once

#include "base/clock.h"
#include "target/os_thread.h"
#include "target/process.h"

enum {
    /* For a thread that only lacks a CPU: enough for several periods of cgroup throttling. */
    CP_LONGEST_STOP_WAIT = CP_SECOND,
    /* For another tracer, such as a profiler, to let go. The target runs meanwhile. */
    CP_RIVAL_WAIT = 100 * CP_MILLISECOND,
};

enum cp_tracee_state {
    CP_TRACEE_UNTOUCHED,
    CP_TRACEE_SEIZED,
    CP_TRACEE_STOPPED,
    CP_TRACEE_STUCK,  /* in the kernel; it will stop before it runs any code of its own */
    CP_TRACEE_DENIED, /* we may not trace it */
    CP_TRACEE_ZOMBIE, /* it has exited, and stays listed while we hold on */
    CP_TRACEE_GONE,
};

/* Zero all but `tid`. */
struct cp_tracee {
    int32_t tid;
    enum cp_tracee_state state;
    int32_t rival;    /* if denied, its tracer, where /proc shows one */
    int signal;       /* intercepted on its way to the thread */
    bool was_stopped; /* by job control, before we came */
};

void cp_tracee_seize(struct cp_tracee *tracee, int32_t pid);

/* Asks a seized thread to stop. */
void cp_tracee_interrupt(const struct cp_tracee *tracee);

/* One wait for some threads to stop. It polls, because a blocking wait can be given a time limit
 * only by a signal handler. */
struct cp_stop_wait {
    const struct cp_process *process;
    bool reads_vectors;
    uint64_t waited_ns;        /* the caller keeps this up to date */
    uint64_t last_activity_ns; /* when one of them last lacked only a CPU */
};

/* Looks at an interrupted thread once. True if it has stopped or is stuck, and `thread` is filled.
 */
bool cp_tracee_poll(struct cp_tracee *tracee, struct cp_stop_wait *wait,
                    struct cp_os_thread *thread);

/* How long to sleep before the next look. */
uint64_t cp_stop_wait_nap(const struct cp_stop_wait *wait);

/* False if it is left for our thread's exit to release. */
CP_CHECKED bool cp_tracee_release(struct cp_tracee *tracee);

/* Whether a seized thread has exited. It consumes no status, and any thread may call it. */
bool cp_tracee_has_exited(int32_t tid);
