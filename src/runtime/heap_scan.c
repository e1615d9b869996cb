/* Sharing a scan out among threads. */
#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/holes.h"
#include "base/thread.h"
#include "runtime/heap_later.h"
#include "runtime/heap_split.h"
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

    struct cp_split split; /* what it has counted is in the workers' census already */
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
    CP_IGNORE_HOLES();
    struct cp_worker *worker = argument;
    struct crew *crew = worker->owner;
    const struct cp_heap_range *ranges = crew->heap->ranges.items;
    for (size_t task; !crew->failed && (task = crew->next_task++) + 1 < crew->tasks.count;) {
        size_t end = crew->tasks.items[task + 1];
        worker->read_limit = ranges[end - 1].range.end;
        for (size_t i = crew->tasks.items[task]; i < end && !worker->status; i++) {
            if (cp_worker_scan(worker, &ranges[i],
                               cp_split_uncounted(&crew->split, ranges[i].range)))
                give_up(crew, worker);
        }
    }
    return NULL;
}

/* A scan goes on with as many threads as can be had. */
static void hire(struct crew *crew)
{
    for (unsigned i = 0; i < crew->heap->worker_count; i++) {
        if (!crew->workers[i] && !(crew->workers[i] = cp_worker_create(crew->heap, i)))
            break;
        struct cp_worker *worker = crew->workers[i];
        worker->owner = crew;
        worker->check = check_in;
        cp_worker_begin(worker, crew->scan);
        if (i && cp_thread_start_beside(&crew->threads[i], work, worker) != 0)
            break;
        crew->worker_count++;
    }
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
    census->count = 0;
    if (!cp_heap_extend_census(heap))
        return false;
    for (unsigned i = 0; i < CP_WORKER_MAX && crew->workers[i]; i++) {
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
    for (size_t generation = 0; cp_scan_takes_census(crew->scan) && generation < CP_GENERATION_MAX;
         generation++) {
        heap->free_bytes[generation] = 0;
        for (unsigned i = 0; i < CP_WORKER_MAX && crew->workers[i]; i++)
            heap->free_bytes[generation] += crew->workers[i]->free_bytes[generation];
        if (!gather_census(heap, crew, generation))
            return false;
    }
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
        uint64_t hole = 0;
        CP_DEFER_HOLES(&hole);
        cp_status status = runtime->backend->heap->read_type(runtime, &type, &error);
        if (hole || status == CLRPEEK_TRUNCATED ||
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
    if (unreadable)
        cp_note_gap(heap->runtime->notes, CP_HEAP_UNREADABLE, "%" PRIu64 " bytes of the heap %s",
                    unreadable,
                    heap->runtime->source->live
                        ? "could not be read"
                        : "are not in the core; it was cut short, or written without the heap");
    if (skipped && !is_expected)
        cp_note_gap_at(heap->runtime->notes, CP_HEAP_DAMAGED, first,
                       "%" PRIu64
                       " bytes of the heap hold no sound objects and were skipped, first "
                       "at 0x%" PRIx64 "; `verify` says more",
                       skipped, first);
}

void cp_heap_conclude_census(struct cp_heap *heap, const struct cp_scope *scope)
{
    note_damage(heap, false);
    heap->has_census = heap->is_census_plain = true;
    cp_scope_copy_notes(scope, &heap->census_notes);
}

static cp_status run_crew(struct crew *crew, struct clrpeek_error *error)
{
    struct cp_heap *heap = crew->heap;
    CP_NOTES_SCOPE(scope, heap->runtime);
    if (plan_tasks(crew))
        hire(crew);
    if (!crew->worker_count)
        return cp_fail_no_memory(error);
    work(crew->workers[0]);
    await_crew(crew);

    const struct cp_worker *failed = crew->failed;
    /* A visitor may have read more after the last window. */
    if (failed ? failed->status == CLRPEEK_CHANGED && heap->guard.count
               : !cp_guard_holds(&heap->guard, heap->runtime->source))
        return cp_heap_fail_overtaken(heap, error);
    if (failed)
        return cp_fail(error, failed->status, "%s", failed->error.message);
    if (!gather(heap, crew))
        return cp_fail_no_memory(error);
    excuse_missing_types(heap);
    note_damage(heap, crew->scan->expects_damage);
    if (cp_scan_takes_census(crew->scan)) {
        heap->has_census = true;
        heap->is_census_plain = crew->scan->mode == CP_SCAN_CENSUS || !heap->damage.count;
        cp_scope_copy_notes(&scope, &heap->census_notes);
    }
    return CLRPEEK_OK;
}

static void dismiss(struct crew *crew)
{
    for (unsigned i = 0; i < CP_WORKER_MAX; i++) {
        cp_worker_destroy(crew->workers[i]);
        crew->workers[i] = NULL;
    }
    cp_split_deinit(&crew->split);
    cp_vector_deinit(&crew->tasks);
}

/* It leaves the crew with what it has counted on the way, which a census need not count again. */
static cp_status divide(struct crew *crew, struct clrpeek_error *error)
{
    struct cp_heap *heap = crew->heap;
    if (heap->is_divided)
        return CLRPEEK_OK;
    crew->split = (struct cp_split){
        .heap = heap,
        .workers = crew->workers,
        .activity = crew->scan ? crew->scan->activity : "finding the objects",
        .wants_only_cuts = !crew->scan,
    };
    CP_NOTES_SCOPE(scope, heap->runtime);
    cp_status status = cp_split_count(&crew->split, error);
    if (!status && !(heap->is_divided = cp_split_cut_ranges(&crew->split)))
        status = cp_fail_no_memory(error);
    /* A note may be of a wrong guess. Fresh workers will raise again those that are not. */
    if (scope.notes.diagnostics.count || scope.notes.gaps || scope.notes.hole)
        dismiss(crew);
    cp_notes_deinit(&scope.notes);
    crew->done_bytes = cp_range_set_bytes(&crew->split.counted);
    return status == CLRPEEK_CHANGED && heap->guard.count ? cp_heap_fail_overtaken(heap, error)
                                                          : status;
}

cp_status cp_heap_divide(struct cp_heap *heap, struct clrpeek_error *error)
{
    CP_CLEANUP(dismiss) struct crew crew = {.heap = heap};
    cp_status status = cp_heap_require_readable(heap, error);
    return status ? status : divide(&crew, error);
}

cp_status cp_heap_scan(struct cp_heap *heap, const struct cp_scan *scan,
                       struct clrpeek_error *error)
{
    CP_CLEANUP(dismiss) struct crew crew = {.heap = heap, .scan = scan};
    cp_status status = cp_heap_require_readable(heap, error);
    if (!status && scan->mode == CP_SCAN_CENSUS)
        status = divide(&crew, error);
    return status ? status : run_crew(&crew, error);
}

cp_status cp_heap_take_census(struct cp_heap *heap, const char *activity,
                              struct clrpeek_error *error)
{
    bool is_frozen = cp_snapshot_is_frozen(heap->runtime->snapshot);
    if (heap->has_census && (heap->is_census_plain || !is_frozen)) {
        cp_cache_replay_copy(heap->runtime, &heap->census_notes);
        return CLRPEEK_OK;
    }
    return cp_heap_scan(heap, &(struct cp_scan){CP_SCAN_CENSUS, .activity = activity}, error);
}
