#include <clrpeek/answers.h>

#include "analysis/graph/budget.h"
#include "api/options.h"
#include "api/question.h"
#include "api/stopping.h"
#include "base/clock.h"
#include "runtime/heap_later.h"
#include "runtime/live_heap.h"

enum {
    BRIEF_FLAGS = CLRPEEK_SNAPSHOT_BRIEF | CLRPEEK_SNAPSHOT_BRIEF_COUNT,
    KEEP_HELD_FLAGS = CLRPEEK_SNAPSHOT_HOLD | CLRPEEK_SNAPSHOT_PREPARE_WAITS,
    WAKE_FLAGS = BRIEF_FLAGS | CLRPEEK_SNAPSHOT_REGISTERS | CP_HOLD_FLAGS,
};

static cp_status approach(void *live, struct clrpeek_error *error)
{
    return cp_live_heap_approach(live, error);
}

static bool seize(void *live)
{
    return cp_live_heap_seize(live);
}

static cp_status stop_briefly(struct clrpeek_target *target,
                              const struct clrpeek_snapshot_options *options,
                              struct cp_live_heap **live, struct clrpeek_error *error)
{
    const struct cp_watch terms = {.progress = options->progress,
                                   .context = options->progress_context};
    enum cp_live_use use =
        options->flags & CLRPEEK_SNAPSHOT_BRIEF ? CP_LIVE_OBJECTS : CP_LIVE_COUNT;
    if (options->flags & KEEP_HELD_FLAGS)
        use = CP_LIVE_AMONG_OTHERS;
    cp_status status =
        *live ? CLRPEEK_OK : cp_live_heap_create(target->runtime, &terms, use, live, error);
    if (!status)
        status = cp_stop_at_good_moment(target, options,
                                        &(struct cp_moment){approach, seize, *live}, error);
    if (status || use == CP_LIVE_AMONG_OTHERS || !cp_live_heap_has_instant(*live))
        return status;
    struct cp_snapshot *threads = target->snapshot->threads;
    cp_snapshot_resume(threads);
    return cp_snapshot_overran(threads) ? cp_watch_fail_overrun(&threads->watch, error)
                                        : CLRPEEK_OK;
}

/* It takes over `live`, which may be NULL. */
static cp_status take(struct clrpeek_target *target, struct clrpeek_snapshot_options options,
                      struct cp_live_heap *live, struct clrpeek_snapshot **snapshot,
                      struct clrpeek_error *error)
{
    CP_WATCH_ALLOCATIONS(&target->ran_out);
    if (options.flags & BRIEF_FLAGS)
        options.flags |= CLRPEEK_SNAPSHOT_AWAIT_HEAP;
    cp_status status;
    if (options.flags & BRIEF_FLAGS && cp_live_heap_is_possible(target->runtime))
        status = stop_briefly(target, &options, &live, error);
    else if (target->source->live && !(options.flags & WAKE_FLAGS))
        status = cp_stop_sparing_sleepers(target, &options, error);
    else
        status = cp_stop_at_good_moment(target, &options, NULL, error);
    status = cp_source_conclude(target->source, status, error);
    if (status && target->source->was_lost)
        status = cp_fail(error, CLRPEEK_GONE, "process %d has exited", target->source->pid);
    if (status) {
        clrpeek_snapshot_free(target->snapshot);
        cp_live_heap_destroy(live);
        return status;
    }
    target->snapshot->options = options;
    target->snapshot->live = live;
    *snapshot = target->snapshot;
    return CLRPEEK_OK;
}

enum clrpeek_status clrpeek_snapshot_take(struct clrpeek_target *target,
                                          const struct clrpeek_snapshot_options *options,
                                          struct clrpeek_snapshot **snapshot,
                                          struct clrpeek_error *error)
{
    struct clrpeek_snapshot_options ours;
    cp_status status = cp_options_copy(
        options, &ours, sizeof(ours),
        WAKE_FLAGS | CLRPEEK_SNAPSHOT_BATCHES | CLRPEEK_SNAPSHOT_MANY_QUESTIONS, error);
    if (status)
        return status;
    if (target->snapshot)
        return cp_fail(error, CLRPEEK_INVALID, "the target already has a snapshot");

