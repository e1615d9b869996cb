/* The thread pool's workers and queues. */
#include <inttypes.h>

#include "analysis/threads/survey.h"

enum {
    QUEUE_MAX = 200 * 1000,
    MONO_INDEX_BITS = 16,
};

struct tally {
    uint64_t items;
    bool is_damaged;
};

static struct cp_datum object_in(struct cp_datum holder, const char *names)
{
    return cp_datum_object(cp_datum_field(holder, names));
}

/* The indexes wrap around. */
static uint32_t index_in(struct tally *tally, struct cp_datum holder, const char *name)
{
    struct cp_datum field = cp_datum_field(holder, name);
    tally->is_damaged |= !cp_datum_exists(field);
    return (uint32_t)cp_datum_bits(field);
}

static uint32_t count_segment(struct tally *tally, struct cp_datum segment)
{
    struct cp_datum ends = cp_datum_field(segment, "_headAndTail");
    if (!cp_datum_exists(ends)) {
        uint32_t both = index_in(tally, segment, "indexes");
        return (uint16_t)((both >> MONO_INDEX_BITS) - both);
    }
    /* A segment that takes no more has had twice its size added to its tail. */
    uint32_t size = cp_datum_length(cp_datum_field(segment, "_slots"));
    uint32_t count = index_in(tally, ends, "Tail") - index_in(tally, ends, "Head");
    return size && count >= 2 * size ? count - 2 * size : count;
}

static void count_segments(struct tally *tally, struct cp_datum segment)
{
    struct cp_object_walk walk = {0};
    for (; cp_object_walk_continues(&walk, segment);
         segment = object_in(segment, "_nextSegment|Next"))
        tally->items += count_segment(tally, segment);
    tally->is_damaged |= walk.is_damaged;
}

static void count_shared_queues(struct tally *tally, struct cp_datum pool)
{
    static const char *const queues[] = {"workItems", "highPriorityWorkItems",
                                         "lowPriorityWorkItems"};
    count_segments(tally, object_in(pool, "queueTail"));
    for (size_t i = 0; i < CP_COUNT_OF(queues); i++)
        count_segments(tally, object_in(object_in(pool, queues[i]), "_head"));
    struct cp_datum more = object_in(pool, "_assignableWorkItemQueues");
    for (uint32_t i = 0; i < cp_min(cp_datum_length(more), QUEUE_MAX); i++)
        count_segments(tally, object_in(cp_datum_element(more, i), "_head"));
}

static void count_local_queues(struct cp_survey *survey, struct tally *tally)
{
    const char *list = CP_THREADING ".ThreadPoolWorkQueue.WorkStealingQueueList";
    struct cp_datum queues = object_in(
        cp_survey_static(survey, CP_THREADING ".ThreadPoolWorkQueue", "allThreadQueues", NULL),
        "m_array");
    if (!queues.shape)
        queues = cp_survey_static(survey, list, "_queues", NULL);
    if (!queues.shape)
        queues = cp_survey_static(survey, list, "s_queues", NULL);
    for (uint32_t i = 0; i < cp_min(cp_datum_length(queues), QUEUE_MAX); i++) {
        struct cp_datum queue = cp_datum_object(cp_datum_element(queues, i));
        if (!queue.shape)
            continue;
        /* A worker that takes the last item makes this -1 for a moment. */
        int32_t count = (int32_t)(index_in(tally, queue, "m_tailIndex") -
                                  index_in(tally, queue, "m_headIndex"));
        tally->items += count > 0 ? (uint32_t)count : 0;
    }
}

static void count_queued(struct cp_survey *survey, struct clrpeek_thread_pool *pool)
{
    struct cp_datum queue =
        cp_survey_static(survey, CP_THREADING ".ThreadPool", "s_workQueue", NULL);
    if (!queue.shape)
        queue = cp_survey_static(survey, CP_THREADING ".ThreadPoolGlobals", "workQueue", NULL);
    struct tally tally = {.is_damaged = !queue.shape};
    count_shared_queues(&tally, queue);
    count_local_queues(survey, &tally);
    pool->has_queued = !tally.is_damaged;
    pool->queued_count = pool->has_queued ? tally.items : 0;
    if (!pool->has_queued && pool->blocked_count)
        cp_note_gap(survey->runtime->notes, "the thread pool's queues cannot be read");
}

/* Work waits that no idle worker will take, and three in four of the others do not compute. One
 * blocked worker proves nothing: it may have met a short lock of the pool's own. */
static bool is_starved(const struct clrpeek_thread_pool *pool)
{
    return pool->queued_count > pool->idle_count &&
           pool->blocked_count > cp_max(pool->idle_count, 1) &&
           pool->blocked_count >= 3 * (uint64_t)pool->running_count;
}

const struct clrpeek_thread_pool *cp_survey_pool(struct cp_survey *survey)
{
    struct clrpeek_thread_pool pool = {0};
    for (size_t i = 0; i < survey->count; i++) {
        const struct cp_surveyed *thread = &survey->threads[i];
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
    pool.is_starved = is_starved(&pool);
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
