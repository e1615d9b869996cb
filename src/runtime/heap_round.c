#include "runtime/heap_round.h"

#include <stdatomic.h>

#include "base/holes.h"
#include "base/parallel.h"
#include "runtime/heap_split.h"
#include "runtime/heap_survey.h"

enum {
    /* Parts that lie closer together than this are read at once. */
    READ_GAP_MAX = 4096,
    /* A thread is not worth starting for less of both. */
    BYTES_PER_WORKER = 1 << 20,
    PARTS_PER_WORKER = 256,
};

/* What one worker has in a round. */
struct walker {
    struct job *job;
    struct cp_worker *worker;
    CP_VECTOR(struct cp_heap_object) objects; /* of the part at hand, if it may be left */
    cp_range_set task_gaps, task_left;        /* of the task at hand */
    struct cp_packed_ranges gaps[CP_GENERATION_MAX], left[CP_GENERATION_MAX];
    cp_range_set filled, bulk, anchors;
    CP_VECTOR(struct cp_heap_damage) damage;
};

struct task {
    struct cp_range_pack parts;
    uint32_t generation;
};

struct job {
    struct cp_heap *heap;
    const struct cp_round *round;
    pthread_t caller;
    CP_VECTOR(struct task) tasks; /* by address; the heap has a range for each */
    uint64_t total_bytes, part_count;
    uint64_t dense_bytes; /* of the generations whose objects are small */
    _Atomic size_t next_task;
    _Atomic uint64_t done_bytes;
    _Atomic bool is_overtaken;
    struct cp_worker *_Atomic failed;
    struct walker walkers[CP_WORKER_MAX];
};

static bool is_direct(const struct job *job, uint32_t generation)
{
    return job->heap->runtime->backend->heap->direct_generations >> generation & 1;
}

static bool plan_tasks(struct job *job)
{
    for (uint32_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
        struct cp_packed_ranges *parts = &job->round->parts[generation];
        job->total_bytes += parts->bytes;
        job->dense_bytes += is_direct(job, generation) ? 0 : parts->bytes;
        job->part_count += parts->count;
        CP_FOR_EACH(pack, &parts->packs) {
            if (!cp_vector_push(&job->tasks, (struct task){*pack, generation}))
                return false;
            *pack = (struct cp_range_pack){0};
        }
        cp_packed_ranges_deinit(parts);
    }
    cp_vector_sort(&job->tasks, cp_ranges_compare);
    CP_FOR_EACH(task, &job->tasks) {
        struct cp_heap_range hull = {task->parts.hull, .generation = task->generation};
        if (!cp_vector_push(&job->heap->ranges, hull))
            return false;
    }
    return true;
}

static bool file_split(const struct cp_round *round, struct cp_split *split)
{
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        if (!cp_packed_ranges_add(&round->gaps[i], &split->gaps[i]) ||
            !cp_range_set_subtract(&split->counted, &split->gaps[i]))
            return false;
    }
    return !round->filled || cp_range_set_add_all(round->filled, &split->counted);
}

/* Walks the large parts on all cores, and takes what it has walked out of the heap's ranges. Where
 * the program itself allocates, a round keeps all of a part or nothing, and objects are few. */
