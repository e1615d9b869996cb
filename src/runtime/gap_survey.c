#include "runtime/gap_survey.h"

#include "runtime/heap_round.h"

enum {
    /* Rounds that met nothing new, because a promotion cut each of them short. */
    FUTILE_ROUNDS_MAX = 32,

    /* The most that is walked in a stop, beside the gaps that the program itself fills. */
    STOP_PARTS_MAX = 512,
    STOP_BYTES_MAX = 8 << 20,
};

struct survey {
    struct cp_survey base;
    struct cp_runtime *runtime;
    const struct cp_heap_ops *ops;
    struct cp_images images;
    struct cp_arena arena;
    struct cp_notes notes; /* nobody reads them: a stop's own heap will raise the same */
    struct cp_walkers walkers;
    struct cp_guard listed; /* the counts at which its runtime's ranges were listed whole, if any */

    /* The old bytes that are neither known objects nor gaps seen since the last promotion. */
    struct cp_packed_ranges open[CP_GENERATION_MAX];
    struct cp_packed_ranges gaps[CP_GENERATION_MAX];
    cp_range_set direct; /* of the last listing, the ranges that the program allocates in */
    cp_range_set unseen; /* of the first listing, what no round has got to */
};

static struct survey *survey_of(struct cp_survey *base)
{
    return CP_CONTAINER_OF(base, struct survey, base);
}

static bool is_young(const struct survey *survey, size_t generation)
{
    return survey->ops->young_generations >> generation & 1;
}

static bool is_direct(const struct survey *survey, size_t generation)
{
    return survey->ops->direct_generations >> generation & 1;
}

static void deinit_packed_sets(struct cp_packed_ranges (*sets)[CP_GENERATION_MAX])
{
    for (size_t i = 0; i < CP_GENERATION_MAX; i++)
        cp_packed_ranges_deinit(&(*sets)[i]);
}

#define CP_AUTO_PACKED_SETS CP_CLEANUP(deinit_packed_sets)

/* Types may have been unloaded too, and their addresses given to others. */
static void start_afresh(struct survey *survey)
{
    struct cp_runtime *runtime = survey->runtime;
    runtime->backend->release(runtime);
    runtime->heap = NULL;
    deinit_packed_sets(&survey->open);
    deinit_packed_sets(&survey->gaps);
    cp_vector_deinit(&survey->direct);
    cp_vector_deinit(&survey->unseen);
    cp_walkers_deinit(&survey->walkers);
    survey->walkers = (struct cp_walkers){0};
    cp_arena_deinit(&survey->arena);
}

static void destroy(struct cp_survey *base)
{
    struct survey *survey = survey_of(base);
    start_afresh(survey);
    cp_images_close_all(&survey->images);
    cp_snapshot_destroy(survey->runtime->snapshot);
    survey->runtime->backend->close(survey->runtime);
    cp_notes_deinit(&survey->notes);
    free(survey);
}

/* ---- Listing the ranges ---- */

static cp_status measure(struct cp_survey *base, struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    struct cp_runtime *runtime = survey->runtime;
    cp_snapshot_forget(runtime->snapshot);
    cp_notes_deinit(&survey->notes);
    survey->listed.count = 0;
    cp_status status = cp_heap_list_again(runtime, error);
    if (status)
        return status;
    survey->walkers.heap = runtime->heap;
    runtime->heap->unused.count = 0;
    survey->base.found.old_bytes = survey->base.found.young_bytes = survey->base.found.young.count =
        0;
    CP_FOR_EACH(range, &runtime->heap->ranges) {
        if (!is_young(survey, range->generation))
            survey->base.found.old_bytes += cp_range_size(range->range);
        else if (cp_range_set_add(&survey->base.found.young, range->range))
            survey->base.found.young_bytes += cp_range_size(range->range);
        else
            return cp_fail_no_memory(error);
    }
    return CLRPEEK_OK;
}

static cp_status find_counts(struct cp_survey *base, uint64_t *addresses,
                             struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    return survey->ops->find_counts(survey->runtime, addresses, error);
}