    target->source->stops = (struct cp_stops){0};
    return take(target, ours, NULL, snapshot, error);
}

enum clrpeek_status clrpeek_snapshot_retake(struct clrpeek_snapshot **snapshot,
                                            struct clrpeek_error *error)
{
    struct clrpeek_snapshot former = **snapshot;
    (*snapshot)->live = NULL;
    if (former.live)
        cp_live_heap_release(former.live);
    clrpeek_snapshot_free(*snapshot);
    *snapshot = NULL;
    return take(former.target, former.options, former.live, snapshot, error);
}

void clrpeek_snapshot_resume(struct clrpeek_snapshot *snapshot)
{
    cp_snapshot_resume(snapshot->threads);
}

void clrpeek_snapshot_forget(struct clrpeek_snapshot *snapshot)
{
    cp_answers_free_all(&snapshot->answers);
    cp_notes_deinit(&snapshot->notes);
    snapshot->notes = (struct cp_notes){0};
}

uint64_t clrpeek_memory_available(void)
{
    return cp_memory_available();
}

void clrpeek_snapshot_free(struct clrpeek_snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->threads)
        cp_snapshot_destroy(snapshot->threads);

    cp_answers_free_all(&snapshot->answers);
    struct cp_runtime *runtime = snapshot->runtime;
    runtime->backend->release(runtime);
    runtime->snapshot = NULL;
    runtime->notes = NULL;
    runtime->arena = runtime->cache_arena = NULL;
    runtime->heap = NULL;
    cp_arena_deinit(&snapshot->arena);
    cp_live_heap_destroy(snapshot->live);
    cp_images_close_all(runtime->images);

    snapshot->target->snapshot = NULL;
    cp_notes_deinit(&snapshot->captured);
    cp_notes_deinit(&snapshot->notes);
    free(snapshot);
}

const struct clrpeek_snapshot_info *clrpeek_snapshot_describe(struct clrpeek_snapshot *snapshot)
{
    const struct cp_source *source = snapshot->runtime->source;
    CP_WATCH_ALLOCATIONS(&snapshot->target->ran_out);
    bool overran = cp_snapshot_overran(snapshot->threads);
    if (overran)
        cp_snapshot_resume(snapshot->threads);
    cp_note_circumstances(snapshot, &source->notes, &snapshot->notes);
    const struct cp_heap *heap = snapshot->runtime->heap;
    snapshot->info = (struct clrpeek_snapshot_info){
        .pause_us = source->stops.total_ns / CP_MICROSECOND,
        .was_stopped = snapshot->threads->was_stopped,
        .complete = !snapshot->notes.gaps,
        .warnings = snapshot->notes.texts.items,
        .warning_count = snapshot->notes.texts.count,
        .overran = overran,
        .exited = source->was_lost,
        .diagnostics = snapshot->notes.diagnostics.items,
        .diagnostic_count = snapshot->notes.diagnostics.count,
        .longest_stop_us = source->stops.longest_ns / CP_MICROSECOND,
        .captured_at_us = snapshot->threads->taken_at_ns / CP_MICROSECOND,
        .stop_count = source->stops.count,
        .consistent =
            !overran && !snapshot->threads->is_piecemeal && (!heap || cp_heap_was_still(heap)),
        .changed_bytes = heap ? cp_heap_changed_bytes(heap) : 0,
        .is_worth_retaking = snapshot->live && !overran && !source->was_lost &&
                             cp_live_heap_is_worth_retaking(snapshot->live, &snapshot->notes),
        .heap_needs_hold = source->live && snapshot->options.flags & BRIEF_FLAGS &&
                           !(snapshot->live && cp_live_heap_has_instant(snapshot->live)),
    };
    return &snapshot->info;
}
