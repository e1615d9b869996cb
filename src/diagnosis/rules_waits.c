/* The rules for waits that last: requests, and calls that wait for a lock or a semaphore. */
#include "base/compare.h"
#include "diagnosis/rules.h"

enum {
    LISTED_STALLS = 4,
    VERDICTS_MAX = 3,
};

/* ---- Requests ---- */

static const char *advice_on(const struct clrpeek_blocker *blocker)
{
    switch (blocker->kind) {
    case CLRPEEK_BLOCKER_HTTP:
    case CLRPEEK_BLOCKER_SOCKET:
        return "The delay is at the other end, so look there. Give the call a timeout, so that "
               "requests do not pile up.";
    case CLRPEEK_BLOCKER_DATABASE:
        return "Ask the database what blocks these commands, such as an open transaction. "
               "--strings shows their SQL.";
    case CLRPEEK_BLOCKER_LOCK:
    case CLRPEEK_BLOCKER_SEMAPHORE:
        return "Look at what its holder is doing, and move that out from under it.";
    default:
        return "Look at what that line waits for. `clrpeek requests` lists each request.";
    }
}

static const char *old_requests(struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    bool is_running = stall->blocker->kind == CLRPEEK_BLOCKER_CPU;
    return cp_judge_text(judge, "%s ha%s %s %s%s%s%s%s", cp_judge_callers(judge, stall),
                         stall->count == 1 ? "s" : "ve", is_running ? "run for" : "waited",
                         stall->count > 1 && stall->longest_ms > judge->parts->watched_ms ? "up to "
                                                                                          : "",
                         cp_judge_age(judge, stall->longest_ms), is_running ? "" : " for ",
                         is_running ? "" : stall->blocker->words, cp_judge_stall_in(judge, stall));
}

void cp_judge_requests(struct cp_judge *judge)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    const struct clrpeek_stall *old[LISTED_STALLS];
    size_t count = 0;
    uint64_t others = 0;
    for (size_t i = 0; i < calls->stall_count; i++) {
        const struct clrpeek_stall *stall = calls->stalls[i];
        if (!stall->request || cp_stall_is_explained(judge, stall) ||
            !cp_some_lasted(judge, stall->persistence))
            continue;
        if (count < LISTED_STALLS)
            old[count++] = stall;
        else
            others += stall->count;
    }
    if (!count)
        return;
    struct cp_draft *draft =
        cp_verdict(judge, "%s%s%s.", old_requests(judge, old[0]), count > 1 ? "; " : "",
                   count > 1 ? old_requests(judge, old[1]) : "");
    draft->verdict.advice = advice_on(old[0]->blocker);
    for (size_t i = 0; i < count; i++)
        cp_verdict_stall(judge, draft, old[i]);
    if (others)
        cp_verdict_detail(judge, draft, "and %s elsewhere",
                          cp_judge_count(judge, others, "more request"));
}

/* ---- Semaphores ---- */

static const char *name_of(struct cp_judge *judge, const struct clrpeek_pool *semaphore)
{
    return semaphore->field
               ? cp_judge_text(judge, "the semaphore %s", semaphore->field)
               : cp_judge_text(judge, "the semaphore %#llx", (unsigned long long)semaphore->object);
}

/* Code that waits for a signal leaves it to other code to give one. */
static bool is_used_as_lock(const struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const char *field = stall->blocker->pool->field;
    return field && cp_method_releases(cp_code_of(judge, stall->frame), field);
}

/* A semaphore that only signals is seldom given a limit of one, and a thread that idles at one
 * seldom waits without a timeout or a token. Calls that are seen to have one explain the wait. */
static bool may_be_crossed(const struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const struct clrpeek_blocker *blocker = stall->blocker;
    const struct clrpeek_wait *wait = blocker->thread ? blocker->thread->wait : NULL;
    if (blocker->kind != CLRPEEK_BLOCKER_SEMAPHORE || !blocker->pool)
        return false;
    if (!wait)
        return cp_was_watched(judge) && !stall->request && !blocker->pool->user_count &&
               is_used_as_lock(judge, stall);
    return (wait->flags & CLRPEEK_WAIT_ENDLESS) && wait->kind == CLRPEEK_WAIT_SEMAPHORE &&
           blocker->pool->limit == 1;
}

/* Such as `thread 12 in Shop.Pay (Shop.cs:9) waits for the semaphore Shop.gate`. */
static const char *crossing_of(struct cp_judge *judge, const struct clrpeek_stall *stall,
                               const struct clrpeek_stall *other)
{
    const struct clrpeek_pool *pool = stall->blocker->pool;
    const struct clrpeek_activity *thread = stall->blocker->thread;
    /* The elements of an array have one name. */
    bool is_ambiguous =
        pool->field && cp_compare_optional(pool->field, other->blocker->pool->field) == 0;
    return cp_judge_text(
        judge, "%s%s waits for %s%s", thread ? cp_judge_who(judge, thread) : "a call",
        cp_judge_in(judge, stall->frame), name_of(judge, pool),
        is_ambiguous ? cp_judge_text(judge, " (%#llx)", (unsigned long long)pool->object) : "");
}