static enum cp_heap_state present_state(struct survey *survey)
{
    cp_snapshot_forget(survey->runtime->snapshot);
    return survey->ops->state(survey->runtime);
}

/* The listing has to fit between two collections. */
static cp_status try_listing(struct cp_survey *base, const struct cp_guard *now,
                             enum cp_heap_state *state, struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    *state = present_state(survey);
    if (*state != CP_HEAP_AT_REST)
        return CLRPEEK_OK;
    cp_status status = measure(base, error);
    if (present_state(survey) != CP_HEAP_AT_REST || !cp_guard_holds(now, base->source))
        *state = CP_HEAP_COLLECTING;
    else if (!status && !survey->notes.gaps && !survey->notes.hole)
        survey->listed = *now;
    return status;
}

static const struct cp_heap *recall(struct cp_survey *base)
{
    const struct survey *survey = survey_of(base);
    bool holds = survey->listed.count && cp_guard_holds(&survey->listed, base->source);
    return holds ? survey->runtime->heap : NULL;
}

/* ---- What is left to walk ---- */

static bool open_new_ranges(struct survey *survey, const struct cp_heap *heap, size_t generation)
{
    const cp_range_set *covered = &survey->base.found.covered;
    CP_AUTO_RANGE_SET cp_range_set fresh = {0};
    bool is_first_look = !covered->count && !is_direct(survey, generation);
    return cp_heap_add_ranges(&fresh, heap, 1U << generation) &&
           cp_range_set_subtract(&fresh, covered) &&
           cp_packed_ranges_add(&survey->open[generation], &fresh) &&
           (!is_first_look || cp_range_set_take(&survey->unseen, &fresh));
}

/* Opens what is new in a heap's ranges. CLRPEEK_CHANGED, with nothing done, if some are gone.
 * Between two collections only those that the program allocates in can differ. */
static cp_status follow_ranges(struct survey *survey, const struct cp_heap *heap,
                               bool has_collected)
{
    cp_range_set *covered = &survey->base.found.covered;
    const struct cp_heap_ops *ops = survey->ops;
    bool compares_all = has_collected || !covered->count;
    uint32_t generations = compares_all ? ~ops->young_generations : ops->direct_generations;
    CP_AUTO_RANGE_SET cp_range_set listed = {0}, gone = {0};
    if (!cp_heap_add_ranges(&listed, heap, generations) ||
        !cp_range_set_add_all(&gone, compares_all ? covered : &survey->direct) ||
        !cp_range_set_subtract(&gone, &listed))
        return CLRPEEK_NO_MEMORY;
    if (gone.count)
        return CLRPEEK_CHANGED;
    survey->direct.count = 0;
    bool done = cp_heap_add_ranges(&survey->direct, heap, ops->direct_generations);
    for (size_t i = 0; i < CP_GENERATION_MAX; i++)
        done = done && (!(generations >> i & 1) || open_new_ranges(survey, heap, i));
    return done && cp_range_set_add_all(covered, &listed) && cp_range_set_normalise(covered) &&
                   cp_range_set_normalise(&survey->unseen)
               ? CLRPEEK_OK
               : CLRPEEK_NO_MEMORY;
}

/* Takes note of all that may have happened up to the counts `now`, at which `heap` was listed. */
static cp_status catch_up(struct survey *survey, const struct cp_heap *heap,
                          const struct cp_guard *now)
{
    const uint32_t *before = survey->base.counts.values;
    if (cp_survey_is_overtaken(&survey->base, now))
        return CLRPEEK_CHANGED;
    cp_status status = follow_ranges(survey, heap, before[CP_WORD_ANY] != now->values[CP_WORD_ANY]);
    bool has_promoted = before[CP_WORD_PROMOTING] != now->values[CP_WORD_PROMOTING];
    for (size_t i = 0; !status && i < CP_GENERATION_MAX; i++) {
        bool may_be_filled = has_promoted || is_direct(survey, i);
        if ((may_be_filled && !cp_packed_ranges_take(&survey->open[i], &survey->gaps[i])) ||
            !cp_packed_ranges_normalise(&survey->open[i]))
            status = CLRPEEK_NO_MEMORY;
    }
    if (!status)
        survey->base.counts = *now;
    survey->base.found.collection_count = now->values[CP_WORD_ANY];
    return status;
}

