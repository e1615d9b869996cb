#include "target/tracer.h"

#include <errno.h>
#include <sys/stat.h>

#include "target/denial.h"
#include "target/peer.h"
#include "target/sleeper.h"

enum {
    SPARE_THREADS = 8,
    RELEASE_MARGIN = 2,
    SLOWEST_RELEASE = 100 * CP_MICROSECOND, /* of one thread */
};

static cp_status list_threads(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    if (tracer->batch_size) {
        if (!cp_vector_reserve(&tracer->listed, tracer->batch_size))
            return cp_fail_no_memory(error);
        memcpy(tracer->listed.items, tracer->batch, tracer->batch_size * sizeof(*tracer->batch));
        tracer->listed.count = tracer->batch_size;
        return CLRPEEK_OK;
    }
    if (!cp_proc_list(tracer->process->tasks, &tracer->listed))
        return errno == ENOMEM ? cp_fail_no_memory(error)
                               : cp_process_fail_gone(tracer->process, error);
    return CLRPEEK_OK;
}

static int compare_tracees(const void *a, const void *b)
{
    const struct cp_tracee *left = a, *right = b;
    return (left->tid > right->tid) - (left->tid < right->tid);
}

/* Among the first `sorted`. */
static bool is_known(const struct cp_tracer *tracer, size_t sorted, int32_t tid)
{
    struct cp_tracee key = {.tid = tid};
    return bsearch(&key, tracer->tracees.items, sorted, sizeof(key), compare_tracees) != NULL;
}

/* Room for it has been reserved. */
static struct cp_tracee *add_tracee(struct cp_tracer *tracer, int32_t tid)
{
    tracer->tracees.items[tracer->tracees.count] = (struct cp_tracee){.tid = tid};
    return &tracer->tracees.items[tracer->tracees.count++];
}

/* Adds the listed threads that the kernel runs for itself, so that they are not seized. */
static cp_status set_aside_workers(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    size_t known = tracer->tracees.count;
    cp_vector_sort(&tracer->tracees, compare_tracees);
    if (!cp_vector_reserve(&tracer->tracees, known + tracer->listed.count))
        return cp_fail_no_memory(error);
    CP_FOR_EACH(tid, &tracer->listed) {
        /* A worker has no C library, and that is far cheaper to ask. */
        if (is_known(tracer, known, *tid) || cp_thread_stack_top(*tid) ||
            cp_thread_kind_of(tracer->process, *tid) != CP_THREAD_KERNEL_WORKER)
            continue;
        add_tracee(tracer, *tid);
        if (!cp_vector_push(&tracer->workers, *tid))
            return cp_fail_no_memory(error);
    }
    return CLRPEEK_OK;
}

cp_status cp_tracer_prepare(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    cp_os_threads *threads = tracer->threads;
    tracer->tracees.count = tracer->workers.count = threads->count = 0;
    tracer->began_ns = tracer->release_ns = tracer->pause_ns = 0;
    tracer->interrupted = tracer->interrupting_ns = 0;
    tracer->held_by_peer = 0;
    cp_status status = list_threads(tracer, error);
    if (status)
        return status;
    const struct cp_sleepers *spared = tracer->watch->spared ?: &(struct cp_sleepers){0};
    size_t room = tracer->listed.count + spared->count + SPARE_THREADS;
    if (!cp_vector_reserve(&tracer->tracees, room + tracer->listed.count) ||
        !cp_vector_reserve(threads, room))
        return cp_fail_no_memory(error);
    /* This takes the page faults now. */
    memset(threads->items, 0, tracer->listed.count * sizeof(*threads->items));

    CP_FOR_EACH(sleeper, spared) {
        add_tracee(tracer, sleeper->tid);
        threads->items[threads->count++] = cp_sleeper_thread(tracer->process->source.cpu, sleeper);
    }
    struct cp_proc_status process;
    if (cp_proc_read_status(tracer->process->agent, &process) && process.dumps_core)
        return cp_fail(error, CLRPEEK_GONE,
                       "process %d has crashed, and is writing its core, which a stop could cut "
                       "short; wait, and inspect that core",
                       tracer->process->source.pid);
    return set_aside_workers(tracer, error);
}

static cp_status fail_to_seize(struct cp_tracer *tracer, const struct cp_tracee *tracee,
                               struct clrpeek_error *error)
{
    /* A rival that has let go just now is as good as a peer: the next try will do. */
    int32_t tid = tracee->tid;
    struct cp_proc_status now;
    if (!cp_peer_holds(tid) && !(tracee->rival && cp_proc_read_status(tid, &now) && !now.tracer))
        return cp_explain_denial(tracer->process->source.pid, tid, error);
    tracer->held_by_peer = tid;
    return cp_fail(error, CLRPEEK_PERMISSION, "another clrpeek holds thread %d", tid);
}

/* Appends the listed threads that are not yet known. Once the pause has begun, one that is denied
 * costs only its own stack. */
static cp_status seize_listed(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    size_t known = tracer->tracees.count;
    cp_vector_sort(&tracer->tracees, compare_tracees);
    if (!cp_vector_reserve(&tracer->tracees, known + tracer->listed.count))
        return cp_fail_no_memory(error);

    int32_t pid = tracer->process->source.pid;
    uint64_t deadline = cp_now() + CP_RIVAL_WAIT;
    CP_FOR_EACH(tid, &tracer->listed) {
        if (is_known(tracer, known, *tid))
            continue;
        struct cp_tracee *tracee = add_tracee(tracer, *tid);
        for (cp_tracee_seize(tracee, pid); tracee->state == CP_TRACEE_DENIED && !tracer->began_ns;
             cp_tracee_seize(tracee, pid)) {
            if (cp_now() > deadline)
                return fail_to_seize(tracer, tracee, error);
            cp_nap(CP_MILLISECOND);
        }
    }
    return CLRPEEK_OK;
}

