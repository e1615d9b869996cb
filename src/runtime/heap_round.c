#include "runtime/heap_round.h"

#include <stdatomic.h>

#include "base/holes.h"
#include "base/parallel.h"
#include "runtime/heap_split.h"
#include "runtime/heap_survey.h"

enum {
    /* Parts that lie close together are taken, and read, at once. */
    TASK_SIZE = 1 << 20,
    TASK_GAP_MAX = 4096,
    TASKS_PER_WORKER = 16, /* a thread is not worth starting for fewer, unless they are large */
};

/* What one worker has in a round. */
struct walker {
    struct job *job;
    struct cp_worker *worker;
    CP_VECTOR(struct cp_heap_object) objects; /* of the part at hand, if it may be left */
    cp_range_set gaps[CP_GENERATION_MAX], left[CP_GENERATION_MAX], bulk, anchors;
    CP_VECTOR(struct cp_heap_damage) damage;
};

struct job {
    struct cp_heap *heap;
    const struct cp_round *round;
    pthread_t caller;
    CP_VECTOR(size_t) tasks; /* the first part of each, and then the count of parts */
    uint64_t total_bytes;
    _Atomic size_t next_task;
    _Atomic uint64_t done_bytes;
    _Atomic bool is_overtaken;
    struct cp_worker *_Atomic failed;
    struct walker walkers[CP_WORKER_MAX];
};

static bool list_parts(struct job *job)
{
    struct cp_heap *heap = job->heap;
    heap->ranges.count = 0;
    for (uint32_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
        CP_FOR_EACH(part, &job->round->parts[generation]) {
            if (!cp_vector_push(&heap->ranges,
                                (struct cp_heap_range){*part, .generation = generation}))
                return false;
        }
    }
    cp_vector_sort(&heap->ranges, cp_ranges_compare);
    return true;
}

static bool plan_tasks(struct job *job)
{
    struct cp_heap *heap = job->heap;
    uint64_t task_start = 0;
    for (size_t i = 0; i < heap->ranges.count; i++) {
        struct cp_range part = heap->ranges.items[i].range;
        job->total_bytes += cp_range_size(part);
        if (i && part.start - heap->ranges.items[i - 1].range.end <= TASK_GAP_MAX &&
            part.end - task_start <= TASK_SIZE)
            continue;
        task_start = part.start;
        if (!cp_vector_push(&job->tasks, i))
            return false;
    }
    return cp_vector_push(&job->tasks, heap->ranges.count);
}

static cp_status check_in(struct cp_worker *worker, size_t bytes_passed)
{
    struct job *job = ((struct walker *)worker->owner)->job;
    uint64_t done = atomic_fetch_add(&job->done_bytes, bytes_passed);
    if (job->failed)
        return CLRPEEK_CANCELLED;
    if (!pthread_equal(pthread_self(), job->caller))
        return CLRPEEK_OK;
    return cp_snapshot_poll(job->heap->runtime->snapshot, "finding the objects",
                            cp_min(done, job->total_bytes), job->total_bytes, &worker->error);
}

static cp_status hold_back(void *context, const struct cp_heap_batch *batch,
                           CP_UNUSED struct clrpeek_error *error)
{
    struct walker *walker = context;
    for (size_t i = 0; i < batch->object_count; i++) {
        if (!cp_vector_push(&walker->objects, batch->objects[i]))
            return CLRPEEK_NO_MEMORY;
    }
    return CLRPEEK_OK;
}

static bool accept_objects(struct walker *walker, uint32_t generation)
{
    struct cp_worker *worker = walker->worker;
    bool holds_statics =
        walker->job->heap->runtime->backend->heap->static_generations >> generation & 1;
    CP_FOR_EACH(object, &walker->objects) {
        if (!cp_worker_count(worker, generation, object))
            return false;
        struct cp_range whole = {object->address, object->address + object->size};
        bool has_references = worker->types.items[object->type]->run_count;
        if (has_references && holds_statics && !cp_range_set_add(&walker->anchors, whole))
            return false;
        if (!has_references && !cp_survey_add_bulk(&walker->bulk, whole))
            return false;
    }
    return true;
}

