#include "target/sampling/thread_stop.h"

#include <pthread.h>

#include "target/denial.h"
#include "target/peer.h"

enum {
    /* A dumper needs longer than this from its fork to its first thread. */
    LONGEST_NAP = 100 * CP_MICROSECOND,
    LONGEST_REST = 2 * CP_MILLISECOND,
};

/* Until we let go, any wait for a CPU holds up the target, and hides a dumper from us. So we go
 * before all ordinary threads, if CAP_SYS_NICE or RLIMIT_RTPRIO allows. */
static void raise_priority(struct cp_thread_stop *stop)
{
    struct sched_param former, least = {.sched_priority = 1};
    stop->is_raised = pthread_getschedparam(pthread_self(), &stop->former_policy, &former) == 0 &&
                      !former.sched_priority &&
                      pthread_setschedparam(pthread_self(), SCHED_FIFO, &least) == 0;
}

/* A debugger begins with the main thread, so one that has it will soon want the rest. */
static cp_status find_rival(struct cp_process *process, struct cp_dumpers *dumpers,
                            struct cp_thread_stop *stop, struct clrpeek_error *error)
{
    struct cp_proc_status main;
    if (cp_proc_read_status(process->source.pid, &main) && (stop->rival = main.tracer))
        return CLRPEEK_OK;
    return cp_dumpers_find(dumpers, &stop->rival, error);
}

/* A tracer outside our container denies us without showing in /proc, and is given a while. */
static cp_status seize(struct cp_process *process, struct cp_dumpers *dumpers,
                       struct cp_thread_stop *stop, struct clrpeek_error *error)
{
    for (uint64_t deadline = cp_now() + CP_RIVAL_WAIT;; cp_nap(CP_MILLISECOND)) {
        cp_status result = find_rival(process, dumpers, stop, error);
        if (result || stop->rival)
            return result;
        cp_tracee_seize(&stop->tracee, process->source.pid);
        stop->rival = stop->tracee.rival;
        if (stop->tracee.state != CP_TRACEE_DENIED || stop->rival)
            return CLRPEEK_OK;
        if (cp_now() > deadline)
            return cp_explain_denial(process->source.pid, stop->tracee.tid, error);
    }
}

/* Looks out for a dumper meanwhile. A thread may wait long for a CPU, and is ours all that time. */
static cp_status await_stop(struct cp_process *process, struct cp_dumpers *dumpers,
                            struct cp_thread_stop *stop, struct clrpeek_error *error)
{
    struct cp_stop_wait wait = {.process = process};
    for (uint64_t began = cp_now(); !cp_tracee_poll(&stop->tracee, &wait, &stop->thread);
         wait.waited_ns = cp_now() - began) {
        if (stop->tracee.state != CP_TRACEE_SEIZED)
            return CLRPEEK_OK;
        cp_status status =
            wait.waited_ns ? cp_dumpers_find(dumpers, &stop->rival, error) : CLRPEEK_OK;
        if (status || stop->rival)
            return status;
        /* The thread may need our CPU, so we leave at least half of it. */
        uint64_t busy = cp_now() - began - wait.waited_ns;
        cp_nap(cp_max(cp_min(cp_stop_wait_nap(&wait), LONGEST_NAP), cp_min(busy, LONGEST_REST)));
    }
    /* Only a thread that was killed in its stop has no registers to read. */
    if (stop->tracee.state == CP_TRACEE_STUCK)
        stop->outcome = CP_STOP_STUCK;
    else if (!stop->thread.problem)
        stop->outcome = CP_STOP_DONE;
    return CLRPEEK_OK;
}

cp_status cp_thread_stop(struct cp_process *process, struct cp_dumpers *dumpers,
                         struct cp_thread_stop *stop, struct clrpeek_error *error)
{
    stop->outcome = CP_STOP_GONE;
    cp_peer_announce();
    raise_priority(stop);
    cp_status status = seize(process, dumpers, stop, error);
    if (stop->tracee.state == CP_TRACEE_SEIZED && !cp_thread_may_dump_core(stop->tracee.tid)) {
        cp_tracee_interrupt(&stop->tracee);
        status = await_stop(process, dumpers, stop, error);
    }
    if (stop->rival)
        stop->outcome = CP_STOP_WITHHELD;
    return status;
}

bool cp_thread_release(struct cp_thread_stop *stop)
{
    if (!cp_tracee_release(&stop->tracee))
        return false; /* our exit is as urgent */
    if (stop->is_raised)
        pthread_setschedparam(pthread_self(), stop->former_policy, &(struct sched_param){0});
    return true;
}
