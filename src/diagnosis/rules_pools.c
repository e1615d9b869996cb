/* The rules for a pool that has run out: of connections, or of the thread pool's workers. */
#include <string.h>

#include "diagnosis/rules.h"

enum {
    LISTED_STALLS = 4
};

/* ---- Connections ---- */

static const char *holders_of(struct cp_judge *judge, const struct clrpeek_pool *pool)
{
    const char *forgotten = cp_judge_text(judge, "%s", cp_count_text(pool->forgotten_count).text);
    if (pool->forgotten_count > pool->user_count && pool->forgotten_holder)
        return cp_judge_text(judge, "%s are taken by %s that %s keeps", forgotten,
                             strcmp(pool->protocol, "HTTP") == 0 ? "unread responses"
                                                                 : "open connections",
                             pool->forgotten_holder);
    if (pool->forgotten_count > pool->user_count)
        return cp_judge_text(judge, "%s are taken by code that is not using them", forgotten);
    return cp_judge_text(judge, "%s are taken by calls that wait for its answer",
                         cp_count_text(pool->user_count).text);
}

static void state_pool(struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    const struct clrpeek_pool *pool = stall->blocker->pool;
    struct cp_draft *draft =
        cp_verdict(judge, "A pool has run out: %s%s wait%s for %s; its limit is %s, and %s.",
                   cp_judge_callers(judge, stall), cp_judge_in(judge, stall->frame),
                   stall->count == 1 ? "s" : "", stall->blocker->words,
                   cp_count_text(pool->limit).text, holders_of(judge, pool));
    draft->verdict.is_uncertain = !stall->persistence->lasting_count && !cp_was_watched(judge);
    draft->verdict.advice =
        pool->forgotten_count > pool->user_count
            ? "Dispose each response, reader and connection as soon as it has been used, and hold "
              "none across other waits. A higher limit only puts this off."
            : "The calls that have the connections are slow, so look at their peer before raising "
              "the limit.";
    for (size_t i = 0, listed = 0; i < calls->stall_count; i++) {
        const struct clrpeek_stall *each = calls->stalls[i];
        if (each->blocker->pool == pool && listed++ < LISTED_STALLS)
            cp_verdict_stall(judge, draft, each);
        else if (each->blocker->pool == pool)
            cp_judge_explain(judge, each);
    }
}

/* One look is enough only where every member is known to lie unused in the user's own field. */
static bool is_exhausted(struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const struct clrpeek_pool *pool = stall->blocker->pool;
    bool is_forgotten = pool->forgotten_holder && pool->forgotten_count == pool->limit;
    if (is_forgotten && (!cp_was_watched(judge) || stall->persistence->steady_count))
        return true;
    return cp_some_lasted(judge, stall->persistence);
}

static bool has_slow_users(const struct clrpeek_pool *pool)
{
    return pool->user_count > pool->forgotten_count && pool->longest_use_ms >= CP_LONG_WAIT_MS;
}

static void judge_pools(struct cp_judge *judge, bool are_users_slow)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    for (size_t i = 0; i < calls->stall_count; i++) {
        const struct clrpeek_stall *stall = calls->stalls[i];
        const struct clrpeek_pool *pool = stall->blocker->pool;
        if (stall->blocker->kind != CLRPEEK_BLOCKER_CONNECTION_POOL ||
            has_slow_users(pool) != are_users_slow || cp_stall_is_explained(judge, stall))
            continue;
        if (is_exhausted(judge, stall)) {
            state_pool(judge, stall);
            continue;
        }
        struct cp_draft *note =
            cp_verdict_note(judge, "A pool was full: all %s of its %s connections were taken.",
                            cp_count_text(pool->limit).text, pool->protocol);
        cp_verdict_evidence(
            judge, note,
            (struct clrpeek_evidence){
                .count = stall->count, .frame = stall->frame, .stall = stall, .pool = pool});
    }
}

void cp_judge_pools(struct cp_judge *judge)
{
    judge_pools(judge, false);
}

/* There the peer is the cause, which other rules have named first. */
void cp_judge_pools_of_slow_calls(struct cp_judge *judge)
{
    judge_pools(judge, true);
}

/* ---- Workers ---- */

static bool is_blocked_worker(const struct clrpeek_activity *thread)
{
    return (thread->flags & CLRPEEK_ACTIVITY_POOL_WORKER) && thread->state != CLRPEEK_THREAD_IDLE &&
           thread->state != CLRPEEK_THREAD_RUNNING && thread->state != CLRPEEK_THREAD_SUSPENDED;
}

/* Workers that only take turns at a lock are all elsewhere a moment later. */
static bool stays_starved(const struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    size_t in_place = 0;
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_trend *trend = cp_trend_of(judge, threads->threads[i]);
        in_place += is_blocked_worker(threads->threads[i]) && (!trend || trend->is_in_place);
    }
    return 2 * in_place >= threads->pool->blocked_count;
}

/* One of the most workers that are blocked at one place. */
static const struct clrpeek_activity *find_commonest(const struct clrpeek_threads *threads,
                                                     size_t *most)
{
    const struct clrpeek_activity *best = NULL;
    for (size_t i = 0; i < threads->group_count; i++) {
        const struct clrpeek_activity_group *group = threads->groups[i];
        const struct clrpeek_activity *one = NULL;
        size_t count = 0;
        for (size_t j = 0; j < group->thread_count; j++) {
            one = is_blocked_worker(group->threads[j]) ? group->threads[j] : one;
            count += is_blocked_worker(group->threads[j]);
        }
        if (count > *most) {
            *most = count;
            best = one;
        }
    }
    return best;
}

/* What lies beyond a task, such as an HTTP call, is known only of stalls. Workers that have no
 * frame of the user's are taken for those of the largest stall of requests. */
