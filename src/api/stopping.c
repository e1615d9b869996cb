#include "api/stopping.h"

#include "analysis/threads/explain.h"
#include "api/question.h"
#include "base/clock.h"
#include "base/holes.h"
#include "runtime/class_library.h"
#include "runtime/heap.h"
#include "runtime/sparing.h"
#include "target/core.h"

enum {
    COLLECTION_PATIENCE_MS = 30 * 1000,
    BACKGROUND_PATIENCE_MS = 1000,
    ALLOCATION_PATIENCE_MS = 250,
    LONGEST_NAP = 100 * CP_MILLISECOND,

    /* Mappings this young, as those of a target that has just been opened, are not read again. */
    FRESH_REGIONS = 5 * CP_MILLISECOND,
    FRESH_REHEARSAL = CP_SECOND,

    PATIENT_FLAGS = CP_AWAIT_FLAGS | CLRPEEK_SNAPSHOT_PREPARE_WAITS,

    BATCH_TRIES = 3,
};

static struct cp_watch watch_for(const struct clrpeek_snapshot_options *options)
{
    return (struct cp_watch){
        .max_pause_ns = cp_min(options->max_pause_us, INT64_MAX / CP_MICROSECOND) * CP_MICROSECOND,
        .progress = options->progress,
        .context = options->progress_context,
        .reads_vectors = options->flags & CP_HOLD_FLAGS,
    };
}

static cp_status refresh_regions(struct cp_source *source, struct clrpeek_error *error)
{
    bool is_fresh =
        cp_now() - source->regions_read_ns < FRESH_REGIONS && !cp_source_may_have_grown(source);
    return is_fresh ? CLRPEEK_OK : cp_source_refresh(source, error);
}

static cp_status check_overrun(const struct cp_snapshot *threads, struct clrpeek_error *error)
{
    return cp_snapshot_overran(threads) ? cp_watch_fail_overrun(&threads->watch, error)
                                        : CLRPEEK_OK;
}

static cp_status capture_runtime(struct clrpeek_snapshot *snapshot, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = snapshot->runtime;
    runtime->snapshot = snapshot->threads;
    runtime->arena = runtime->cache_arena = &snapshot->arena;
    runtime->notes = &snapshot->captured;
    CP_WATCH_HOLES(cp_core_holes(runtime->source, &runtime->notes));
    cp_status status = runtime->backend->capture(runtime, error);
    runtime->notes = &snapshot->notes;
    return status;
}

static cp_status capture(struct clrpeek_snapshot *snapshot,
                         const struct clrpeek_snapshot_options *options,
                         const struct cp_sleepers *spared, struct clrpeek_error *error)
{
    struct cp_watch watch = watch_for(options);
    watch.spared = spared;
    bool holds = options->flags & CP_HOLD_FLAGS;
    struct cp_source *source = snapshot->runtime->source;
    cp_status status = refresh_regions(source, error);
    if (!status)
        status = cp_snapshot_take_watched(source, &watch, &snapshot->threads, error);
    /* The regions were read outside the pause, and objects may lie in memory mapped since. */
    if (!status && holds && cp_source_may_have_grown(source))
        status = cp_source_refresh(source, error);
    if (status)
        return status;

    status = capture_runtime(snapshot, error);
    if (holds)
        return status;
    cp_snapshot_resume(snapshot->threads);
    return check_overrun(snapshot->threads, error) ?: status;
}

/* Puts an empty one in `target->snapshot`. */
static cp_status create(struct clrpeek_target *target, struct clrpeek_error *error)
{
    struct clrpeek_snapshot *created = target->snapshot = calloc(1, sizeof(*created));
    if (!created)
        return cp_fail_no_memory(error);
    created->target = target;
    created->runtime = target->runtime;
    return CLRPEEK_OK;
}

/* ---- Without holding the target ---- */

