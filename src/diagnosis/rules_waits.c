/* The rules for waits that last: requests, and calls that wait for a lock or a semaphore. */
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

/* A semaphore that only signals is seldom given a limit of one, and a thread that idles at one
 * seldom waits without a timeout or a token. */
static bool may_be_crossed(const struct clrpeek_stall *stall)
{
    const struct clrpeek_blocker *blocker = stall->blocker;
    const struct clrpeek_wait *wait = blocker->thread ? blocker->thread->wait : NULL;
    return blocker->kind == CLRPEEK_BLOCKER_SEMAPHORE && blocker->pool &&
           blocker->pool->limit == 1 && wait && (wait->flags & CLRPEEK_WAIT_ENDLESS) &&
           wait->kind == CLRPEEK_WAIT_SEMAPHORE;
}

void cp_judge_crossed_semaphores(struct cp_judge *judge)
{
    const struct clrpeek_requests *calls = judge->parts->requests;
    const struct clrpeek_stall *first = NULL;
    for (size_t i = 0; i < calls->stall_count; i++) {
        const struct clrpeek_stall *stall = calls->stalls[i];
        if (!may_be_crossed(stall) ||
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
            judge,
            "Possibly deadlocked: %s waits for %s and %s for %s, and each may hold what the other "
            "wants.",
            cp_judge_who(judge, first->blocker->thread), name_of(judge, first->blocker->pool),
            cp_judge_who(judge, stall->blocker->thread), name_of(judge, stall->blocker->pool));
        draft->verdict.is_uncertain = true;
        draft->verdict.advice = "A semaphore does not record its holder. Check whether these two "
                                "take the semaphores in opposite orders.";
        cp_verdict_stall(judge, draft, first);
        cp_verdict_stall(judge, draft, stall);
        return;
    }
}

/* Consumers that idle at a signal look much the same, but there nothing is past the wait, and the
 * semaphore has no limit. */
static bool judge_semaphore(struct cp_judge *judge, const struct clrpeek_stall *stall)
{
    const struct clrpeek_pool *pool = stall->blocker->pool;
    if (!pool || !(pool->user_count || (pool->limit && pool->limit < pool->waiter_count)) ||
        !cp_all_lasted(judge, stall->persistence))
        return false;
    const char *holder = pool->user_count
                             ? cp_judge_text(judge, "which is probably held by %s%s",
                                             cp_judge_count(judge, pool->user_count, "call"),
                                             cp_judge_in(judge, pool->user_frame))
                             : "and no call is seen to hold it";
    struct cp_draft *draft =
        cp_verdict(judge, "Stuck: %s%s ha%s waited %s for %s, %s.", cp_judge_callers(judge, stall),
                   cp_judge_stall_in(judge, stall), stall->count == 1 ? "s" : "ve",
                   cp_judge_age(judge, stall->longest_ms), name_of(judge, pool), holder);
    draft->verdict.advice = pool->user_count
                                ? "Look at what the holder waits for, and give that a timeout."
                                : "Look for a path that leaves without Release, such as an "
                                  "exception outside a try with a finally.";
    cp_verdict_stall(judge, draft, stall);
    cp_verdict_place(judge, draft, "The probable holder is in", pool->user_frame);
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