static bool has_unseen(const struct survey *survey, struct cp_range range)
{
    const struct cp_range *unseen = cp_ranges_from(&survey->unseen, range.start);
    return unseen && unseen->start < range.end;
}

/* Moves the open parts to `parts`. Until every object has been met once, gaps are left alone: a
 * program that promotes often would otherwise keep us at the same ones. */
static bool choose_parts(struct survey *survey, bool takes_all, struct cp_packed_ranges *parts)
{
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        CP_AUTO_PACKED_RANGES struct cp_packed_ranges open = survey->open[i];
        survey->open[i] = (struct cp_packed_ranges){0};
        CP_FOR_EACH(pack, &open.packs) {
            bool is_due = takes_all || is_direct(survey, i) || has_unseen(survey, pack->hull);
            if (!cp_packed_ranges_take_pack(is_due ? &parts[i] : &survey->open[i], pack))
                return false;
        }
    }
    return true;
}

/* A round is given all that is unseen, so only what it has left still is. */
static bool keep_unseen(struct survey *survey, struct cp_packed_ranges *left)
{
    CP_AUTO_RANGE_SET cp_range_set seen = {0}, unwalked = {0};
    bool done = cp_range_set_add_all(&seen, &survey->unseen);
    for (size_t i = 0; i < CP_GENERATION_MAX; i++)
        done = done && cp_packed_ranges_unpack(&left[i], &unwalked);
    return done && cp_range_set_subtract(&seen, &unwalked) &&
           cp_range_set_subtract(&survey->unseen, &seen);
}

static cp_status walk_open_parts(struct survey *survey, bool is_stopped,
                                 struct clrpeek_error *error)
{
    CP_AUTO_PACKED_SETS struct cp_packed_ranges parts[CP_GENERATION_MAX] = {0};
    struct cp_survey_findings *found = &survey->base.found;
    if (!choose_parts(survey, is_stopped || !survey->unseen.count, parts))
        return cp_fail_no_memory(error);
    const struct cp_round round = {
        .parts = parts,
        .guard =
            is_stopped ? (struct cp_guard){0} : cp_survey_guard(&survey->base, CP_WORD_PROMOTING),
        .glimpses = survey->unseen.count ? survey->base.glimpses : NULL,
        .in_flux = is_stopped ? 0 : survey->ops->direct_generations,
        .gaps = survey->gaps,
        .filled = found->lists_recent ? &found->recent : NULL,
        .bulk = &found->bulk,
        .anchors = &found->anchors,
    };
    cp_status status = cp_walkers_run(&survey->walkers, &round, error);
    bool done = cp_range_set_normalise(&found->bulk) && cp_range_set_normalise(&found->anchors) &&
                (!survey->unseen.count || keep_unseen(survey, parts));
    for (size_t i = 0; i < CP_GENERATION_MAX; i++)
        done = done && cp_packed_ranges_take(&survey->open[i], &parts[i]);
    return status || done ? status : cp_fail_no_memory(error);
}

/* Whether what only promotion can fill is so little that a stop may walk it. */
static bool fits_in_stop(const struct survey *survey, bool with_gaps)
{
    uint64_t parts = 0, bytes = 0;
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        if (is_direct(survey, i))
            continue;
        parts += survey->open[i].count + (with_gaps ? survey->gaps[i].count : 0);
        bytes += survey->open[i].bytes;
    }
    return parts <= STOP_PARTS_MAX && bytes <= STOP_BYTES_MAX;
}

static bool has_walked_all(const struct survey *survey)
{
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        if (!is_direct(survey, i) && survey->open[i].count)
            return false;
    }
    return true;
}

/* ---- The steps ---- */