/* Files what was found up to `reached`, and leaves the rest. The walk can go on later only from
 * the end of an object: free space may by then have been joined to what follows it. */
static bool file_part(struct walker *walker, const struct cp_heap_range *part, uint64_t reached)
{
    struct cp_worker *worker = walker->worker;
    cp_range_set *gaps = &worker->gaps;
    if (reached == part->range.start)
        gaps->count = worker->damage.count = walker->objects.count = 0;
    if (reached < part->range.end && gaps->count && gaps->items[gaps->count - 1].end == reached)
        reached = gaps->items[--gaps->count].start;
    CP_FOR_EACH(damage, &worker->damage) {
        if (!cp_vector_push(&walker->damage, *damage))
            return false;
    }
    return accept_objects(walker, part->generation) &&
           cp_range_set_add_all(&walker->gaps[part->generation], gaps) &&
           cp_range_set_add(&walker->left[part->generation],
                            (struct cp_range){reached, part->range.end});
}

static cp_status walk_part(struct walker *walker, const struct cp_heap_range *part)
{
    struct job *job = walker->job;
    struct cp_worker *worker = walker->worker;
    const struct cp_heap_ops *ops = job->heap->runtime->backend->heap;
    bool is_direct = ops->direct_generations >> part->generation & 1;
    const struct cp_scan scan = {
        .mode = is_direct ? CP_SCAN_OBJECTS : CP_SCAN_CENSUS,
        .visit = hold_back,
        .context = walker,
        .lists_gaps = true,
        .stops_at_damage = job->round->in_flux >> part->generation & 1,
    };
    walker->objects.count = 0;
    uint64_t reached = part->range.start;
    if (!job->is_overtaken) {
        cp_worker_go_on(worker, &scan);
        cp_status status = cp_worker_scan(worker, part, part->range.start);
        if (status && status != CLRPEEK_CHANGED)
            return status;
        if (status)
            job->is_overtaken = true;
        /* An array whose length has yet to be written looks sound, and only what follows does not.
         */
        if (!is_direct || worker->scanner.reached >= part->range.end)
            reached = worker->scanner.reached;
    }
    return file_part(walker, part, reached) ? CLRPEEK_OK : cp_fail_no_memory(&worker->error);
}

static void work(void *context, size_t number)
{
    CP_IGNORE_HOLES();
    struct job *job = context;
    struct walker *walker = &job->walkers[number];
    struct cp_worker *worker = walker->worker, *none = NULL;
    const struct cp_heap_range *parts = job->heap->ranges.items;
    for (size_t task; !job->failed && (task = job->next_task++) + 1 < job->tasks.count;) {
        size_t end = job->tasks.items[task + 1];
        worker->read_limit = parts[end - 1].range.end;
        worker->scanner.window = (struct cp_span){0};
        for (size_t i = job->tasks.items[task]; i < end; i++) {
            if ((worker->status = walk_part(walker, &parts[i]))) {
                atomic_compare_exchange_strong(&job->failed, &none, worker);
                return;
            }
        }
    }
}

static unsigned hire(struct job *job, struct cp_walkers *walkers)
{
    uint64_t worthwhile = cp_max(job->total_bytes / TASK_SIZE, job->tasks.count / TASKS_PER_WORKER);
    uint64_t wanted = cp_min(cp_min(cp_usable_cpus(), CP_WORKER_MAX), job->tasks.count);
    unsigned count = 0;
    for (; count < cp_max(cp_min(wanted, worthwhile), 1); count++) {
        struct cp_worker **worker = &walkers->workers[count];
        if (!*worker && !(*worker = cp_worker_create(job->heap, count)))
            break;
        job->walkers[count] = (struct walker){.job = job, .worker = *worker};
        (*worker)->owner = &job->walkers[count];
        (*worker)->check = check_in;
    }
    return count;
}