void cp_judge_crossed_semaphores(struct cp_judge *judge)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    const struct clrpeek_stall *first = NULL;
    for (size_t i = 0; i < calls->stall_count; i++) {
        const struct clrpeek_stall *stall = calls->stalls[i];
        if (!may_be_crossed(judge, stall) ||
            (cp_was_watched(judge) &&
             stall->persistence->steady_count < stall->persistence->watched_count))
            continue;
        first = first ?: stall;
        if (stall->blocker->pool == first->blocker->pool)
            continue;
        if (cp_was_watched(judge) &&
            !(cp_all_lasted(judge, first->persistence) && cp_all_lasted(judge, stall->persistence)))
            return;
        struct cp_draft *draft = cp_verdict(
            judge, "Possibly deadlocked: %s, %s, and each may hold what the other wants.",
            crossing_of(judge, first, stall), crossing_of(judge, stall, first));
        draft->verdict.is_uncertain = true;
        draft->verdict.advice = "A semaphore does not record its holder. Check whether these two "
                                "take the semaphores in opposite orders.";
        cp_verdict_stall(judge, draft, first);
        cp_verdict_stall(judge, draft, stall);
        return;
    }
}

static bool holder_waits_again(const struct cp_judge *judge, const struct clrpeek_pool *pool)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    for (size_t i = 0; pool->user_frame && i < calls->stall_count; i++) {
        const struct clrpeek_stall *stall = calls->stalls[i];
        if (stall->blocker->pool == pool && stall->frame &&
            cp_frames_compare(stall->frame, pool->user_frame) == 0)
            return true;
    }
    return false;
}

/* Consumers that idle at a signal look much the same, but there nothing is past the wait, the
 * semaphore has no limit, and their own code does not release it. */
static bool judge_semaphore(struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const struct clrpeek_pool *pool = stall->blocker->pool;
    if (!pool ||
        !(pool->user_count || (pool->limit && pool->limit < pool->waiter_count) ||
          is_used_as_lock(judge, stall)) ||
        !cp_all_lasted(judge, stall->persistence))
        return false;
    bool is_reentered = holder_waits_again(judge, pool);
    const char *holder = pool->user_count
                             ? cp_judge_text(judge, "which is probably held by %s%s%s",
                                             cp_judge_count(judge, pool->user_count, "call"),
                                             cp_judge_in(judge, pool->user_frame),
                                             is_reentered ? " that waits for it again" : "")
                             : "and no call is seen to hold it";
    struct cp_draft *draft =
        cp_verdict(judge, "Stuck: %s%s ha%s waited %s for %s, %s.", cp_judge_callers(judge, stall),
                   cp_judge_stall_in(judge, stall), stall->count == 1 ? "s" : "ve",
                   cp_judge_age(judge, stall->longest_ms), name_of(judge, pool), holder);
    draft->verdict.advice =
        is_reentered ? "A semaphore cannot be entered twice. Take it in only one of the methods."
        : pool->user_count
            ? "Look at what the holder waits for, and give that a timeout."
            : "Look for a path that leaves without Release, such as an exception outside a try "
              "with a finally, or for a caller that has it already.";
    cp_verdict_stall(judge, draft, stall);
    cp_verdict_place(judge, draft, "The probable holder is in", pool->user_frame);
    const struct clrpeek_requests *calls = judge->parts->requests;
    for (size_t i = 0; i < calls->stall_count; i++) {
        if (calls->stalls[i]->blocker->pool == pool)
            cp_judge_explain(judge, calls->stalls[i]);
    }
    return true;
}

/* ---- Locks ---- */

/* At one look, only an owner that itself waits without end suggests more than contention. */
static bool is_stuck_at_lock(struct cp_judge *judge, const struct clrpeek_stall *stall,
                             const struct clrpeek_activity *last)
{
    if (cp_was_watched(judge))
        return cp_all_lasted(judge, stall->persistence);
    return last != stall->blocker->thread && last->state == CLRPEEK_THREAD_WAITING && last->wait &&
           (last->wait->flags & CLRPEEK_WAIT_ENDLESS) &&
           !(last->wait->flags & CLRPEEK_WAIT_RELEASED);
}