static cp_status list_and_catch_up(struct survey *survey, bool *is_stuck,
                                   struct clrpeek_error *error)
{
    for (;;) {
        struct cp_guard now;
        cp_status status = cp_survey_list_at_rest(&survey->base, &now, is_stuck, error);
        if (status || *is_stuck)
            return status;
        status = catch_up(survey, survey->runtime->heap, &now);
        if (status != CLRPEEK_CHANGED)
            return status ? cp_fail_no_memory(error) : CLRPEEK_OK;
        if ((status = cp_survey_restart(&survey->base, error)))
            return status;
        start_afresh(survey);
    }
}

static bool expect_pages(const struct cp_survey *base)
{
    CP_AUTO_RANGE_SET cp_range_set pages = {0};
    if (!base->glimpses || base->glimpses->runs.count)
        return true;
    if (!cp_range_set_add_all(&pages, &base->found.covered))
        return false;
    cp_range_set_widen(&pages, CP_WATCHED_PAGE);
    return cp_page_watch_expect(base->glimpses, &pages);
}

static cp_status advance(struct cp_survey *base, bool *is_stuck, struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    for (unsigned futile = 0;;) {
        cp_status status = list_and_catch_up(survey, is_stuck, error);
        if (status || *is_stuck)
            return status;
        if (!expect_pages(base))
            return cp_fail_no_memory(error);
        bool was_first_look = survey->unseen.count;
        uint64_t unseen = cp_range_set_bytes(&survey->unseen);
        if ((status = walk_open_parts(survey, false, error)))
            return status;
        /* The first look is long, and the ranges will have grown meanwhile. */
        struct cp_guard guard =
            cp_survey_guard(&survey->base, was_first_look ? CP_WORD_ANY : CP_WORD_PROMOTING);
        if (!survey->walkers.was_overtaken && has_walked_all(survey) &&
            cp_guard_holds(&guard, survey->runtime->source))
            return CLRPEEK_OK;
        /* A background collection is counted a moment before it shows that it runs, so we may have
         * begun in between. Only it can have ended a round without changing a count. */
        guard = cp_survey_guard(&survey->base, CP_WORD_PROMOTING);
        if (survey->walkers.was_overtaken && cp_guard_holds(&guard, survey->runtime->source))
            cp_survey_void(base);
        futile += cp_range_set_bytes(&survey->unseen) == unseen;
        if (futile == FUTILE_ROUNDS_MAX)
            return cp_fail(error, CLRPEEK_CHANGED,
                           "the collector promoted objects more often than the heap's free space "
                           "could be read; " CP_SURVEY_ADVICE);
    }
}

static cp_status finish(struct cp_survey *base, const struct cp_heap *heap,
                        struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    struct cp_guard now = survey->base.counts;
    if (!cp_guard_arm(&now, survey->runtime->source))
        return CLRPEEK_CHANGED;
    bool has_promoted =
        now.values[CP_WORD_PROMOTING] != survey->base.counts.values[CP_WORD_PROMOTING];
    if (!fits_in_stop(survey, has_promoted))
        return CLRPEEK_CHANGED;
    cp_status status = catch_up(survey, heap, &now);
    if (status)
        return status == CLRPEEK_CHANGED ? status : cp_fail_no_memory(error);
    if (!fits_in_stop(survey, false))
        return CLRPEEK_CHANGED;
    survey->runtime->heap->state = heap->state;
    return walk_open_parts(survey, true, error);
}

/* What threads have yet to allocate from is free, and cannot be walked. */
static bool list_young_parts(const struct survey *survey, const struct cp_heap *heap,
                             struct cp_packed_ranges *parts, uint64_t *unused_bytes)
{
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        CP_AUTO_RANGE_SET cp_range_set ranges = {0};
        if (!cp_heap_add_ranges(&ranges, heap, survey->ops->young_generations & 1U << i))
            return false;
        uint64_t bytes = cp_range_set_bytes(&ranges);
        if (!cp_range_set_subtract(&ranges, &heap->unused) ||
            !cp_packed_ranges_add(&parts[i], &ranges))
            return false;
        unused_bytes[i] = bytes - parts[i].bytes;
    }
    return true;
}

