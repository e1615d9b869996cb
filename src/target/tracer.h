/* Stopping and releasing a process's threads with ptrace. All calls that take a tracer must come
 * from one thread, which must then exit: nothing else releases a tracee that never stopped. */
#pragma once

#include "target/process.h"
#include "target/procfs.h"

enum cp_tracee_state {
    CP_TRACEE_SEIZED,
    CP_TRACEE_STOPPED,
    CP_TRACEE_STUCK,  /* in the kernel; it will stop before it runs any code of its own */
    CP_TRACEE_DENIED, /* a newcomer that we may not trace */
    CP_TRACEE_ZOMBIE, /* it has exited, and stays listed while we hold on */
    CP_TRACEE_GONE,
};

struct cp_tracee {
    int32_t tid;
    enum cp_tracee_state state;
    int signal; /* intercepted on its way to the thread */
};

struct cp_tracer {
    struct cp_process *process;
    struct cp_snapshot *snapshot; /* gets the threads, unsorted, and the facts of the pause */
    cp_ids listed;
    CP_VECTOR(struct cp_tracee) tracees;
    uint64_t began_ns; /* 0 until the first interrupt */
};

/* When the budget for the pause runs out. */
static inline uint64_t cp_tracer_deadline(const struct cp_tracer *tracer)
{
    uint64_t budget = tracer->snapshot->watch.max_pause_ns;
    return budget ? tracer->began_ns + budget : UINT64_MAX;
}

/* Lists the threads and makes room for them. Any thread may call this. */
CP_CHECKED cp_status cp_tracer_prepare(struct cp_tracer *tracer, struct clrpeek_error *error);

/* Release afterwards, even on failure. */
CP_CHECKED cp_status cp_tracer_stop(struct cp_tracer *tracer, struct clrpeek_error *error);

/* The same for one thread, with no preparing. The tracer may be used again once it is released.
 * CLRPEEK_GONE means only that this thread has exited. */
CP_CHECKED cp_status cp_tracer_stop_one(struct cp_tracer *tracer, int32_t tid,
                                        struct clrpeek_error *error);

/* False if some tracee is left for the thread's exit to release. */
bool cp_tracer_release(struct cp_tracer *tracer);

/* Whether a tracee has exited. It consumes no status, and any thread may call it. */
bool cp_tracee_has_exited(int32_t tid);

void cp_tracer_deinit(struct cp_tracer *tracer);
