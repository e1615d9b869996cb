/* A report puts the other questions, watches a live target for a while, and has the rules of
 * src/diagnosis judge the parts that there are. */
#include "analysis/frames.h"
#include "api/options.h"
#include "api/parts.h"
#include "api/question.h"
#include "base/clock.h"
#include "diagnosis/diagnosis.h"
#include "runtime/images.h"
#include "runtime/live_heap.h"

enum {
    DEFAULT_WAIT_MS = 1000,
    WAIT_MS_MAX = 3600 * 1000,
    LONG_WATCH_WAITS = CP_LONG_WAIT_MS / DEFAULT_WAIT_MS,
};

/* An answer that will be asked for again is not worth its graph, or the wait. */
static bool is_futile(const struct clrpeek_snapshot *snapshot)
{
    return snapshot->live &&
           cp_live_heap_is_worth_retaking(snapshot->live, snapshot->runtime->notes);
}

static void ask_of_retained(struct cp_parts *parts, const struct clrpeek_report_options *options)
{
    if (!is_futile(parts->snapshot)) {
        cp_parts_ask_of_graph(parts, options->memory_limit,
                              options->flags & CLRPEEK_REPORT_TREE ? CLRPEEK_RETAINED_TREE : 0);
        return;
    }
    cp_status status = cp_fail(&parts->error, CLRPEEK_CHANGED,
                               "the heap changed while it was read, and is worth reading again");
    cp_parts_settle(parts, "retained sizes", CP_FACT_RETAINED, status, NULL);
}

static void ask_of_heap(struct cp_parts *parts, const struct clrpeek_report_options *options)
{
    struct clrpeek_snapshot *snapshot = parts->snapshot;
    struct clrpeek_report *report = &parts->report;
    struct clrpeek_error *error = &parts->error;
    cp_status status = clrpeek_heap_census(snapshot, NULL, &report->census, error);
    cp_parts_settle(parts, "heap", CP_FACT_CENSUS, status, report->census);
    cp_parts_prepare_memory(parts);
    cp_parts_ask_of_calls(parts);
    status = clrpeek_exceptions_find(snapshot, NULL, &report->exceptions, error);
    cp_parts_settle(parts, "exceptions", 0, status, report->exceptions);
    if (!report->census)
        return;
    cp_parts_ask_of_vitals(parts);
    if (options->flags & CLRPEEK_REPORT_STRINGS) {
        status = clrpeek_heap_duplicates(snapshot, NULL, &report->duplicates, error);
        cp_parts_settle(parts, "duplicate strings", 0, status, report->duplicates);
    }
    if (!(options->flags & CLRPEEK_REPORT_NO_RETAINED))
        ask_of_retained(parts, options);
    clrpeek_snapshot_resume(snapshot);
    cp_parts_ask_of_memory(parts);
}

/* False if memory runs out. */
static bool ask_for_stacks(struct cp_parts *parts, const struct clrpeek_crash *crash,
                           struct cp_arena *arena)
{
    const struct clrpeek_stacks *stacks = NULL;
    if (parts->report.threads) {
        stacks = parts->report.threads->stacks;
    } else {
        cp_status status = clrpeek_stacks_walk(parts->snapshot, NULL, &stacks, &parts->error);
        cp_parts_settle(parts, "stacks", 0, status, stacks);
    }
    if (!stacks)
        return true;
    struct clrpeek_stacks *grouped = cp_arena_copy(arena, stacks, sizeof(*stacks));
    parts->report.stacks = grouped;
    return grouped && cp_stacks_group(grouped, crash, arena);
}

/* The time for which we held the target is no time in which it failed to move. */
static bool look(struct cp_parts *parts, uint64_t at_ms, bool is_last)
{
    struct cp_vigil *vigil = &parts->vigil;
    uint64_t held_ms = vigil->runtime->source->stops.total_ns / CP_MILLISECOND;
    cp_status status = cp_vigil_look(vigil, held_ms + at_ms, is_last, &parts->error);
    if (!status && parts->system &&
        !cp_system_set_threads(parts->system, &vigil->settled, &vigil->last, vigil->runtime->arena))
        status = cp_fail_no_memory(&parts->error);
    if (status) {
        cp_parts_settle(parts, "a later look", CP_FACT_CALLS, status, NULL);
        return false;
    }
    cp_parts_ask_of_growth(parts);
    parts->report.trends = parts->report.threads ? vigil->trends : NULL;
    parts->report.collecting = vigil->collecting;
    parts->report.watched_ms = vigil->watched_ms;
    return true;
}