static bool gather(struct walker *walker, struct cp_walkers *walkers)
{
    const struct cp_round *round = walker->job->round;
    bool done = cp_range_set_add_all(round->bulk, &walker->bulk) &&
                cp_range_set_add_all(round->anchors, &walker->anchors);
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        done = done && cp_range_set_take(&round->gaps[i], &walker->gaps[i]) &&
               cp_range_set_add_all(&round->left[i], &walker->left[i]);
        cp_vector_deinit(&walker->gaps[i]);
        cp_vector_deinit(&walker->left[i]);
    }
    CP_FOR_EACH(damage, &walker->damage)
        done = done && cp_vector_push(&walkers->damage, *damage);
    cp_vector_deinit(&walker->bulk);
    cp_vector_deinit(&walker->anchors);
    cp_vector_deinit(&walker->objects);
    cp_vector_deinit(&walker->damage);
    return done;
}

cp_status cp_walkers_run(struct cp_walkers *walkers, const struct cp_round *round,
                         struct clrpeek_error *error)
{
    struct job job = {.heap = walkers->heap, .round = round, .caller = pthread_self()};
    walkers->heap->guard = round->guard;
    walkers->heap->glimpses = round->glimpses;
    cp_status status = list_parts(&job)
                           ? cp_split_round(job.heap, walkers->workers, round->gaps, error)
                           : cp_fail_no_memory(error);
    job.is_overtaken = status == CLRPEEK_CHANGED;
    if (status && !job.is_overtaken)
        return status;
    unsigned count = plan_tasks(&job) ? hire(&job, walkers) : 0;
    cp_parallel_for(count, count, work, &job);
    bool has_all = count;
    for (unsigned i = 0; i < count; i++)
        has_all &= gather(&job.walkers[i], walkers);
    cp_vector_deinit(&job.tasks);
    cp_vector_deinit(&walkers->heap->ranges);
    walkers->was_overtaken = job.is_overtaken;
    const struct cp_worker *failed = job.failed;
    if (failed)
        return cp_fail(error, failed->status, "%s", failed->error.message);
    return has_all ? CLRPEEK_OK : cp_fail_no_memory(error);
}

void cp_walkers_forget(struct cp_walkers *walkers, uint32_t generations)
{
    for (size_t i = 0; i < CP_WORKER_MAX && walkers->workers[i]; i++) {
        for (size_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
            if (generations >> generation & 1)
                walkers->workers[i]->census[generation].count = 0;
        }
    }
}

static const struct cp_heap_type *same_type_in(struct cp_heap *heap,
                                               const struct cp_heap_type *type)
{
    const struct cp_heap_type *same = cp_heap_type_of(heap, type->shared_id ?: type->id);
    if (!same || !type->shared_id)
        return same;
    return cp_heap_variant_of(heap, same, type->variant_word) ?: same;
}

static bool hand_over_tallies(const struct cp_worker *worker, size_t generation,
                              struct cp_heap *heap)
{
    const cp_tallies *tallies = &worker->census[generation];
    for (size_t index = 0; index < tallies->count; index++) {
        struct cp_tally tally = tallies->items[index];
        const struct cp_heap_type *type =
            tally.count ? same_type_in(heap, worker->types.items[index]) : NULL;
        if (tally.count && !type)
            cp_note_gap(heap->runtime->notes, CP_HEAP_CHANGED,
                        "a type was unloaded while the heap was read, so its objects are left out");
        if (!cp_heap_extend_census(heap))
            return false;
        if (type) {
            heap->census[generation].items[type->index].count += tally.count;
            heap->census[generation].items[type->index].bytes += tally.bytes;
        }
    }
    return true;
}

bool cp_walkers_hand_over(const struct cp_walkers *walkers, struct cp_heap *heap)
{
    for (size_t i = 0; i < CP_WORKER_MAX && walkers->workers[i]; i++) {
        for (size_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
            if (!hand_over_tallies(walkers->workers[i], generation, heap))
                return false;
        }
    }
    CP_FOR_EACH(damage, &walkers->damage) {
        if (!cp_vector_push(&heap->damage, *damage))
            return false;
    }
    cp_vector_sort(&heap->damage, cp_ranges_compare);
    return cp_heap_extend_census(heap);
}

void cp_walkers_deinit(struct cp_walkers *walkers)
{
    for (size_t i = 0; i < CP_WORKER_MAX; i++)
        cp_worker_destroy(walkers->workers[i]);
    cp_vector_deinit(&walkers->damage);
}