static const struct clrpeek_stall *stall_at(const struct cp_judge *judge,
                                            const struct clrpeek_frame *frame)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    for (size_t i = 0; calls && frame && i < calls->stall_count; i++) {
        const struct clrpeek_stall *stall = calls->stalls[i];
        const struct clrpeek_activity *thread = stall->blocker->thread;
        if (!thread || !thread->frame)
            continue;
        if (cp_is_users_frame(frame)
                ? cp_frames_compare(thread->frame, frame) == 0
                : stall->request && is_blocked_worker(thread) && !cp_is_users_frame(thread->frame))
            return stall;
    }
    return NULL;
}

static void explain_starved(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    const struct clrpeek_requests *calls = judge->parts->requests;
    for (size_t i = 0; i < threads->thread_count; i++) {
        if (is_blocked_worker(threads->threads[i]))
            cp_judge_explain(judge, threads->threads[i]);
    }
    for (size_t i = 0; calls && i < calls->stall_count; i++) {
        if (calls->stalls[i]->blocker->kind == CLRPEEK_BLOCKER_THREAD_POOL)
            cp_judge_explain(judge, calls->stalls[i]);
    }
}

static bool awaits_task(const struct clrpeek_activity *thread)
{
    return thread && thread->wait && thread->wait->kind == CLRPEEK_WAIT_TASK;
}

/* Groups part the workers that wait at one line for an event each. */
static size_t count_workers_at(const struct clrpeek_threads *threads,
                               const struct clrpeek_frame *frame)
{
    size_t count = 0;
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_activity *each = threads->threads[i];
        count += is_blocked_worker(each) && each->frame && !cp_frames_compare(each->frame, frame);
    }
    return count;
}

static void add_blockers(struct cp_judge *judge, struct cp_draft *draft,
                         const struct clrpeek_activity *worker, size_t count)
{
    const struct clrpeek_stall *stall = stall_at(judge, worker->frame);
    const struct clrpeek_activity *last = cp_last_owner(worker);
    const struct clrpeek_stall *beyond = last == worker ? NULL : stall_at(judge, last->frame);
    if (stall) {
        cp_verdict_stall(judge, draft, stall);
    } else {
        cp_verdict_detail(judge, draft, "%s %s", cp_judge_who(judge, worker),
                          cp_judge_doing(judge, worker));
        cp_verdict_place(judge, draft, "    in", worker->frame);
        struct clrpeek_evidence evidence = cp_evidence_of_thread(worker);
        evidence.count = count;
        cp_verdict_evidence(judge, draft, evidence);
        cp_verdict_owners(judge, draft, worker);
    }
    if (beyond && awaits_task(last))
        cp_verdict_detail(judge, draft, "That task waits for %s", beyond->blocker->words);
    if (awaits_task(last))
        cp_verdict_detail(judge, draft,
                          "Whatever an async method awaits, it needs a free worker to go on");
}

static void state_starvation(struct cp_judge *judge, const struct clrpeek_hazard *hazard)
{
    const struct clrpeek_thread_pool *pool = judge->parts->threads->pool;
    size_t count = 0;
    const struct clrpeek_activity *worker = find_commonest(judge->parts->threads, &count);
    const struct clrpeek_activity *last = worker ? cp_last_owner(worker) : NULL;
    const struct clrpeek_stall *stall = worker ? stall_at(judge, worker->frame) : NULL;
    if (worker && cp_is_users_frame(worker->frame))
        count = count_workers_at(judge->parts->threads, worker->frame);
    else if (stall)
        count = cp_count_at_endpoint(judge, stall);
    const char *where =
        cp_judge_text(judge, ", %zu of them%s", count,
                      stall && stall->request ? cp_judge_stall_in(judge, stall)
                                              : cp_judge_in(judge, worker ? worker->frame : NULL));
    const char *behind = last != worker
                             ? cp_judge_text(judge, " behind %s%s%s", cp_judge_who(judge, last),
                                             cp_judge_in(judge, last->frame),
                                             awaits_task(last) ? ", which blocks on a task" : "")
                             : "";
    struct cp_draft *draft = cp_verdict(
        judge, "The thread pool is starved: %u of its %s are blocked%s%s, and %s %s queued.",
        pool->blocked_count, cp_judge_count(judge, pool->worker_count, "worker"),
        worker && worker->frame ? where : "", behind,
        cp_judge_count(judge, pool->queued_count, "work item"),
        pool->queued_count == 1 ? "is" : "are");
    draft->verdict.advice = hazard->fix;
    cp_verdict_evidence(judge, draft,
                        (struct clrpeek_evidence){.count = pool->blocked_count, .hazard = hazard});
    if (worker)
        add_blockers(judge, draft, worker, count);
    explain_starved(judge);
}

/* The pool soon adds a worker for a short queue, and the rule for locks says more. */
static bool is_only_a_lock(const struct clrpeek_threads *threads)
{
    size_t count = 0;
    const struct clrpeek_activity *worker = find_commonest(threads, &count);
    return worker && worker->state == CLRPEEK_THREAD_BLOCKED &&
           threads->pool->queued_count <= threads->pool->blocked_count;
}

void cp_judge_starvation(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; threads->pool && i < threads->hazard_count; i++) {
        if (threads->hazards[i]->kind != CLRPEEK_HAZARD_STARVATION)
            continue;
        if (stays_starved(judge) && !(cp_was_watched(judge) && is_only_a_lock(threads)))
            state_starvation(judge, threads->hazards[i]);
        else
            cp_verdict_note(judge, "The thread pool was short of workers for a moment: %s.",
                            cp_judge_words(judge, cp_pool_words(threads->pool)));
    }
}
