/* Confirming what a watcher suspects, by the questions of `threads` and `requests`.
 *
 * Every thread of a deadlock is asleep, and sleepers can be read without a stop. So that is tried
 * first, and the process is stopped only if one of them may be waiting for another. */
#include <clrpeek/requests.h>
#include <stdio.h>

#include "analysis/watch/watcher.h"
#include "api/stopping.h"
#include "print/print.h"

_Static_assert(sizeof(struct cp_check) <= sizeof(struct clrpeek_check), "the record has no room");

struct checking {
    const struct clrpeek_watcher *watcher;
    struct clrpeek_snapshot *snapshot;
    struct clrpeek_error error;
    struct cp_check check;
};

CP_PRINTF(2, 3) static void confirm(struct checking *checking, const char *format, ...)
{
    checking->check.is_confirmed = true;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(checking->check.text, sizeof(checking->check.text), format, arguments);
    va_end(arguments);
}

static cp_status take(struct checking *checking, uint64_t flags)
{
    const struct clrpeek_snapshot_options options = {
        sizeof(options), flags, .max_pause_us = checking->watcher->max_pause_us};
    return clrpeek_snapshot_take(checking->watcher->target, &options, &checking->snapshot,
                                 &checking->error);
}

static cp_status explain(struct checking *checking, const struct clrpeek_threads **threads)
{
    const struct clrpeek_threads_options options = {sizeof(options), CLRPEEK_THREADS_RESUME};
    cp_status status =
        take(checking, CLRPEEK_SNAPSHOT_PREPARE_WAITS)
            ?: clrpeek_threads_explain(checking->snapshot, &options, threads, &checking->error);
    if (!status && cp_snapshot_overran(checking->snapshot->threads))
        return cp_fail(&checking->error, CLRPEEK_LIMIT, "the pause reached its limit");
    return status;
}

/* ---- Starvation ---- */

static const struct clrpeek_hazard *find_hazard(const struct clrpeek_threads *threads,
                                                bool is_starvation)
{
    for (size_t i = 0; i < threads->hazard_count; i++) {
        const struct clrpeek_hazard *hazard = threads->hazards[i];
        if (is_starvation ? hazard->kind == CLRPEEK_HAZARD_STARVATION : hazard->is_hang)
            return hazard;
    }
    return NULL;
}

static cp_status check_starvation(struct checking *checking)
{
    const struct clrpeek_threads *threads;
    cp_status status = explain(checking, &threads);
    const struct clrpeek_hazard *hazard = status ? NULL : find_hazard(threads, true);
    if (hazard)
        confirm(checking, "%s", hazard->description);
    return status;
}

/* ---- Deadlocks ---- */

/* Anybody may end a wait for a signal. */
static bool may_wait_for_thread(const struct clrpeek_activity *activity)
{
    const struct clrpeek_wait *wait = activity->wait;
    return activity->state == CLRPEEK_THREAD_BLOCKED ||
           (wait && (wait->owner_count || wait->kind < CLRPEEK_WAIT_PULSE));
}

static void list_waiters(const struct clrpeek_threads *threads, struct cp_check *check)
{
    check->has_waiters = true;
    check->waiter_count = 0;
    for (size_t i = 0; check->has_waiters && i < threads->thread_count; i++) {
        if (!may_wait_for_thread(threads->threads[i]))
            continue;
        check->has_waiters = check->waiter_count < CP_WAITERS_MAX;
        if (check->has_waiters)
            check->waiters[check->waiter_count++] = threads->threads[i]->thread->tid;
    }
}

/* A sleeper's registers are unknown, and with them perhaps the object that it waits for. */
static bool is_doubtful(const struct clrpeek_activity *activity)
{
    return activity->thread->problem || activity->state == CLRPEEK_THREAD_UNKNOWN ||
           activity->state == CLRPEEK_THREAD_BLOCKED ||
           (may_wait_for_thread(activity) && !activity->wait->object);
}

/* A thread that has moved on since the sweep says nothing, however badly it was read. One that has
 * not may have been awake for a signal just then, and so not be read at all. */
static bool leaves_doubt(const struct clrpeek_watcher *watcher,
                         const struct clrpeek_threads *threads)
{
    if (threads->deadlock_count || threads->possible_deadlock_count || find_hazard(threads, false))
        return true;
    CP_CLEANUP(cp_map_deinit) struct cp_map understood = {0};
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_activity *activity = threads->threads[i];
        if (!is_doubtful(activity) &&
            !cp_map_put(&understood, (uint32_t)activity->thread->tid, &understood))
            return true;
    }
    CP_FOR_EACH(thread, &watcher->suspected->signs.dormancy.threads) {
        if (!cp_map_get(&understood, (uint32_t)thread->tid) &&
            cp_dormant_is_in_place(thread, cp_process_of(watcher->target->source)))
            return true;
    }
    return false;
}