/* The runtime's list of threads is read while it may change, so the outcome has to be confirmed. */
static cp_status capture_in_batches(struct clrpeek_snapshot *snapshot, const struct cp_watch *watch,
                                    bool *is_confirmed, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = snapshot->runtime;
    const struct cp_backend *backend = runtime->backend;
    cp_status status = refresh_regions(runtime->source, error);
    if (status ||
        (status = cp_snapshot_begin_batches(runtime->source, watch, &snapshot->threads, error)) ||
        (status = capture_runtime(snapshot, error)) ||
        (snapshot->captured.gaps & CP_DOMAIN_THREADS))
        return status;
    runtime->notes = &snapshot->captured;
    for (bool is_whole = false; !status && !is_whole;) {
        status = backend->capture_batch ? backend->capture_batch(runtime, error) : CLRPEEK_OK;
        if (!status)
            status = cp_snapshot_next_batch(snapshot->threads, &is_whole, error);
    }
    runtime->notes = &snapshot->notes;
    *is_confirmed = !status && (!backend->confirm_batches || backend->confirm_batches(runtime));
    return status;
}

/* Leaves the snapshot in `target->snapshot`, as the functions of the header do. */
static cp_status take_briefly(struct clrpeek_target *target,
                              const struct clrpeek_snapshot_options *options,
                              const struct cp_sleepers *spared, struct clrpeek_error *error)
{
    struct cp_watch watch = watch_for(options);
    watch.spared = spared;
    bool batches =
        (options->flags & CLRPEEK_SNAPSHOT_BATCHES) && cp_source_is_crowded(target->source);
    for (unsigned i = 0; batches && i < BATCH_TRIES; i++) {
        bool is_confirmed = false;
        cp_status status =
            create(target, error)
                ?: capture_in_batches(target->snapshot, &watch, &is_confirmed, error);
        if (status || is_confirmed)
            return status;
        clrpeek_snapshot_free(target->snapshot);
    }
    return create(target, error) ?: capture(target->snapshot, options, spared, error);
}

cp_status cp_stop_sparing_sleepers(struct clrpeek_target *target,
                                   const struct clrpeek_snapshot_options *options,
                                   struct clrpeek_error *error)
{
    CP_CLEANUP(cp_sparing_deinit) struct cp_sparing sparing = {0};
    cp_status status = cp_sparing_begin(&sparing, target->source, error);
    while (!status) {
        cp_sparing_choose(&sparing);
        status = take_briefly(target, options, &sparing.sleepers, error);
        if (status || cp_sparing_confirm(&sparing, target->runtime))
            break;
        clrpeek_snapshot_free(target->snapshot);
    }
    return status;
}

/* ---- Rehearsing ---- */

/* Takes the snapshot from the target and empties it, but for the caches that cannot go stale. */
static struct clrpeek_snapshot *set_aside(struct clrpeek_target *target)
{
    struct clrpeek_snapshot *snapshot = target->snapshot;
    struct cp_runtime *runtime = target->runtime;
    runtime->backend->keep_lasting(runtime);
    cp_snapshot_destroy(snapshot->threads);
    cp_notes_deinit(&snapshot->captured);
    cp_notes_deinit(&snapshot->notes);
    *snapshot = (struct clrpeek_snapshot){target, runtime, .arena = snapshot->arena};
    runtime->snapshot = NULL;
    runtime->notes = NULL;
    runtime->heap = NULL;
    cp_class_library_keep_if_sound(runtime);
    target->snapshot = NULL;
    return snapshot;
}

cp_status cp_take_rehearsal(struct clrpeek_target *target,
                            const struct clrpeek_snapshot_options *options,
                            struct clrpeek_error *error)
{
    struct cp_watch watch = watch_for(options);
    cp_status status = create(target, error) ?: refresh_regions(target->source, error);
    struct clrpeek_snapshot *snapshot = target->snapshot;
    if (status ||
        (status = cp_snapshot_take_rehearsal(target->source, &watch, &snapshot->threads, error)) ||
        (status = check_overrun(snapshot->threads, error)))
        return status;
    return capture_runtime(snapshot, error);
}