static bool is_out_of_time(const struct cp_tracer *tracer)
{
    return tracer->watch->max_pause_ns && cp_now() >= cp_tracer_deadline(tracer);
}

/* Letting a thread go wakes it, as an interrupt does, and so takes about as long on this machine at
 * this load. But one slow interrupt, as when we lose the CPU, says little of the release. */
static void interrupt(struct cp_tracer *tracer, const struct cp_tracee *tracee)
{
    uint64_t began = cp_now();
    tracer->began_ns = tracer->began_ns ?: began;
    cp_tracee_interrupt(tracee);
    tracer->interrupting_ns += cp_now() - began;
    tracer->release_ns =
        cp_min(RELEASE_MARGIN * tracer->interrupting_ns, ++tracer->interrupted * SLOWEST_RELEASE);
}

/* Room for a thread of each tracee has been reserved. */
static void await_stops(struct cp_tracer *tracer, size_t first)
{
    cp_os_threads *threads = tracer->threads;
    struct cp_stop_wait wait = {tracer->process, .reads_vectors = tracer->watch->reads_vectors};
    for (uint64_t began = cp_now();; wait.waited_ns = cp_now() - began) {
        size_t pending = 0, settled = 0;
        for (size_t i = first; i < tracer->tracees.count; i++) {
            struct cp_tracee *tracee = &tracer->tracees.items[i];
            if (tracee->state != CP_TRACEE_SEIZED)
                continue;
            if (is_out_of_time(tracer))
                return;
            threads->count += cp_tracee_poll(tracee, &wait, &threads->items[threads->count]);
            tracer->was_stopped |= tracee->was_stopped;
            pending += tracee->state == CP_TRACEE_SEIZED;
            settled += tracee->state != CP_TRACEE_SEIZED;
        }
        if (!pending)
            return;
        if (!settled)
            cp_nap(cp_stop_wait_nap(&wait));
    }
}

static cp_status stop_listed(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    cp_os_threads *threads = tracer->threads;
    size_t first = tracer->tracees.count;
    cp_status status = seize_listed(tracer, error);
    if (status)
        return status;
    if (!cp_vector_reserve(threads, tracer->tracees.count))
        return cp_fail_no_memory(error);

    for (size_t i = first; i < tracer->tracees.count; i++) {
        const struct cp_tracee *tracee = &tracer->tracees.items[i];
        if (is_out_of_time(tracer))
            return CLRPEEK_LIMIT;
        if (tracee->state == CP_TRACEE_SEIZED)
            interrupt(tracer, tracee);
        else if (tracee->state == CP_TRACEE_DENIED)
            threads->items[threads->count++] = cp_unstopped_thread(
                tracer->process, tracee->tid, "it could not be stopped: ptrace was denied");
    }
    await_stops(tracer, first);
    return is_out_of_time(tracer) ? CLRPEEK_LIMIT : CLRPEEK_OK;
}

/* The directory has a link for each thread, which is far cheaper to count than to list. */
static bool holds_every_thread(const struct cp_tracer *tracer)
{
    struct stat info;
    if (fstat(tracer->process->tasks, &info) != 0)
        return false;
    nlink_t links = 2;
    CP_FOR_EACH(tracee, &tracer->tracees)
        links += tracee->state != CP_TRACEE_GONE;
    /* A worker may have gone, and a new thread would then hide in its place. */
    CP_FOR_EACH(tid, &tracer->workers)
        links -= cp_thread_kind_of(tracer->process, *tid) != CP_THREAD_KERNEL_WORKER;
    return info.st_nlink <= links;
}

cp_status cp_tracer_stop(struct cp_tracer *tracer, struct clrpeek_error *error)
{
    cp_peer_announce();
    if (tracer->batch_size)
        return stop_listed(tracer, error);
    cp_status status;
    uint64_t began = 0;
    while (!(status = stop_listed(tracer, error)) && !holds_every_thread(tracer)) {
        /* A delay of ours before the pause says nothing of how fast threads start. */
        began = began ?: tracer->began_ns ?: cp_now();
        tracer->lacks_threads = cp_now() - began > 2 * (uint64_t)CP_LONGEST_STOP_WAIT;
        if (tracer->lacks_threads || (status = list_threads(tracer, error)) ||
            (status = set_aside_workers(tracer, error)))
            break;
    }
    if (!status && !tracer->threads->count)
        return cp_process_fail_gone(tracer->process, error);
    return status;
}

bool cp_tracer_release(struct cp_tracer *tracer)
{
    bool all = true;
    /* Backwards, so that a rival who waits for the first thread finds the rest free. */
    for (size_t i = tracer->tracees.count; i-- > 0;)
        all &= cp_tracee_release(&tracer->tracees.items[i]);
    if (tracer->began_ns)
        tracer->pause_ns = cp_now() - tracer->began_ns;
    return all;
}

void cp_tracer_deinit(struct cp_tracer *tracer)
{
    cp_vector_deinit(&tracer->listed);
    cp_vector_deinit(&tracer->tracees);
    cp_vector_deinit(&tracer->workers);
}
