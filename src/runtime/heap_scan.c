/* Sharing a scan out among threads. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "runtime/heap_worker.h"
#include "target/ranges.h"

enum {
    /* Small ranges that lie close together are taken, and read, at once. */
    TASK_SIZE = 1 << 20,
    TASK_GAP_MAX = 4096,
    POLL_INTERVAL = 10 * CP_MILLISECOND,
};

struct crew {
    struct cp_heap *heap;
    const struct cp_scan *scan;
    CP_VECTOR(size_t) tasks; /* the first range of each, and then the count of ranges */
    uint64_t total_bytes;
    _Atomic size_t next_task;
    _Atomic uint64_t done_bytes;
    struct cp_worker *_Atomic failed; /* the first that did */

    struct cp_worker *workers[CP_WORKER_MAX];
    pthread_t threads[CP_WORKER_MAX];
    unsigned worker_count;
};

static bool plan_tasks(struct crew *crew)
{
    const struct cp_heap_range *ranges = crew->heap->ranges.items;
    uint64_t task_start = 0;
    for (size_t i = 0; i < crew->heap->ranges.count; i++) {
        struct cp_range range = ranges[i].range;
        crew->total_bytes += cp_range_size(range);
        if (i && range.start - ranges[i - 1].range.end <= TASK_GAP_MAX &&
            range.end - task_start <= TASK_SIZE)
            continue;
        task_start = range.start;
        if (!cp_vector_push(&crew->tasks, i))
            return false;
    }
    return cp_vector_push(&crew->tasks, crew->heap->ranges.count);
}

static void give_up(struct crew *crew, struct cp_worker *worker)
{
    struct cp_worker *none = NULL;
    atomic_compare_exchange_strong(&crew->failed, &none, worker);
}

/* Worker 0 runs on the caller's thread, and so is the one that may call back. */
static cp_status check_in(struct cp_worker *worker, size_t bytes_passed)
{
    struct crew *crew = worker->owner;
    uint64_t done = atomic_fetch_add(&crew->done_bytes, bytes_passed);
    if (crew->failed)
        return CLRPEEK_CANCELLED;
    if (worker->number)
        return CLRPEEK_OK;
    return cp_snapshot_poll(crew->heap->runtime->snapshot, crew->scan->activity,
                            cp_min(done, crew->total_bytes), crew->total_bytes, &worker->error);
}

static void *work(void *argument)
{
    struct cp_worker *worker = argument;
    struct crew *crew = worker->owner;
    const struct cp_heap_range *ranges = crew->heap->ranges.items;
    for (size_t task; !crew->failed && (task = crew->next_task++) + 1 < crew->tasks.count;) {
        size_t end = crew->tasks.items[task + 1];
        worker->read_limit = ranges[end - 1].range.end;
        for (size_t i = crew->tasks.items[task]; i < end && !worker->status; i++) {
            if (cp_worker_scan(worker, &ranges[i], ranges[i].range.start))
                give_up(crew, worker);
        }
    }
    return NULL;
}

/* A scan goes on with as many threads as can be had. They run no handlers of the program's. */
static void hire(struct crew *crew)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    for (unsigned i = 0; i < crew->heap->worker_count; i++) {
        struct cp_worker *worker = cp_worker_create(crew->heap, i);
        if (!worker)
            break;
        worker->owner = crew;
        worker->check = check_in;
        cp_worker_begin(worker, crew->scan);
        if (i && pthread_create(&crew->threads[i], NULL, work, worker) != 0) {
            cp_worker_destroy(worker);
            break;
        }
        crew->workers[crew->worker_count++] = worker;
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
}

static void poll_for_crew(struct crew *crew)
{
    struct cp_worker *caller = crew->workers[0];
    if (!caller->status && (caller->status = check_in(caller, 0)))
        give_up(crew, caller);
}

static void await_crew(struct crew *crew)
{
    for (unsigned i = 1; i < crew->worker_count; i++) {
        struct timespec deadline;
        do {
            poll_for_crew(crew);
            clock_gettime(CLOCK_REALTIME, &deadline);
            deadline = cp_timespec((uint64_t)deadline.tv_sec * CP_SECOND +
                                   (uint64_t)deadline.tv_nsec + POLL_INTERVAL);
        } while (pthread_timedjoin_np(crew->threads[i], NULL, &deadline) != 0);
    }
    poll_for_crew(crew);
}

