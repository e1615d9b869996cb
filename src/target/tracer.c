/* No stop is ever consumed by a wait. A signal that a thread was about to take therefore stays
 * with the thread, and the kernel delivers it if we are killed. */
#include "target/tracer.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "target/denial.h"

enum {
    SHORTEST_NAP = 15 * CP_MICROSECOND,
    /* How long a thread may take to stop before /proc is asked why. */
    USUAL_WAIT = 2 * CP_MILLISECOND,
    /* For one that sleeps in the kernel: enough for a disk read. */
    SLEEPER_WAIT = 20 * CP_MILLISECOND,
    /* For one that only lacks a CPU: enough for several periods of cgroup throttling. */
    LONGEST_WAIT = CP_SECOND,
    /* For another tracer, such as a profiler, to let go. The target runs meanwhile. */
    RIVAL_WAIT = 100 * CP_MILLISECOND,

    SPARE_THREADS = 8,
    REGISTER_SET_MAX = 512,
};

static cp_status list_threads(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    if (!cp_proc_list(tracer->process->tasks, &tracer->listed))
        return errno == ENOMEM ? cp_fail_no_memory(error)
                               : cp_process_fail_gone(tracer->process, error);
    return CLRPEEK_OK;
}

cp_status cp_tracer_prepare(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    cp_status status = list_threads(tracer, error);
    if (status)
        return status;
    size_t room = tracer->listed.count + SPARE_THREADS;
    cp_os_threads *threads = &tracer->snapshot->threads;
    if (!cp_vector_reserve(&tracer->tracees, room) || !cp_vector_reserve(threads, room))
        return cp_fail_no_memory(error);
    memset(threads->items, 0, room * sizeof(*threads->items)); /* takes the page faults now */
    return CLRPEEK_OK;
}

static enum cp_tracee_state seize(const struct cp_tracer *tracer, int32_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0)
        return CP_TRACEE_SEIZED;
    struct cp_proc_status status;
    if (errno == ESRCH || !cp_proc_read_status(tid, &status))
        return CP_TRACEE_GONE;
    if (cp_proc_has_exited(&status))
        return tid == tracer->process->source.pid ? CP_TRACEE_ZOMBIE : CP_TRACEE_GONE;
    return CP_TRACEE_DENIED;
}

static int compare_tracees(const void *a, const void *b)
{
    const struct cp_tracee *left = a, *right = b;
    return (left->tid > right->tid) - (left->tid < right->tid);
}

/* Appends the listed threads that are not yet known. */
static cp_status seize_listed(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    size_t known = tracer->tracees.count;
    cp_vector_sort(&tracer->tracees, compare_tracees);
    if (!cp_vector_reserve(&tracer->tracees, known + tracer->listed.count))
        return cp_fail_no_memory(error);

    uint64_t deadline = cp_now() + RIVAL_WAIT;
    CP_FOR_EACH(tid, &tracer->listed) {
        struct cp_tracee tracee = {.tid = *tid};
        if (bsearch(&tracee, tracer->tracees.items, known, sizeof(tracee), compare_tracees))
            continue;
        while ((tracee.state = seize(tracer, *tid)) == CP_TRACEE_DENIED && !tracer->began_ns) {
            if (cp_now() > deadline)
                return cp_explain_denial(tracer->process->source.pid, *tid, error);
            cp_nap(CP_MILLISECOND);
        }
        tracer->tracees.items[tracer->tracees.count++] = tracee;
    }
    return CLRPEEK_OK;
}

bool cp_tracee_has_exited(int32_t tid)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return true;
    return info.si_pid && info.si_code != CLD_TRAPPED;
}

/* Asks ptrace rather than wait(), whose news the embedding program may have taken. */
static bool observe_stop(struct cp_tracer *tracer, struct cp_tracee *tracee)
{
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info) != 0)
        return false;
    if (info.si_code != (PTRACE_EVENT_STOP << 8 | info.si_signo))
        tracee->signal = info.si_signo;
    else if (info.si_signo != SIGTRAP)
        tracer->snapshot->was_stopped = true;
    return true;
}

/* Room for the thread has been reserved. */
static struct cp_os_thread *add_thread(struct cp_tracer *tracer, int32_t tid)
{
    cp_os_threads *threads = &tracer->snapshot->threads;
    threads->items[threads->count] = (struct cp_os_thread){.tid = tid, .namespace_tid = tid};
    return &threads->items[threads->count++];
}

static void add_stopped_thread(struct cp_tracer *tracer, int32_t tid)
{
    struct cp_os_thread *thread = add_thread(tracer, tid);
    uint8_t bytes[REGISTER_SET_MAX];
    struct iovec set = {bytes, sizeof(bytes)};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set) != 0 ||
        !tracer->process->source.cpu->decode_register_set(
            (struct cp_span){bytes, set.iov_len}, &thread->registers, &thread->thread_pointer))
        thread->problem = "its registers could not be read";
}

/* For a thread that sleeps in the kernel, this file ends with its sp and pc. */
static void add_unstopped_thread(struct cp_tracer *tracer, int32_t tid, const char *problem)
{
    struct cp_os_thread *thread = add_thread(tracer, tid);
    thread->problem = problem;
    CP_AUTO_FREE char *text = cp_proc_read(tid, "syscall", NULL);
    const char *pc = text ? strrchr(text, ' ') : NULL;
    const char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    if (sp && strtoull(sp, NULL, 16)) {
        const struct cp_cpu *cpu = tracer->process->source.cpu;
        cp_register_set(&thread->registers, cpu->sp, strtoull(sp, NULL, 16), 0);
        cp_register_set(&thread->registers, cpu->pc, strtoull(pc, NULL, 16), 0);
    }
}

