#include "api/handles.h"
#include "api/options.h"

enum {
    NANOSECONDS_PER_MICROSECOND = 1000
};

static cp_status capture(struct clrpeek_snapshot *snapshot, bool hold, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = snapshot->runtime;
    cp_status status = cp_source_refresh(runtime->source, error);
    if (!status)
        status = cp_snapshot_take(runtime->source, &snapshot->threads, error);
    if (status)
        return status;

    runtime->snapshot = snapshot->threads;
    runtime->notes = &snapshot->notes;
    runtime->arena = &snapshot->arena;
    status = runtime->backend->capture(runtime, error);
    if (!hold)
        cp_snapshot_resume(snapshot->threads);
    return status;
}

enum clrpeek_status clrpeek_snapshot_take(struct clrpeek_target *target,
                                          const struct clrpeek_snapshot_options *options,
                                          struct clrpeek_snapshot **snapshot,
                                          struct clrpeek_error *error)
{
    struct clrpeek_snapshot_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), CLRPEEK_SNAPSHOT_HOLD, error);
    if (status)
        return status;
    if (target->snapshot)
        return cp_fail(error, CLRPEEK_INVALID, "the target already has a snapshot");

    struct clrpeek_snapshot *taken = calloc(1, sizeof(*taken));
    if (!taken)
        return cp_fail_no_memory(error);
    taken->target = target;
    taken->runtime = target->runtime;
    target->snapshot = taken;

    status = capture(taken, ours.flags & CLRPEEK_SNAPSHOT_HOLD, error);
    if (status)
        clrpeek_snapshot_free(taken);
    else
        *snapshot = taken;
    return status;
}

void clrpeek_snapshot_resume(struct clrpeek_snapshot *snapshot)
{
    cp_snapshot_resume(snapshot->threads);
}

void clrpeek_snapshot_free(struct clrpeek_snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->threads)
        cp_snapshot_destroy(snapshot->threads);

    struct cp_runtime *runtime = snapshot->runtime;
    runtime->backend->release(runtime);
    runtime->snapshot = NULL;
    runtime->notes = NULL;
    runtime->arena = NULL;
    cp_arena_deinit(&snapshot->arena);
    cp_images_close_all(runtime->images);

    snapshot->target->snapshot = NULL;
    cp_notes_deinit(&snapshot->notes);
    free(snapshot);
}

const struct clrpeek_snapshot_info *clrpeek_snapshot_describe(struct clrpeek_snapshot *snapshot)
{
    cp_notes_merge(&snapshot->notes, &snapshot->runtime->source->notes);
    cp_notes_merge(&snapshot->notes, &snapshot->threads->notes);
    snapshot->info = (struct clrpeek_snapshot_info){
        .pause_us = snapshot->threads->pause_ns / NANOSECONDS_PER_MICROSECOND,
        .was_stopped = snapshot->threads->was_stopped,
        .complete = !snapshot->notes.incomplete,
        .warnings = snapshot->notes.texts.items,
        .warning_count = snapshot->notes.texts.count,
    };
    return &snapshot->info;
}