static bool gather_census(struct cp_heap *heap, const struct crew *crew, size_t generation)
{
    __typeof__(heap->census[0]) *census = &heap->census[generation];
    if (!cp_vector_reserve(census, heap->types.count + 1))
        return false;
    census->count = heap->types.count;
    memset(census->items, 0, census->count * sizeof(*census->items));
    for (unsigned i = 0; i < crew->worker_count; i++) {
        const cp_tallies *part = &crew->workers[i]->census[generation];
        for (size_t type = 0; type < part->count; type++) {
            census->items[type].count += part->items[type].count;
            census->items[type].bytes += part->items[type].bytes;
        }
    }
    return true;
}

static bool gather(struct cp_heap *heap, const struct crew *crew)
{
    for (size_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
        heap->free_bytes[generation] = 0;
        for (unsigned i = 0; i < crew->worker_count; i++)
            heap->free_bytes[generation] += crew->workers[i]->free_bytes[generation];
        if (cp_scan_takes_census(crew->scan) && !gather_census(heap, crew, generation))
            return false;
    }
    heap->has_census |= cp_scan_takes_census(crew->scan);
    heap->damage.count = 0;
    for (unsigned i = 0; i < crew->worker_count; i++) {
        CP_FOR_EACH(damage, &crew->workers[i]->damage) {
            if (!cp_vector_push(&heap->damage, *damage))
                return false;
        }
    }
    cp_vector_sort(&heap->damage, cp_ranges_compare);
    return true;
}

/* A type word is not to blame if it is the type that a core lacks. createdump keeps no record of
 * what it leaves out, so with its cores that is assumed only if they lack part of the heap too. */
static void excuse_missing_types(struct cp_heap *heap)
{
    struct cp_runtime *runtime = heap->runtime;
    bool lacks_objects = false;
    CP_FOR_EACH(damage, &heap->damage)
        lacks_objects |= damage->kind == CP_DAMAGE_UNREADABLE;
    CP_FOR_EACH(damage, &heap->damage) {
        struct cp_heap_type type = {.id = cp_align_down(damage->value, CP_POINTER_SIZE)};
        if (damage->kind != CP_DAMAGE_TYPE_WORD || !type.id)
            continue;
        struct clrpeek_error error = {0};
        cp_status status = runtime->backend->heap->read_type(runtime, &type, &error);
        if (status == CLRPEEK_TRUNCATED ||
            (status == CLRPEEK_NOT_DUMPED &&
             (lacks_objects || cp_source_find_region(runtime->source, error.address))))
            damage->kind = CP_DAMAGE_UNREADABLE;
    }
}

static void note_damage(struct cp_heap *heap, bool is_expected)
{
    uint64_t unreadable = 0, skipped = 0, first = 0;
    CP_FOR_EACH(damage, &heap->damage) {
        if (damage->kind == CP_DAMAGE_UNREADABLE) {
            unreadable += cp_range_size(damage->range);
        } else {
            skipped += cp_range_size(damage->range);
            first = first ? first : damage->range.start;
        }
    }
    /* A later scan may count a few bytes more. */
    if (unreadable && !heap->noted_unreadable)
        cp_note_gap(heap->runtime->notes, "%" PRIu64 " bytes of the heap %s", unreadable,
                    heap->runtime->source->live
                        ? "could not be read"
                        : "are not in the core; it was cut short, or written without the heap");
    heap->noted_unreadable |= unreadable != 0;
    if (skipped && !is_expected)
        cp_note_gap(heap->runtime->notes,
                    "%" PRIu64 " bytes of the heap hold no sound objects and were skipped, first "
                    "at 0x%" PRIx64 "; `verify` says more",
                    skipped, first);
}

static cp_status run_crew(struct crew *crew, struct clrpeek_error *error)
{
    if (plan_tasks(crew))
        hire(crew);
    if (!crew->worker_count)
        return cp_fail_no_memory(error);
    work(crew->workers[0]);
    await_crew(crew);

    const struct cp_worker *failed = crew->failed;
    if (failed)
        return cp_fail(error, failed->status, "%s", failed->error.message);
    if (!gather(crew->heap, crew))
        return cp_fail_no_memory(error);
    excuse_missing_types(crew->heap);
    note_damage(crew->heap, crew->scan->expects_damage);
    return CLRPEEK_OK;
}

cp_status cp_heap_scan(struct cp_heap *heap, const struct cp_scan *scan,
                       struct clrpeek_error *error)
{
    struct crew crew = {.heap = heap, .scan = scan};
    cp_status status = cp_snapshot_require_frozen(heap->runtime->snapshot, error);
    if (!status)
        status = run_crew(&crew, error);
    for (unsigned i = 0; i < crew.worker_count; i++)
        cp_worker_destroy(crew.workers[i]);
    cp_vector_deinit(&crew.tasks);
    return status;
}
