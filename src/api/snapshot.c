#include "api/handles.h"
#include "api/options.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "runtime/heap.h"

enum {
    AWAIT_FLAGS = CLRPEEK_SNAPSHOT_AWAIT_HEAP | CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND,
    HOLD_FLAGS = CLRPEEK_SNAPSHOT_HOLD | AWAIT_FLAGS,

    COLLECTION_PATIENCE_MS = 30 * 1000,
    BACKGROUND_PATIENCE_MS = 1000,
    ALLOCATION_PATIENCE_MS = 250,
    LONGEST_NAP = 100 * CP_MILLISECOND,
};

static cp_status capture(struct clrpeek_snapshot *snapshot,
                         const struct clrpeek_snapshot_options *options,
                         struct clrpeek_error *error)
{
    struct cp_runtime *runtime = snapshot->runtime;
    struct cp_watch watch = {
        .max_pause_ns = cp_min(options->max_pause_us, INT64_MAX / CP_MICROSECOND) * CP_MICROSECOND,
        .progress = options->progress,
        .context = options->progress_context,
    };
    cp_status status = cp_source_refresh(runtime->source, error);
    if (!status)
        status = cp_snapshot_take_watched(runtime->source, &watch, &snapshot->threads, error);
    if (status)
        return status;

    runtime->snapshot = snapshot->threads;
    runtime->notes = &snapshot->notes;
    runtime->arena = &snapshot->arena;
    status = runtime->backend->capture(runtime, error);
    if (options->flags & HOLD_FLAGS)
        return status;
    cp_snapshot_resume(snapshot->threads);
    return cp_snapshot_overran(snapshot->threads)
               ? cp_snapshot_fail_overrun(snapshot->threads, error)
               : status;
}

/* Leaves it in `target->snapshot`, whether or not it fails. */
static cp_status take_once(struct clrpeek_target *target,
                           const struct clrpeek_snapshot_options *options,
                           struct clrpeek_error *error)
{
    struct clrpeek_snapshot *taken = target->snapshot = calloc(1, sizeof(*taken));
    if (!taken)
        return cp_fail_no_memory(error);
    taken->target = target;
    taken->runtime = target->runtime;
    return capture(taken, options, error);
}

/* How long it is worth waiting for a better moment than this one. */
static uint64_t patience_ms(struct cp_runtime *runtime, uint64_t flags)
{
    if (!(flags & AWAIT_FLAGS) || runtime->backend->limit || !runtime->source->live ||
        runtime->snapshot->was_stopped)
        return 0;
    switch (runtime->backend->heap->state(runtime)) {
    case CP_HEAP_COLLECTING:
        return COLLECTION_PATIENCE_MS;
    case CP_HEAP_CONCURRENT:
        return flags & CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND ? COLLECTION_PATIENCE_MS
                                                         : BACKGROUND_PATIENCE_MS;
    case CP_HEAP_ALLOCATING:
    case CP_HEAP_SUSPENDED:
        return ALLOCATION_PATIENCE_MS;
    default:
        return 0;
    }
}

static cp_status take_at_good_moment(struct clrpeek_target *target,
                                     const struct clrpeek_snapshot_options *options,
                                     struct clrpeek_error *error)
{
    const struct cp_heap_ops *heap = target->runtime->backend->heap;
    if (options->flags & AWAIT_FLAGS && heap && heap->prepare)
        heap->prepare(target->runtime);
    for (uint64_t began = cp_now();;) {
        cp_status status = take_once(target, options, error);
        uint64_t waited = cp_now() - began;
        if (status || waited >= patience_ms(target->runtime, options->flags) * CP_MILLISECOND)
            return status;

        struct cp_snapshot *threads = target->snapshot->threads;
        cp_snapshot_resume(threads);
        if ((status = cp_snapshot_poll(threads, "waiting for a collection to end", 0, 0, error)))
            return status;
        /* The target runs for at least four fifths of the time. */
        uint64_t nap = cp_max(cp_min(waited / 4, LONGEST_NAP), 4 * threads->pause_ns);
        clrpeek_snapshot_free(target->snapshot);
        cp_nap(nap);
    }
}

enum clrpeek_status clrpeek_snapshot_take(struct clrpeek_target *target,
                                          const struct clrpeek_snapshot_options *options,
                                          struct clrpeek_snapshot **snapshot,
                                          struct clrpeek_error *error)
{
    struct clrpeek_snapshot_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), HOLD_FLAGS, error);
    if (status)
        return status;
    if (target->snapshot)
        return cp_fail(error, CLRPEEK_INVALID, "the target already has a snapshot");

    status = take_at_good_moment(target, &ours, error);
    if (status && target->source->was_lost)
        status = cp_fail(error, CLRPEEK_GONE, "process %d has exited", target->source->pid);
    if (status)
        clrpeek_snapshot_free(target->snapshot);
    else
        *snapshot = target->snapshot;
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
    runtime->heap = NULL;
    cp_arena_deinit(&snapshot->arena);
    cp_images_close_all(runtime->images);

    snapshot->target->snapshot = NULL;
    cp_notes_deinit(&snapshot->notes);
    free(snapshot);
}

const struct clrpeek_snapshot_info *clrpeek_snapshot_describe(struct clrpeek_snapshot *snapshot)
{
    const struct cp_source *source = snapshot->runtime->source;
    if (source->was_lost) {
        /* First, as it is the cause of the other warnings. */
        struct cp_notes notes = {0};
        cp_note_gap(&notes, "process %d exited while it was being read", source->pid);
        cp_notes_merge(&notes, &snapshot->notes);
        cp_notes_deinit(&snapshot->notes);
        snapshot->notes = notes;
    }
    cp_notes_merge(&snapshot->notes, &source->notes);
    cp_notes_merge(&snapshot->notes, &snapshot->threads->notes);
    cp_note_shortage_since(&snapshot->notes, snapshot->runtime->source->shortages);
    bool overran = cp_snapshot_overran(snapshot->threads);
    if (overran) {
        cp_snapshot_resume(snapshot->threads);
        cp_note_gap(&snapshot->notes, "the process went on while it was being read");
    }
    snapshot->info = (struct clrpeek_snapshot_info){
        .pause_us = snapshot->threads->pause_ns / CP_MICROSECOND,
        .was_stopped = snapshot->threads->was_stopped,
        .complete = !snapshot->notes.incomplete,
        .warnings = snapshot->notes.texts.items,
        .warning_count = snapshot->notes.texts.count,
        .overran = overran,
        .exited = source->was_lost,
    };
    return &snapshot->info;
}
