/* The thread pool's workers and queues. */
#include "analysis/threads/pool.h"

#include <inttypes.h>

#include "analysis/threads/survey.h"

enum {
    SEGMENT_INDEX_BITS = 16,
};

struct tally {
    uint64_t items;
    bool is_damaged;
};

/* Absent for a null, and where the library has no such field. */
static struct cp_datum follow(struct tally *tally, struct cp_datum holder, enum cp_field_id id)
{
    struct cp_datum field = cp_datum_field(holder, id), object = cp_datum_object(field);
    tally->is_damaged |= (cp_datum_bits(field) && !object.shape) ||
                         (holder.shape && cp_id_set_has(holder.shape->missing_fields, id));
    return object;
}

static struct cp_datum element(struct tally *tally, struct cp_datum array, uint32_t index)
{
    struct cp_datum item = cp_datum_element(array, index);
    tally->is_damaged |= !cp_datum_exists(item);
    return cp_datum_object(item);
}

/* The indexes wrap around. */
static uint32_t index_in(struct tally *tally, struct cp_datum holder, enum cp_field_id id)
{
    uint64_t index;
    tally->is_damaged |= !cp_datum_number(holder, id, &index);
    return (uint32_t)index;
}

static uint32_t count_segment(struct tally *tally, struct cp_datum segment)
{
    struct cp_datum ends = cp_datum_field(segment, CP_FIELD_SEGMENT_ENDS);
    if (!cp_datum_exists(ends)) {
        uint32_t both = index_in(tally, segment, CP_FIELD_SEGMENT_INDEXES);
        return (uint16_t)((both >> SEGMENT_INDEX_BITS) - both);
    }
    /* A segment that takes no more has had twice its size added to its tail. */
    uint32_t size = cp_datum_length(follow(tally, segment, CP_FIELD_SEGMENT_SLOTS));
    uint32_t count =
        index_in(tally, ends, CP_FIELD_SEGMENT_TAIL) - index_in(tally, ends, CP_FIELD_SEGMENT_HEAD);
    return size && count >= 2 * size ? count - 2 * size : count;
}

static void count_segments(struct tally *tally, struct cp_datum queue)
{
    struct cp_object_walk walk = {0};
    for (struct cp_datum segment = follow(tally, queue, CP_FIELD_FIRST_SEGMENT);
         cp_object_walk_continues(&walk, segment);
         segment = follow(tally, segment, CP_FIELD_SEGMENT_NEXT))
        tally->items += count_segment(tally, segment);
    tally->is_damaged |= walk.is_damaged;
}

/* The pool has segments of its own, or queues that do. */
static void count_shared_queues(struct tally *tally, struct cp_datum pool)
{
    static const enum cp_field_id queues[] = {CP_FIELD_POOL_NORMAL, CP_FIELD_POOL_HIGH,
                                              CP_FIELD_POOL_LOW};
    count_segments(tally, pool);
    for (size_t i = 0; i < CP_COUNT_OF(queues); i++)
        count_segments(tally, follow(tally, pool, queues[i]));
    struct cp_datum more = follow(tally, pool, CP_FIELD_POOL_ASSIGNABLE);
    for (uint32_t i = 0; i < cp_datum_length(more) && !tally->is_damaged; i++)
        count_segments(tally, element(tally, more, i));
}

static void count_local_queues(struct tally *tally, struct cp_datum queues)
{
    if (cp_is_instance(queues, CP_TYPE_SPARSE_ARRAY))
        queues = follow(tally, queues, CP_FIELD_SPARSE_ITEMS);
    for (uint32_t i = 0; i < cp_datum_length(queues) && !tally->is_damaged; i++) {
        struct cp_datum queue = element(tally, queues, i);
        if (!queue.shape)
            continue;
        /* A worker that takes the last item makes this -1 for a moment. */
        int32_t count = (int32_t)(index_in(tally, queue, CP_FIELD_LOCAL_QUEUE_TAIL) -
                                  index_in(tally, queue, CP_FIELD_LOCAL_QUEUE_HEAD));
        tally->items += count > 0 ? (uint32_t)count : 0;
    }
}