static struct cp_method_code code_of(void *runtime, const struct clrpeek_frame *frame)
{
    const struct cp_assembly *assembly = cp_frame_assembly(runtime, frame);
    return assembly ? (struct cp_method_code){cp_assembly_il(assembly, frame->token),
                                              cp_assembly_metadata(assembly)}
                    : (struct cp_method_code){0};
}

static bool judge(struct cp_parts *parts, struct cp_facts *facts)
{
    facts->partial = parts->partial;
    facts->queued_percent = cp_queued_percent(&parts->vigil.first, &parts->vigil.last);
    return cp_report_judge(&parts->report, facts, parts->snapshot->runtime->arena);
}

/* Only what has not moved by the second look is worth a longer watch. False if memory runs out. */
static bool watch_and_judge(struct cp_parts *parts, uint64_t wait_ms, struct cp_facts *facts)
{
    if (wait_ms)
        cp_parts_prepare_growth(parts);
    bool may_go_on = wait_ms && look(parts, wait_ms, false);
    if (!judge(parts, facts))
        return false;
    if (!may_go_on || !facts->wants_time)
        return true;
    facts->is_watch_over = look(parts, wait_ms * LONG_WATCH_WAITS, true);
    return judge(parts, facts);
}

static cp_status make_report(struct cp_parts *parts, const struct clrpeek_report_options *options,
                             struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot = parts->snapshot;
    struct cp_facts facts = {.crash = snapshot->target->info.crash,
                             .quotes_strings = options->flags & CLRPEEK_REPORT_STRINGS,
                             .code_of = code_of,
                             .context = snapshot->runtime};
    bool watches = snapshot->target->info.is_live && !(options->flags & CLRPEEK_REPORT_ONE_LOOK);
    parts->reads_strings = facts.quotes_strings;
    if (watches)
        cp_vigil_arm(&parts->vigil);
    cp_parts_ask_of_threads(parts);
    if (watches)
        cp_vigil_begin(&parts->vigil, parts->report.threads);
    cp_parts_ask_of_system(parts);
    if (watches && facts.quotes_strings)
        cp_vigil_read_patterns(&parts->vigil);
    ask_of_heap(parts, options);
    clrpeek_snapshot_resume(snapshot);
    if (facts.crash)
        cp_parts_ask_of_crash(parts, facts.crash);
    if (!ask_for_stacks(parts, facts.crash, snapshot->runtime->arena))
        return cp_fail_no_memory(error);
    if (!parts->report.stacks && !parts->report.census) {
        if (error)
            *error = parts->error;
        return parts->error.status;
    }
    cp_parts_note_losses(parts, "the report");
    watches &= !is_futile(snapshot);
    if (!watch_and_judge(parts, watches ? options->wait_ms ?: DEFAULT_WAIT_MS : 0, &facts))
        return cp_fail_no_memory(error);
    cp_parts_note_losses(parts, "the report");
    return CLRPEEK_OK;
}

enum clrpeek_status clrpeek_report_make(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_report_options *options,
                                        const struct clrpeek_report **report,
                                        struct clrpeek_error *error)
{
    const uint64_t known = CLRPEEK_REPORT_STRINGS | CLRPEEK_REPORT_NO_RETAINED |
                           CLRPEEK_REPORT_TREE | CLRPEEK_REPORT_ONE_LOOK;
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    struct clrpeek_report_options ours;
    CP_CLEANUP(cp_parts_deinit)
    struct cp_parts parts = {snapshot, .vigil.runtime = snapshot->runtime};
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), known, error);
    if (!status && ours.wait_ms > WAIT_MS_MAX)
        status = cp_fail(error, CLRPEEK_INVALID, "the wait between looks may be an hour at most");
    if (!status)
        status = make_report(&parts, &ours, error);
    return cp_question_answer(&question, status, &parts.report, report, error);
}

enum clrpeek_status clrpeek_timers_find(struct clrpeek_snapshot *snapshot,
                                        const struct clrpeek_timers_options *options,
                                        const struct clrpeek_tallies **timers,
                                        struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    const struct clrpeek_tallies *found = NULL;
    struct clrpeek_timers_options ours;
    struct cp_heap *heap;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error)
                           ?: cp_snapshot_require_heap(snapshot->threads, error);
    if (!status)
        status =
            cp_heap_get(snapshot->runtime, &heap, error) ?: cp_timers_count(heap, &found, error);
    return cp_question_answer(&question, status, found, timers, error);
}