static enum cp_tracee_state poll_tracee(struct cp_tracer *tracer, struct cp_tracee *tracee,
                                        uint64_t waited, uint64_t *last_activity)
{
    if (observe_stop(tracer, tracee)) {
        add_stopped_thread(tracer, tracee->tid);
        return CP_TRACEE_STOPPED;
    }
    if (waited && cp_tracee_has_exited(tracee->tid))
        return CP_TRACEE_ZOMBIE;
    if (waited < USUAL_WAIT)
        return CP_TRACEE_SEIZED;

    struct cp_proc_status status = {0};
    /* wait() says nothing of a main thread that exits before the others. */
    if (cp_proc_read_status(tracee->tid, &status) && cp_proc_has_exited(&status))
        return CP_TRACEE_ZOMBIE;
    bool asleep = status.state != 'R' && status.state != 't';
    /* A sleeper may wait for a lock in the kernel, whose holder only lacks a CPU. */
    if (!asleep)
        *last_activity = waited;
    if (waited < LONGEST_WAIT && waited - *last_activity < SLEEPER_WAIT)
        return CP_TRACEE_SEIZED;
    add_unstopped_thread(tracer, tracee->tid,
                         asleep ? "it could not be stopped, as it is in uninterruptible sleep "
                                  "(disk or network I/O, vfork or a frozen cgroup)"
                                : "it did not stop within a second");
    return CP_TRACEE_STUCK;
}

/* Polls, because a blocking wait can be given a time limit only by a signal handler. */
static void await_stops(struct cp_tracer *tracer, size_t first)
{
    uint64_t began = cp_now(), last_activity = 0;
    for (uint64_t waited = 0;; waited = cp_now() - began) {
        size_t pending = 0, settled = 0;
        for (size_t i = first; i < tracer->tracees.count; i++) {
            struct cp_tracee *tracee = &tracer->tracees.items[i];
            if (tracee->state != CP_TRACEE_SEIZED)
                continue;
            tracee->state = poll_tracee(tracer, tracee, waited, &last_activity);
            pending += tracee->state == CP_TRACEE_SEIZED;
            settled += tracee->state != CP_TRACEE_SEIZED;
        }
        if (!pending || cp_now() >= cp_tracer_deadline(tracer))
            return;
        if (!settled)
            cp_nap(SHORTEST_NAP + waited / 8);
    }
}

static cp_status stop_listed(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    size_t first = tracer->tracees.count;
    cp_status status = seize_listed(tracer, error);
    if (status)
        return status;
    if (!cp_vector_reserve(&tracer->snapshot->threads, tracer->tracees.count))
        return cp_fail_no_memory(error);

    if (!tracer->began_ns)
        tracer->began_ns = cp_now();
    for (size_t i = first; i < tracer->tracees.count; i++) {
        const struct cp_tracee *tracee = &tracer->tracees.items[i];
        if (tracee->state == CP_TRACEE_SEIZED)
            ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
        else if (tracee->state == CP_TRACEE_DENIED)
            add_unstopped_thread(tracer, tracee->tid, "it could not be stopped: ptrace was denied");
    }
    await_stops(tracer, first);
    return cp_now() < cp_tracer_deadline(tracer)
               ? CLRPEEK_OK
               : cp_snapshot_fail_overrun(tracer->snapshot, error);
}

/* The directory has a link for each thread, which is far cheaper to count than to list. */
static bool holds_every_thread(const struct cp_tracer *tracer)
{
    nlink_t links = 2;
    CP_FOR_EACH(tracee, &tracer->tracees)
        links += tracee->state != CP_TRACEE_GONE;
    struct stat info;
    return fstat(tracer->process->tasks, &info) == 0 && info.st_nlink <= links;
}

cp_status cp_tracer_stop(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    cp_status status;
    while (!(status = stop_listed(tracer, error)) && !holds_every_thread(tracer)) {
        if (cp_now() - tracer->began_ns > 2 * (uint64_t)LONGEST_WAIT) {
            cp_note_gap(&tracer->snapshot->notes,
                        "threads started faster than they could be stopped, so some are missing");
            break;
        }
        if ((status = list_threads(tracer, error)))
            break;
    }
    if (!status && !tracer->snapshot->threads.count)
        return cp_process_fail_gone(tracer->process, error);
    return status;
}

cp_status cp_tracer_stop_one(struct cp_tracer *tracer, int32_t tid, struct clrpeek_error *error)
{
    tracer->listed.count = tracer->tracees.count = tracer->snapshot->threads.count = 0;
    tracer->began_ns = 0;
    if (!cp_vector_push(&tracer->listed, tid) || !cp_vector_reserve(&tracer->tracees, 1))
        return cp_fail_no_memory(error);
    cp_status status = stop_listed(tracer, error);
    if (!status && !tracer->snapshot->threads.count)
        return cp_fail(error, CLRPEEK_GONE, "thread %d has exited", tid);
    return status;
}

bool cp_tracer_release(struct cp_tracer *tracer)
{
    bool all = true;
    /* Backwards, so that a rival who waits for the first thread finds the rest free. */
    for (size_t i = tracer->tracees.count; i-- > 0;) {
        struct cp_tracee *tracee = &tracer->tracees.items[i];
        if (tracee->state == CP_TRACEE_GONE || tracee->state == CP_TRACEE_DENIED)
            continue;
        bool stopped = tracee->state == CP_TRACEE_STOPPED || observe_stop(tracer, tracee);
        all &= stopped && ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal) == 0;
    }
    if (tracer->began_ns)
        tracer->snapshot->pause_ns = cp_now() - tracer->began_ns;
    return all;
}

void cp_tracer_deinit(struct cp_tracer *tracer)
{
    cp_vector_deinit(&tracer->listed);
    cp_vector_deinit(&tracer->tracees);
}