bool cp_pool_count_queued(struct cp_datum shared, struct cp_datum local_queues, uint64_t *count)
{
    struct tally tally = {0};
    count_shared_queues(&tally, shared);
    count_local_queues(&tally, local_queues);
    *count = tally.items;
    return !tally.is_damaged;
}

/* A worker that is in a work item has used both of the pool's statics. */
static struct cp_datum read_static(struct cp_survey *survey, const struct clrpeek_thread_pool *pool,
                                   struct tally *tally, enum cp_field_id id)
{
    struct cp_datum object;
    if (!cp_static_read(survey->runtime, id, NULL, &object) && pool->blocked_count)
        cp_note_missing_static(survey->runtime, id);
    tally->is_damaged |= !object.shape;
    return object;
}

static void count_queued(struct cp_survey *survey, struct clrpeek_thread_pool *pool)
{
    struct tally tally = {0};
    count_shared_queues(&tally, read_static(survey, pool, &tally, CP_FIELD_POOL_QUEUE));
    count_local_queues(&tally, read_static(survey, pool, &tally, CP_FIELD_POOL_LOCAL_QUEUES));
    pool->has_queued = !tally.is_damaged;
    pool->queued_count = pool->has_queued ? tally.items : 0;
    if (!pool->has_queued && pool->blocked_count)
        cp_note_gap(survey->runtime->notes, CP_WAITS_UNKNOWN,
                    "the thread pool's queues cannot be read");
}

/* Work waits that no idle worker will take, and three in four of the others do not compute. One
 * blocked worker proves nothing: it may have met a short lock of the pool's own. A parallel loop
 * always keeps one more copy of itself in the queue, in case a worker comes free. */
static bool is_starved(const struct clrpeek_thread_pool *pool, bool has_parallel_loop)
{
    return pool->queued_count > (uint64_t)pool->idle_count + has_parallel_loop &&
           pool->blocked_count > cp_max(pool->idle_count, 1) &&
           pool->blocked_count >= 3 * (uint64_t)pool->running_count;
}

const struct clrpeek_thread_pool *cp_survey_pool(struct cp_survey *survey)
{
    struct clrpeek_thread_pool pool = {0};
    bool has_parallel_loop = false;
    for (size_t i = 0; i < survey->count; i++) {
        const struct cp_surveyed *thread = &survey->threads[i];
        has_parallel_loop |= thread->activity.flags & CLRPEEK_ACTIVITY_IN_PARALLEL_LOOP;
        if (!(thread->activity.flags & CLRPEEK_ACTIVITY_POOL_WORKER))
            continue;
        uint32_t state = thread->activity.state;
        pool.worker_count++;
        if (!thread->is_in_work_item)
            pool.idle_count++;
        else if (thread->activity.wait || thread->is_in_own_call ||
                 state == CLRPEEK_THREAD_WAITING || state == CLRPEEK_THREAD_SLEEPING)
            pool.blocked_count++;
        else
            pool.running_count++;
    }
    if (!pool.worker_count)
        return NULL;
    count_queued(survey, &pool);
    pool.is_starved = is_starved(&pool, has_parallel_loop);
    if (pool.is_starved)
        cp_survey_add_hazard(
            survey,
            (struct clrpeek_hazard){
                CLRPEEK_HAZARD_STARVATION,
                .description = cp_arena_printf(
                    survey->runtime->arena,
                    "The thread pool is starved: %" PRIu32 " of its %" PRIu32
                    " workers are blocked, and its queues hold %" PRIu64 " work item%s.",
                    pool.blocked_count, pool.worker_count, pool.queued_count,
                    pool.queued_count == 1 ? "" : "s"),
                .fix = "Await instead of blocking in a work item, or give blocking work threads of "
                       "its own. ThreadPool.SetMinThreads buys time."});
    return cp_survey_copy(survey, &pool, sizeof(pool));
}