static bool is_clear_without_stop(struct checking *checking)
{
    struct clrpeek_target *target = checking->watcher->target;
    const struct clrpeek_snapshot_options options = {
        sizeof(options), .max_pause_us = checking->watcher->max_pause_us};
    const struct clrpeek_threads *threads;
    CP_WATCH_ALLOCATIONS(&target->ran_out);
    target->source->stops = (struct cp_stops){0};
    bool is_clear = !cp_take_rehearsal(target, &options, NULL) &&
                    !clrpeek_threads_explain(target->snapshot, NULL, &threads, NULL) &&
                    !leaves_doubt(checking->watcher, threads);
    if (is_clear)
        list_waiters(threads, &checking->check);
    clrpeek_snapshot_free(target->snapshot);
    checking->check.pause_us += target->source->stops.total_ns / 1000;
    return is_clear;
}

static cp_status check_deadlock(struct checking *checking)
{
    if (is_clear_without_stop(checking))
        return CLRPEEK_OK;
    const struct clrpeek_threads *threads;
    cp_status status = explain(checking, &threads);
    if (status)
        return status;
    list_waiters(threads, &checking->check);
    bool is_certain = threads->deadlock_count;
    const struct clrpeek_hazard *hazard = find_hazard(threads, false);
    if (!is_certain && hazard) {
        confirm(checking, "%s", hazard->description);
    } else if (is_certain || threads->possible_deadlock_count) {
        const struct clrpeek_deadlock *cycle =
            is_certain ? threads->deadlocks[0] : threads->possible_deadlocks[0];
        const struct clrpeek_activity *first = cycle->threads[0];
        const char *method = first->frame ? first->frame->method : NULL;
        confirm(checking, "%zu thread%s %s deadlocked, such as thread %d%s%s.", cycle->thread_count,
                cp_plural(cycle->thread_count),
                !is_certain                ? "may be"
                : cycle->thread_count == 1 ? "is"
                                           : "are",
                first->thread->tid, method ? " in " : "", method ?: "");
    }
    return CLRPEEK_OK;
}

/* ---- Requests ---- */

static cp_status find_requests(struct checking *checking, const struct clrpeek_requests **requests)
{
    cp_status status = take(checking, CLRPEEK_SNAPSHOT_BRIEF | CLRPEEK_SNAPSHOT_PREPARE_WAITS);
    while (!status) {
        status = clrpeek_requests_find(checking->snapshot, NULL, requests, &checking->error);
        if (!clrpeek_snapshot_describe(checking->snapshot)->is_worth_retaking)
            break;
        status = clrpeek_snapshot_retake(&checking->snapshot, &checking->error);
    }
    return status;
}

/* A stream or a WebSocket has responded, and may go on for as long as it likes. */
static cp_status check_requests(struct checking *checking, uint64_t age_us)
{
    const struct clrpeek_requests *requests;
    cp_status status = find_requests(checking, &requests);
    const struct clrpeek_request *oldest = NULL;
    size_t count = 0;
    for (size_t i = 0; !status && i < requests->request_count; i++) {
        const struct clrpeek_request *request = requests->requests[i];
        if (request->has_age && !request->has_responded && request->age_ms >= age_us / 1000) {
            oldest = oldest ?: request;
            count++;
        }
    }
    const char *blocker = oldest && oldest->blocker ? oldest->blocker->words : NULL;
    if (oldest)
        confirm(checking,
                "%zu request%s had no response for %s or more. The oldest is %s old%s%s%s%s.",
                count, count == 1 ? " has" : "s have", cp_duration_text(age_us / 1000).text,
                cp_duration_text(oldest->age_ms).text, oldest->endpoint ? ", went to " : "",
                oldest->endpoint ?: "", blocker ? ", and waits for " : "", blocker ?: "");
    return status;
}

static cp_status check_condition(struct checking *checking, const struct cp_condition *condition)
{
    if (checking->watcher->target->snapshot)
        return cp_fail(&checking->error, CLRPEEK_INVALID, "the target already has a snapshot");
    if (condition->kind == CP_WHEN_STARVATION)
        return check_starvation(checking);
    return condition->kind == CP_WHEN_DEADLOCK ? check_deadlock(checking)
                                               : check_requests(checking, condition->amount);
}

void clrpeek_watcher_check(const struct clrpeek_watcher *watcher, struct clrpeek_check *record)
{
    struct checking checking = {.watcher = watcher};
    struct cp_check *check = &checking.check;
    uint64_t began_us = cp_own_cpu_us(CLOCK_PROCESS_CPUTIME_ID);
    if (watcher->suspected && check_condition(&checking, &watcher->suspected->trigger.condition)) {
        check->has_failed = true;
        snprintf(check->text, sizeof(check->text), "%.*s", (int)sizeof(check->text) - 1,
                 checking.error.message);
    }
    if (checking.snapshot) {
        clrpeek_snapshot_resume(checking.snapshot);
        check->pause_us += clrpeek_snapshot_describe(checking.snapshot)->pause_us;
        clrpeek_snapshot_free(checking.snapshot);
    }
    check->cost_us = cp_own_cpu_us(CLOCK_PROCESS_CPUTIME_ID) - began_us;
    *record = (struct clrpeek_check){0};
    memcpy(record, check, sizeof(*check));
}