static cp_status take_census(struct cp_survey *base, struct cp_heap *heap,
                             struct clrpeek_error *error)
{
    struct survey *survey = survey_of(base);
    CP_AUTO_PACKED_SETS struct cp_packed_ranges parts[CP_GENERATION_MAX] = {0},
                                                gaps[CP_GENERATION_MAX] = {0};
    uint64_t unused_bytes[CP_GENERATION_MAX];
    if (!list_young_parts(survey, heap, parts, unused_bytes))
        return cp_fail_no_memory(error);
    bool is_stopped = cp_snapshot_is_frozen(heap->runtime->snapshot);
    const struct cp_round round = {
        .parts = parts,
        .guard = is_stopped || heap->later.instant ? (struct cp_guard){0}
                                                   : cp_survey_guard(&survey->base, CP_WORD_ANY),
        .in_flux = is_stopped ? 0 : UINT32_MAX,
        .gaps = gaps,
        .bulk = &survey->base.found.bulk,
        .anchors = &survey->base.found.anchors,
    };
    cp_walkers_forget(&survey->walkers, survey->ops->young_generations);
    survey->walkers.heap->later.instant = heap->later.instant;
    cp_status status = cp_walkers_run(&survey->walkers, &round, error);
    survey->walkers.heap->later.instant = NULL;
    cp_snapshot_resume(heap->runtime->snapshot);
    for (size_t i = 0; !status && i < CP_GENERATION_MAX; i++) {
        heap->free_bytes[i] = unused_bytes[i] + gaps[i].bytes + survey->gaps[i].bytes;
        status = parts[i].count ? CLRPEEK_CHANGED : CLRPEEK_OK;
    }
    if (status)
        return status;
    /* The other runtime is about to read the same types. */
    cp_snapshot_shrink(survey->runtime->snapshot);
    CP_NOTES_SCOPE(scope, heap->runtime);
    if (!cp_walkers_hand_over(&survey->walkers, heap))
        return cp_fail_no_memory(error);
    cp_heap_conclude_census(heap, &scope);
    /* They are for those who ask for it. */
    cp_notes_deinit(&scope.notes);
    return CLRPEEK_OK;
}

static bool list_gaps(struct cp_survey *base, cp_range_set *gaps)
{
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        if (!cp_packed_ranges_unpack(&survey_of(base)->gaps[i], gaps))
            return false;
    }
    return true;
}

/* The last word of a gap is the header of the object after it. */
static bool list_vacant(struct cp_survey *base, cp_range_set *vacant)
{
    if (!list_gaps(base, vacant))
        return false;
    size_t kept = 0;
    CP_FOR_EACH(gap, vacant) {
        if (cp_range_size(*gap) > CP_POINTER_SIZE)
            vacant->items[kept++] = (struct cp_range){gap->start, gap->end - CP_POINTER_SIZE};
    }
    vacant->count = kept;
    return true;
}

static const struct cp_survey_ops OPS = {
    .destroy = destroy,
    .measure = measure,
    .advance = advance,
    .finish = finish,
    .take_census = take_census,
    .recall = recall,
    .list_gaps = list_gaps,
    .list_vacant = list_vacant,
    .find_counts = find_counts,
    .try_listing = try_listing,
};

cp_status cp_gap_survey_create(struct cp_runtime *model, const struct cp_watch *terms,
                               struct cp_survey **survey, struct clrpeek_error *error)
{
    struct survey *made = malloc(sizeof(*made));
    if (!made)
        return cp_fail_no_memory(error);
    *made = (struct survey){{&OPS, model->source, .terms = terms}, .ops = model->backend->heap};
    struct cp_runtime common = {
        .backend = model->backend,
        .identity = model->identity,
        .source = model->source,
        .native = model->native,
        .images = &made->images,
        .cache_arena = &made->arena,
        .arena = &made->arena,
        .notes = &made->notes,
    };
    cp_images_init(&made->images, model->source, NULL, 0, model->images->user_code);
    cp_status status = cp_snapshot_take_none(model->source, terms, &common.snapshot, error);
    if (!status)
        status = model->backend->copy(model, &common, &made->runtime, error);
    if (status) {
        cp_snapshot_destroy(common.snapshot);
        free(made);
        return status;
    }
    *survey = &made->base;
    return CLRPEEK_OK;
}