static cp_status walk_large_parts(struct job *job, struct cp_walkers *walkers,
                                  struct clrpeek_error *error)
{
    cp_range_set gaps[CP_GENERATION_MAX] = {0};
    CP_CLEANUP(cp_split_deinit)
    struct cp_split split = {
        .heap = job->heap,
        .workers = walkers->workers,
        .activity = "finding the objects",
        .skipped_generations = job->heap->runtime->backend->heap->direct_generations,
        .gaps = gaps,
    };
    struct clrpeek_error cause;
    cp_status status = cp_split_count(&split, &cause);
    job->is_overtaken = status == CLRPEEK_CHANGED;
    CP_FOR_EACH(part, &job->heap->ranges)
        part->range.start = cp_split_uncounted(&split, part->range);
    job->done_bytes = cp_range_set_bytes(&split.counted);
    bool is_filed = file_split(job->round, &split);
    for (size_t i = 0; i < CP_GENERATION_MAX; i++)
        cp_vector_deinit(&gaps[i]);
    if (status && !job->is_overtaken)
        return cp_fail(error, status, "%s", cause.message);
    return is_filed ? CLRPEEK_OK : cp_fail_no_memory(error);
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

static bool add_filled(struct walker *walker, struct cp_range walked)
{
    CP_FOR_EACH(gap, &walker->worker->gaps) {
        if (!cp_range_set_add(&walker->filled, (struct cp_range){walked.start, gap->start}))
            return false;
        walked.start = gap->end;
    }
    return cp_range_set_add(&walker->filled, walked);
}

/* Files what was found up to `reached`, and leaves the rest. The walk can go on later only from
 * the end of an object: free space may by then have been joined to what follows it. */
static bool file_part(struct walker *walker, uint32_t generation, struct cp_range part,
                      uint64_t reached)
{
    struct cp_worker *worker = walker->worker;
    cp_range_set *gaps = &worker->gaps;
    if (reached == part.start)
        gaps->count = worker->damage.count = walker->objects.count = 0;
    if (reached < part.end && gaps->count && gaps->items[gaps->count - 1].end == reached)
        reached = gaps->items[--gaps->count].start;
    CP_FOR_EACH(damage, &worker->damage) {
        if (!cp_vector_push(&walker->damage, *damage))
            return false;
    }
    if (walker->job->round->filled && !add_filled(walker, (struct cp_range){part.start, reached}))
        return false;
    return accept_objects(walker, generation) && cp_range_set_add_all(&walker->task_gaps, gaps) &&
           cp_range_set_add(&walker->task_left, (struct cp_range){reached, part.end});
}

static cp_status walk_part(struct walker *walker, const struct cp_heap_range *hull,
                           struct cp_range part)
{
    struct job *job = walker->job;
    struct cp_worker *worker = walker->worker;
    bool is_all_or_none = is_direct(job, hull->generation);
    const struct cp_scan scan = {
        .mode = is_all_or_none ? CP_SCAN_OBJECTS : CP_SCAN_CENSUS,
        .visit = hold_back,
        .context = walker,
        .lists_gaps = true,
        .stops_at_damage = job->round->in_flux >> hull->generation & 1,
    };
    walker->objects.count = 0;
    uint64_t reached = part.start;
    if (!job->is_overtaken) {
        cp_worker_go_on(worker, &scan);
        cp_status status = cp_worker_scan_part(worker, hull, part);
        if (status && status != CLRPEEK_CHANGED)
            return status;
        if (status)
            job->is_overtaken = true;
        /* An array whose length has yet to be written looks sound, and only what follows does not.
         */
        if (!is_all_or_none || worker->scanner.reached >= part.end)
            reached = worker->scanner.reached;
    }
    return file_part(walker, hull->generation, part, reached) ? CLRPEEK_OK
                                                              : cp_fail_no_memory(&worker->error);
}

/* The end of the parts from `first` on that are worth reading at once. */
static uint64_t end_of_read(const struct cp_range_pack *parts, size_t first)
{
    uint64_t end = cp_range_pack_get(parts, first).end;
    for (size_t i = first + 1; i < parts->count; i++) {
        struct cp_range next = cp_range_pack_get(parts, i);
        if (next.start - end > READ_GAP_MAX)
            break;
        end = next.end;
    }
    return end;
}

static cp_status do_task(struct walker *walker, struct task *task, const struct cp_heap_range *hull)
{
    struct cp_worker *worker = walker->worker;
    worker->read_limit = walker->task_gaps.count = walker->task_left.count = 0;
    worker->scanner.window = (struct cp_span){0};
    for (size_t i = 0; i < task->parts.count; i++) {
        struct cp_range part = cp_range_pack_get(&task->parts, i);
        part.start = cp_max(part.start, hull->range.start);
        if (part.end > worker->read_limit)
            worker->read_limit = end_of_read(&task->parts, i);
        cp_status status = part.start < part.end ? walk_part(walker, hull, part) : CLRPEEK_OK;
        if (status)
            return status;
    }
    cp_range_pack_deinit(&task->parts);
    return cp_packed_ranges_add(&walker->gaps[task->generation], &walker->task_gaps) &&
                   cp_packed_ranges_add(&walker->left[task->generation], &walker->task_left)
               ? CLRPEEK_OK
               : cp_fail_no_memory(&worker->error);
}

static void work(void *context, size_t number)
{
    CP_IGNORE_HOLES();
    struct job *job = context;
    struct walker *walker = &job->walkers[number];
    struct cp_worker *worker = walker->worker, *none = NULL;
    for (size_t i; !job->failed && (i = job->next_task++) < job->tasks.count;) {
        worker->status = do_task(walker, &job->tasks.items[i], &job->heap->ranges.items[i]);
        if (worker->status)
            atomic_compare_exchange_strong(&job->failed, &none, worker);
    }
}

static unsigned hire(struct job *job, struct cp_walkers *walkers)
{
    uint64_t worthwhile =
        cp_max(job->dense_bytes / BYTES_PER_WORKER, job->part_count / PARTS_PER_WORKER);
    uint64_t wanted = cp_min(cp_min(worthwhile, CP_WORKER_MAX), job->tasks.count);
    wanted = wanted > 1 ? cp_min(wanted, cp_usable_cpus()) : 1;
    unsigned count = 0;
    for (; count < wanted; count++) {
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
                cp_range_set_add_all(round->anchors, &walker->anchors) &&
                (!round->filled || cp_range_set_add_all(round->filled, &walker->filled));
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        done &= cp_packed_ranges_take(&round->gaps[i], &walker->gaps[i]);
        done &= cp_packed_ranges_take(&round->parts[i], &walker->left[i]);
    }
    CP_FOR_EACH(damage, &walker->damage)
        done = done && cp_vector_push(&walkers->damage, *damage);
    cp_vector_deinit(&walker->task_gaps);
    cp_vector_deinit(&walker->task_left);
    cp_vector_deinit(&walker->filled);
    cp_vector_deinit(&walker->bulk);
    cp_vector_deinit(&walker->anchors);
    cp_vector_deinit(&walker->objects);
    cp_vector_deinit(&walker->damage);
    return done;
}

static cp_status do_tasks(struct job *job, struct cp_walkers *walkers, struct clrpeek_error *error)
{
    unsigned count = hire(job, walkers);
    cp_parallel_for(count, count, work, job);
    bool has_all = count;
    for (unsigned i = 0; i < count; i++)
        has_all &= gather(&job->walkers[i], walkers);
    const struct cp_worker *failed = job->failed;
    if (failed)
        return cp_fail(error, failed->status, "%s", failed->error.message);
    return has_all ? CLRPEEK_OK : cp_fail_no_memory(error);
}

cp_status cp_walkers_run(struct cp_walkers *walkers, const struct cp_round *round,
                         struct clrpeek_error *error)
{
    struct job job = {.heap = walkers->heap, .round = round, .caller = pthread_self()};
    const cp_heap_ranges listed = walkers->heap->ranges;
    walkers->heap->ranges = (cp_heap_ranges){0};
    walkers->heap->guard = round->guard;
    walkers->heap->glimpses = round->glimpses;
    cp_status status =
        plan_tasks(&job) ? walk_large_parts(&job, walkers, error) : cp_fail_no_memory(error);
    status = status ?: do_tasks(&job, walkers, error);
    CP_FOR_EACH(task, &job.tasks)
        cp_range_pack_deinit(&task->parts);
    cp_vector_deinit(&job.tasks);
    cp_vector_deinit(&walkers->heap->ranges);
    walkers->heap->ranges = listed;
    walkers->was_overtaken = job.is_overtaken;
    return status;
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
