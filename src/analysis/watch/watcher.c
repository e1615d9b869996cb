#include "analysis/watch/watcher.h"

#include "base/clock.h"
#include "runtime/vitals.h"
#include "target/system/resources.h"

enum {
    SECOND = CP_SECOND / CP_MICROSECOND,
    /* Each kind of sweep gets 0.03% of a CPU, but is not put off for longer than this. */
    SWEEP_COST_FACTOR = 3000,
    LONGEST_SWEEP_GAP = 30 * SECOND,
};

uint64_t cp_own_cpu_us(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec / CP_MICROSECOND;
}

static struct cp_process *process_of(const struct clrpeek_watcher *watcher)
{
    return cp_process_of(watcher->runtime->source);
}

cp_status cp_watcher_attach(struct clrpeek_watcher *watcher, const struct cp_runtime *runtime,
                            struct clrpeek_error *error)
{
    for (size_t i = 0; i < watcher->count; i++) {
        struct cp_signs *signs = &watcher->conditions[i].signs;
        cp_vector_deinit(&signs->dormancy.threads);
        cp_vector_deinit(&signs->listeners.ports);
        *signs = (struct cp_signs){0};
        cp_trigger_restart(&watcher->conditions[i].trigger);
    }
    cp_meter_close(watcher->meter);
    cp_notes_deinit(&watcher->notes);
    watcher->meter = NULL;
    watcher->suspected = NULL;
    watcher->runtime = runtime;
    return runtime ? cp_meter_open(runtime, &watcher->meter, error) : CLRPEEK_OK;
}

/* ---- Signs ---- */

/* Streams that share a connection hide one another from the kernel. */
static enum cp_sign sweep_for_requests(struct clrpeek_watcher *watcher,
                                       struct cp_watched_condition *each, uint64_t now_us)
{
    struct cp_signs *signs = &each->signs;
    signs->has_server = signs->has_server ||
                        cp_meter_has_loaded(watcher->meter, CP_SERVER_ASSEMBLY, CP_TYPE_SERVER);
    if (!signs->has_server) {
        cp_note_warning(&watcher->notes, CP_REMARK,
                        "'%s' cannot fire before the process runs Kestrel, ASP.NET Core's server",
                        each->text);
        return CP_SIGN_NONE;
    }
    signs->has_streams =
        signs->has_streams ||
        cp_meter_has_loaded(watcher->meter, CP_SERVER_ASSEMBLY, CP_TYPE_MULTIPLEXER);
    uint64_t age_ms = each->trigger.condition.amount / 1000;
    struct cp_callers callers;
    bool is_listed = cp_callers_find(process_of(watcher), &signs->listeners, age_ms, &callers);
    const char *blindness = NULL;
    if (!is_listed)
        blindness = "its sockets cannot be listed from here";
    else if (!signs->listeners.ports.count)
        blindness = "it does not listen on TCP";
    else if (signs->has_streams)
        blindness = "it serves HTTP/2 or HTTP/3";
    if (blindness)
        cp_note_warning(
            &watcher->notes, CP_REMARK,
            "'%s' may fire minutes late, and stops the process briefly now and then: %s",
            each->text, blindness);

    uint64_t since_ms = (now_us - signs->checked_us) / 1000;
    uint64_t seen_ms = signs->checked_us ? age_ms + since_ms : UINT64_MAX;
    /* The server may not have got to a request by then, so each doubling of its age is a new sign.
     */
    if (callers.unanswered_ms < seen_ms || callers.unanswered_ms / 2 < since_ms)
        return CP_SIGN_CLEAR;
    return blindness || callers.unclear_ms < seen_ms ? CP_SIGN_FAINT : CP_SIGN_NONE;
}

static void sweep_if_due(struct clrpeek_watcher *watcher, struct cp_watched_condition *each,
                         uint64_t now_us)
{
    struct cp_signs *signs = &each->signs;
    const struct cp_trigger *trigger = &each->trigger;
    bool is_deadlock = trigger->condition.kind == CP_WHEN_DEADLOCK;
    if (trigger->condition.kind < CP_WHEN_DEADLOCK || now_us < signs->next_sweep_us)
        return;
    uint64_t began_us = cp_own_cpu_us(CLOCK_THREAD_CPUTIME_ID);
    signs->latest = is_deadlock ? cp_dormancy_sweep(&signs->dormancy, process_of(watcher), now_us,
                                                    trigger->hold_us)
                                : sweep_for_requests(watcher, each, now_us);
    uint64_t cost_us = cp_own_cpu_us(CLOCK_THREAD_CPUTIME_ID) - began_us;
    /* Whoever asks for a short time gets an answer in about as much again. */
    uint64_t wanted_us = is_deadlock ? trigger->hold_us : trigger->condition.amount;
    signs->next_sweep_us =
        now_us + cp_min(cp_min(cost_us * SWEEP_COST_FACTOR, LONGEST_SWEEP_GAP), 2 * wanted_us);
}

/* A pool that only has more to compute than it has CPUs is not worth a stop. */
static bool is_false_alarm(struct clrpeek_watcher *watcher, const struct cp_trigger *trigger)
{
    return trigger->condition.kind == CP_WHEN_STARVATION &&
           cp_workers_are_running(process_of(watcher),
                                  watcher->runtime->backend->vitals->counters->worker_name);
}

/* ---- A look ---- */

static void publish_notes(struct clrpeek_watcher *watcher)
{
    watcher->look.diagnostics = watcher->notes.diagnostics.items;
    watcher->look.diagnostic_count = watcher->notes.diagnostics.count;
}