static bool judge_lock(struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const struct clrpeek_activity *waiter = stall->blocker->thread, *last = cp_last_owner(waiter);
    if (!waiter || !waiter->wait)
        return false;
    const char *lock = waiter->wait->field ?: waiter->wait->type ?: "a lock";
    const char *callers = cp_judge_text(judge, "%s%s", cp_judge_callers(judge, stall),
                                        cp_judge_stall_in(judge, stall));
    if (!is_stuck_at_lock(judge, stall, last)) {
        judge->kind = "contention";
        if (stall->count > 1)
            cp_verdict_stall(
                judge, cp_verdict_note(judge, "%s were waiting for the lock %s.", callers, lock),
                stall);
        judge->kind = "stuck";
        return false;
    }
    const char *behind =
        last == waiter
            ? ""
            : cp_judge_text(judge, ", behind %s, which is %s%s", cp_judge_who(judge, last),
                            cp_state_words(last), cp_judge_in(judge, last->frame));
    const char *waited = cp_was_watched(judge)
                             ? cp_judge_text(judge, "ha%s waited %s",
                                             stall->count == 1 ? "s" : "ve", cp_judge_age(judge, 0))
                         : stall->count == 1 ? "waits"
                                             : "wait";
    struct cp_draft *draft =
        cp_verdict(judge, "Stuck: %s %s for the lock %s%s.", callers, waited, lock, behind);
    draft->verdict.is_uncertain = !cp_was_watched(judge);
    draft->verdict.advice = advice_on(stall->blocker);
    cp_verdict_stall(judge, draft, stall);
    return true;
}

void cp_judge_locks(struct cp_judge *judge)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    for (size_t i = 0, stated = 0; i < calls->stall_count && stated < VERDICTS_MAX; i++) {
        const struct clrpeek_stall *stall = calls->stalls[i];
        if (cp_stall_is_explained(judge, stall))
            continue;
        if (stall->blocker->kind == CLRPEEK_BLOCKER_SEMAPHORE)
            stated += judge_semaphore(judge, stall);
        else if (stall->blocker->kind == CLRPEEK_BLOCKER_LOCK)
            stated += judge_lock(judge, stall);
    }
}

/* ---- SpinLocks whose holders are unknown ---- */

static bool spins_for_lock(const struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    const struct clrpeek_trend *trend = cp_trend_of(judge, thread);
    return trend && (trend->steady_flags & CLRPEEK_ACTIVITY_IN_SPIN_WAIT) &&
           cp_is_users_frame(thread->frame) && !cp_thread_is_explained(judge, thread) &&
           (thread->flags & CLRPEEK_ACTIVITY_AT_SPIN_LOCK) && !cp_may_be_many_calls(judge, trend);
}

/* A waiter naps and wakes, so only others tell that the lock changes hands. */
static bool is_passed(const struct cp_judge *judge, const struct clrpeek_frame *waiting)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    for (size_t i = 0; waiting->method && i < threads->thread_count; i++) {
        const struct clrpeek_activity *each = threads->threads[i];
        const struct clrpeek_trend *trend = cp_trend_of(judge, each);
        if (trend && !trend->persistence->steady_count && !spins_for_lock(judge, each) &&
            cp_find_frame(each->thread, waiting->method))
            return true;
    }
    return false;
}

void cp_judge_spin_locks(struct cp_judge *judge)
{
    const struct clrpeek_threads *threads = judge->parts->threads;
    const struct clrpeek_activity *waiters[LISTED_STALLS];
    size_t count = 0;
    for (size_t i = 0; i < threads->thread_count; i++) {
        if (spins_for_lock(judge, threads->threads[i]) && count++ < LISTED_STALLS)
            waiters[count - 1] = threads->threads[i];
    }
    if (!count || is_passed(judge, waiters[0]->frame) || !cp_watch_is_over(judge))
        return;
    struct cp_draft *draft =
        cp_verdict(judge, "Stuck: %s%s%s ha%s waited %s for a SpinLock whose holder is unknown.",
                   cp_judge_who(judge, waiters[0]), cp_judge_in(judge, waiters[0]->frame),
                   count > 1 ? cp_judge_text(judge, " and %zu more", count - 1) : "",
                   count > 1 ? "ve" : "s", cp_judge_age(judge, 0));
    draft->verdict.is_uncertain = true;
    draft->verdict.advice = "Look for a path that leaves without Exit, and for threads that take "
                            "two such locks in opposite orders.";
    for (size_t i = 0; i < cp_min(count, LISTED_STALLS); i++) {
        cp_verdict_detail(judge, draft, "%s waits for a SpinLock", cp_judge_who(judge, waiters[i]));
        cp_verdict_place(judge, draft, "    in", waiters[i]->frame);
        cp_verdict_evidence(judge, draft, cp_evidence_of_thread(waiters[i]));
        cp_judge_explain(judge, waiters[i]);
    }
}