static cp_status rehearse(struct clrpeek_target *target,
                          const struct clrpeek_snapshot_options *options,
                          struct clrpeek_error *error)
{
    cp_status status = cp_take_rehearsal(target, options, error);
    if (status)
        return status;
    struct cp_question question;
    cp_question_begin(&question, target->snapshot);
    return cp_question_end(&question, cp_threads_rehearse(target->runtime, error), error);
}

/* ---- Choosing the moment ---- */

/* How long it is worth waiting for a better moment than this one. */
static uint64_t patience_ms(struct cp_runtime *runtime, uint64_t flags)
{
    if (!(flags & PATIENT_FLAGS) || runtime->backend->limit || !runtime->source->live ||
        runtime->snapshot->was_stopped)
        return 0;
    enum cp_heap_state state = runtime->backend->heap->state(runtime);
    /* These two hinder a walk of the heap, but move no lock and hold up no thread. */
    if (!(flags & CP_AWAIT_FLAGS) && (state == CP_HEAP_CONCURRENT || state == CP_HEAP_ALLOCATING))
        return 0;
    switch (state) {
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

/* `prepared` is a snapshot that was set aside, or NULL. */
static cp_status try_stop(struct clrpeek_target *target,
                          const struct clrpeek_snapshot_options *options,
                          const struct cp_moment *moment, struct clrpeek_snapshot *prepared,
                          struct clrpeek_error *error)
{
    cp_status status = moment ? moment->approach(moment->context, error) : CLRPEEK_OK;
    if (prepared)
        target->snapshot = prepared;
    else if (!status)
        status = create(target, error);
    return status ?: capture(target->snapshot, options, NULL, error);
}

cp_status cp_stop_at_good_moment(struct clrpeek_target *target,
                                 const struct clrpeek_snapshot_options *options,
                                 const struct cp_moment *moment, struct clrpeek_error *error)
{
    if (!moment && !(options->flags & CP_HOLD_FLAGS))
        return take_briefly(target, options, NULL, error);
    const struct cp_backend *backend = target->runtime->backend;
    if (options->flags & PATIENT_FLAGS && backend->heap && backend->heap->prepare)
        backend->heap->prepare(target->runtime);
    bool rehearses = (options->flags & CLRPEEK_SNAPSHOT_PREPARE_WAITS) && target->source->live &&
                     !backend->limit;
    for (uint64_t began = 0, rehearsed = 0;;) {
        cp_status status = CLRPEEK_OK;
        if (rehearses && !target->snapshot) {
            if ((status = rehearse(target, options, error)))
                return status;
            rehearsed = cp_now();
        }
        began = began ?: cp_now();
        if ((status =
                 try_stop(target, options, moment, rehearses ? set_aside(target) : NULL, error)))
            return status;
        uint64_t waited = cp_now() - began;
        bool will_do = waited >= patience_ms(target->runtime, options->flags) * CP_MILLISECOND;
        if (will_do && (!moment || !moment->seize || moment->seize(moment->context)))
            return CLRPEEK_OK;

        struct cp_snapshot *threads = target->snapshot->threads;
        cp_snapshot_resume(threads);
        if ((status = cp_snapshot_poll(threads, "waiting for a collection to end", 0, 0, error)))
            return status;
        /* The target runs for at least four fifths of the time. */
        uint64_t nap = cp_max(cp_min(waited / 4, LONGEST_NAP), 4 * target->source->stops.latest_ns);
        /* The caller may have left anything in a snapshot that it tried to seize. */
        if (!rehearses || will_do || cp_now() - rehearsed > FRESH_REHEARSAL)
            clrpeek_snapshot_free(target->snapshot);
        cp_nap(nap);
    }
}