/* A number that is unknown though the reading is whole is one that this runtime does not keep. */
static void warn_if_blind(struct clrpeek_watcher *watcher, const struct cp_watched_condition *each)
{
    const struct clrpeek_stats *stats = watcher->look.stats;
    const struct cp_condition *condition = &each->trigger.condition;
    uint64_t needed = 0;
    if (condition->kind == CP_WHEN_HEAP || condition->kind == CP_WHEN_HEAP_GROWTH)
        needed = stats->heap_bytes;
    else if (condition->kind == CP_WHEN_GC)
        needed = stats->totals->pause_us;
    else if (condition->kind == CP_WHEN_STARVATION)
        needed = stats->pool_queued;
    else if (condition->kind == CP_WHEN_DESCRIPTORS)
        needed =
            condition->percent ? stats->descriptors | stats->descriptor_limit : stats->descriptors;
    if (needed != CLRPEEK_UNKNOWN)
        return;
    const char *why = stats->complete ? "this process has no such figure" : NULL;
    for (size_t i = 0; !why && i < stats->diagnostic_count; i++) {
        if (cp_code_named(stats->diagnostics[i]->code, CP_REMARK) != CP_HEAP_BUSY)
            why = stats->diagnostics[i]->text;
    }
    if (why)
        cp_note_warning(&watcher->notes, CP_REMARK, "'%s' cannot be judged: %s", each->text, why);
}

/* A capture holds the target and takes CPU time from it, so what follows is judged afresh. */
static void raise_alarm(struct clrpeek_watcher *watcher, struct cp_watched_condition *each)
{
    struct cp_trigger *trigger = &each->trigger;
    enum cp_condition_kind kind = trigger->condition.kind;
    uint64_t held_us = cp_trigger_held_us(trigger);
    if (kind >= CP_WHEN_DEADLOCK)
        held_us += kind == CP_WHEN_DEADLOCK ? trigger->hold_us : trigger->condition.amount;
    watcher->alarm = (struct clrpeek_alarm){
        .condition = each->text,
        .kind = trigger->condition.name,
        .reason = watcher->reason,
        .stats = watcher->look.stats,
        .held_us = held_us,
        .is_about_waits = cp_condition_needs_check(&trigger->condition),
        .dump_bytes = cp_resources_dump_bytes(watcher->runtime->source),
    };
    watcher->look.alarm = &watcher->alarm;
    watcher->follows_capture = true;
    cp_trigger_fire(trigger);
    for (size_t i = 0; i < watcher->count; i++)
        cp_trigger_end_run(&watcher->conditions[i].trigger);
}

/* Of several that are due, the one that has waited longest goes first. */
static struct cp_watched_condition *choose_due(struct clrpeek_watcher *watcher)
{
    struct cp_watched_condition *chosen = NULL;
    for (size_t i = 0; i < watcher->count; i++) {
        struct cp_trigger *trigger = &watcher->conditions[i].trigger;
        if (!cp_trigger_is_due(trigger))
            continue;
        if (is_false_alarm(watcher, trigger))
            cp_trigger_end_run(trigger);
        else if (!chosen || trigger->fired_us < chosen->trigger.fired_us)
            chosen = &watcher->conditions[i];
    }
    return chosen;
}

cp_status cp_watcher_look(struct clrpeek_watcher *watcher, struct clrpeek_error *error)
{
    cp_notes_deinit(&watcher->notes);
    watcher->look = (struct clrpeek_look){0};
    watcher->suspected = NULL;
    cp_status status = cp_meter_read(watcher->meter, &watcher->look.stats, error);
    if (status)
        return status;
    struct clrpeek_stats stats = *watcher->look.stats;
    if (watcher->follows_capture)
        stats.change = NULL;
    watcher->follows_capture = false;
    for (size_t i = 0; i < watcher->count; i++) {
        struct cp_watched_condition *each = &watcher->conditions[i];
        warn_if_blind(watcher, each);
        sweep_if_due(watcher, each, stats.clock_us);
        cp_trigger_observe(&each->trigger, &stats, each->signs.latest);
    }
    struct cp_watched_condition *due = choose_due(watcher);
    if (due && cp_condition_needs_check(&due->trigger.condition)) {
        watcher->suspected = due;
        watcher->look.wants_check = true;
    } else if (due) {
        cp_trigger_explain(&due->trigger, watcher->reason);
        raise_alarm(watcher, due);
    }
    publish_notes(watcher);
    return CLRPEEK_OK;
}

/* A check that failed has cleared nothing, so it is tried again after the back-off. Nor does a
 * request that was found clear the sign: it is worth another capture if it is still there. */
void cp_watcher_conclude(struct clrpeek_watcher *watcher, const struct cp_check *check)
{
    struct cp_watched_condition *each = watcher->suspected;
    if (!each)
        return;
    watcher->suspected = NULL;
    watcher->look.wants_check = false;
    struct cp_signs *signs = &each->signs;
    if (check->has_failed) {
        cp_note_warning(&watcher->notes, CP_PART_MISSING, "the check for '%s' failed: %s",
                        each->text, check->text);
    } else {
        signs->latest = CP_SIGN_NONE;
        signs->checked_us = check->is_confirmed ? 0 : watcher->look.stats->clock_us;
        cp_dormancy_clear(&signs->dormancy, process_of(watcher),
                          check->has_waiters ? check->waiters : NULL, check->waiter_count);
    }
    if (check->is_confirmed) {
        memcpy(watcher->reason, check->text, sizeof(watcher->reason));
        raise_alarm(watcher, each);
    } else {
        cp_trigger_dismiss(&each->trigger, check->cost_us);
    }
    publish_notes(watcher);
}
