#include "runtime/live_heap.h"

#include "base/clock.h"
#include "runtime/heap_survey.h"
#include "runtime/roots.h"

enum {
    PAGE = CP_WATCHED_PAGE,
    /* A heap of this size is simply copied. */
    SMALL_HEAP = 8 << 20,
    /* So is one with this much in old objects, if full collections leave no time. */
    COPIED_HEAP_MAX = 24 << 20,

    /* How much of each kind of old page a stop copies. */
    NEEDED_MAX = 16 << 20,
    RESTLESS_MAX = 4 << 20,
    YOUNG_IN_STOP = 2 << 20,
    /* More new objects than this are hashed before the stop, and not copied in it. */
    RECENT_MAX = 1 << 20,
    /* If more pages than this were missed, the next snapshot would miss others. */
    WANTED_MAX = 1 << 20,
    /* If that one misses only a few, there is one more. */
    WANTED_AGAIN_MAX = 32 * PAGE,

    /* A smaller gap is quicker to read along with its neighbours. */
    UNWATCHED_GAP_MIN = 4 * PAGE,

    HASHINGS_MAX = 6,
    STOPS_MAX = 16,
    ALLOCATING_STOPS_MAX = 6,
    /* After this many tries, the young objects are counted or copied in the stop. */
    YOUNG_RACES_MAX = 3,
    OVERTAKEN_MAX = 5,
};

enum plan {
    PLAN_UNDECIDED,
    PLAN_COPY_ALL,
    PLAN_SURVEY,
    PLAN_HOLD,
    PLAN_GO_WITHOUT, /* the stop has other uses, and questions about the heap will fail */
};

struct cp_live_heap {
    struct cp_runtime *runtime;
    struct cp_watch terms;
    enum cp_live_use use;
    enum plan plan;
    struct cp_survey *survey;
    struct cp_instant instant;

    cp_range_set restless;
    cp_range_set vacant; /* of the old pages, what their hashes ignore */
    cp_range_set wanted; /* by earlier snapshots */

    struct cp_page_watch young_pages; /* as of `young_count` collections */
    uint32_t young_count;
    cp_range_set young_left; /* what the stop has left to be copied after it */
    bool has_lost_young;

    bool has_hashed;          /* for this snapshot */
    uint32_t hashed_count;    /* of collections, when that began */
    unsigned hashed_restarts; /* of the survey, likewise */
    bool has_outgrown_copy;
    unsigned seekings; /* snapshots that were taken again for pages that were missed */
    struct cp_activity activity;

    unsigned stops, young_races, overtaken;
    struct clrpeek_error failure; /* of the last stop */
};

bool cp_live_heap_is_possible(const struct cp_runtime *runtime)
{
    const struct cp_backend *backend = runtime->backend;
    return runtime->source->live && !backend->limit && backend->heap->create_survey;
}

cp_status cp_live_heap_create(struct cp_runtime *runtime, const struct cp_watch *terms,
                              enum cp_live_use use, struct cp_live_heap **live,
                              struct clrpeek_error *error)
{
    struct cp_live_heap *made = calloc(1, sizeof(*made));
    if (!made)
        return cp_fail_no_memory(error);
    *made = (struct cp_live_heap){runtime, *terms, .use = use};
    cp_instant_init(&made->instant, runtime->source, &made->terms);
    made->young_pages = made->instant.pages;
    made->instant.pages.ignored = &made->vacant;
    *live = made;
    return CLRPEEK_OK;
}

void cp_live_heap_destroy(struct cp_live_heap *live)
{
    if (!live)
        return;
    cp_instant_deinit(&live->instant);
    cp_survey_destroy(live->survey);
    cp_page_watch_clear(&live->young_pages);
    cp_vector_deinit(&live->young_left);
    cp_vector_deinit(&live->restless);
    cp_vector_deinit(&live->vacant);
    cp_vector_deinit(&live->wanted);
    free(live);
}

cp_status cp_live_heap_measure(struct cp_runtime *runtime, uint64_t *bytes,
                               struct clrpeek_error *error)
{
    struct cp_survey *survey = NULL;
    const struct cp_watch terms = {0};
    cp_status status = cp_survey_create(runtime, &terms, &survey, error);
    if (!status && !(status = cp_survey_measure(survey, error)))
        *bytes = survey->found.old_bytes + survey->found.young_bytes;
    cp_survey_destroy(survey);
    return status;
}

/* ---- Before the stop ---- */

static bool list_vacant(struct cp_live_heap *live)
{
    live->vacant.count = 0;
    return live->survey->ops->list_vacant(live->survey, &live->vacant);
}

/* Those that hold old objects, apart from bulk. */
static bool list_watched_pages(struct cp_live_heap *live, cp_range_set *pages)
{
    const struct cp_survey_findings *found = &live->survey->found;
    CP_AUTO_RANGE_SET cp_range_set empty = {0};
    bool done = list_vacant(live) && cp_range_set_add_all(pages, &found->covered);
    CP_FOR_EACH(range, &live->vacant) {
        if (cp_range_size(*range) >= UNWATCHED_GAP_MIN)
            done = done && cp_range_set_add(&empty, *range);
    }
    done = done && cp_range_set_subtract(pages, &empty);
    cp_range_set_widen(pages, PAGE);
    return done && cp_range_set_subtract(pages, &found->bulk);
}

/* Hashes the pages that have no hash or have been filled since, and then all if `rehashes`. */
static cp_status watch_objects(struct cp_live_heap *live, bool rehashes,
                               struct clrpeek_error *error)
{
    struct cp_survey_findings *found = &live->survey->found;
    struct cp_page_watch *watch = &live->instant.pages;
    CP_AUTO_RANGE_SET cp_range_set pages = {0};
    if (!list_watched_pages(live, &pages))
        return cp_fail_no_memory(error);
    cp_page_watch_forget(watch, &found->recent);
    found->recent.count = 0;
    found->lists_recent = true;
    cp_status status = cp_page_watch_set(watch, &pages, false, error);
    return status || !rehashes ? status : cp_page_watch_set(watch, &pages, true, error);
}

static cp_status find_restless_pages(struct cp_live_heap *live, struct clrpeek_error *error)
{
    cp_activity_begin(&live->activity, live->runtime->source);
    live->hashed_count = live->survey->found.collection_count;
    live->hashed_restarts = live->survey->found.restarts;
    cp_status status = watch_objects(live, true, error);
    if (status)
        return status;
    live->has_hashed = true;
    live->restless.count = 0;
    return cp_page_watch_list_restless(&live->instant.pages, &live->restless)
               ? CLRPEEK_OK
               : cp_fail_no_memory(error);
}

static cp_status advance(struct cp_live_heap *live, struct clrpeek_error *error)
{
    bool is_stuck = false;
    cp_status status = cp_survey_advance(live->survey, &is_stuck, error);
    if (is_stuck)
        live->plan = PLAN_HOLD;
    return status;
}

static cp_status make_room(struct cp_live_heap *live, uint64_t size, struct clrpeek_error *error)
{
    return cp_instant_prepare(&live->instant, size + size / 8) ? CLRPEEK_OK
                                                               : cp_fail_no_memory(error);
}

static bool may_leave_young(const struct cp_live_heap *live)
{
    return live->young_races < YOUNG_RACES_MAX;
}

/* Hashes the young pages twice, unless the stop may as well copy them all. */
static cp_status watch_young(struct cp_live_heap *live, struct clrpeek_error *error)
{
    const struct cp_survey_findings *found = &live->survey->found;
    CP_AUTO_RANGE_SET cp_range_set pages = {0};
    cp_status status = CLRPEEK_OK;
    cp_page_watch_clear(&live->young_pages);
    live->young_count = found->collection_count;
    for (unsigned i = 0; i < 2; i++) {
        if (status || live->plan != PLAN_SURVEY || !may_leave_young(live) ||
            found->young_bytes <= YOUNG_IN_STOP)
            break;
        pages.count = 0;
        if (!cp_range_set_add_all(&pages, &found->young))
            return cp_fail_no_memory(error);
        cp_range_set_widen(&pages, PAGE);
        status = cp_page_watch_set(&live->young_pages, &pages, true, error) ?: advance(live, error);
    }
    return status;
}

static bool has_current_hashes(const struct cp_live_heap *live)
{
    return live->has_hashed && live->hashed_restarts == live->survey->found.restarts;
}

static bool has_hashed_enough(const struct cp_live_heap *live)
{
    return has_current_hashes(live) &&
           cp_range_set_bytes(&live->survey->found.recent) <= RECENT_MAX;
}

static cp_status watch_old(struct cp_live_heap *live, struct clrpeek_error *error)
{
    cp_status status = has_current_hashes(live) ? watch_objects(live, false, error)
                                                : find_restless_pages(live, error);
    uint64_t young = may_leave_young(live) ? YOUNG_IN_STOP : live->survey->found.young_bytes;
    uint64_t old = cp_min(cp_range_set_bytes(&live->restless), RESTLESS_MAX) +
                   cp_range_set_bytes(&live->wanted) + RECENT_MAX;
    return status ?: make_room(live, young + old, error) ?: advance(live, error);
}

/* Each step takes time in which the program may undo the ones before. The survey allows only so
 * many full collections, and after a few promotions the stop copies what they have left. */
static cp_status approach_contents(struct cp_live_heap *live, struct clrpeek_error *error)
{
    cp_status status = advance(live, error);
    for (unsigned tries = 0; !status && live->plan == PLAN_SURVEY; tries++) {
        if (!has_current_hashes(live) || (tries < HASHINGS_MAX && !has_hashed_enough(live))) {
            status = watch_old(live, error);
            continue;
        }
        if (live->survey->found.young_bytes > YOUNG_IN_STOP) {
            cp_survey_await_collection(live->survey);
            status = advance(live, error);
        }
        status = status ?: watch_young(live, error);
        if (tries < HASHINGS_MAX ? has_hashed_enough(live) : has_current_hashes(live))
            break;
    }
    return status;
}

static cp_status approach_count(struct cp_live_heap *live, struct clrpeek_error *error)
{
    const struct cp_survey *survey = live->survey;
    bool stop_copies_young = !survey->ops->take_census && !may_leave_young(live);
    return make_room(live, stop_copies_young ? survey->found.young_bytes : 0, error)
               ?: advance(live, error);
}

static bool is_small(const struct cp_live_heap *live)
{
    const struct cp_survey_findings *found = &live->survey->found;
    return live->overtaken ? found->old_bytes <= COPIED_HEAP_MAX
                           : found->old_bytes + found->young_bytes <= SMALL_HEAP;
}

static cp_status plan_to_copy(struct cp_live_heap *live, struct clrpeek_error *error)
{
    const struct cp_survey_findings *found = &live->survey->found;
    live->plan = PLAN_COPY_ALL;
    return make_room(live, found->old_bytes + found->young_bytes, error);
}

static cp_status begin_survey(struct cp_live_heap *live, struct clrpeek_error *error)
{
    cp_status status = cp_survey_create(live->runtime, &live->terms, &live->survey, error);
    if (!status && live->use != CP_LIVE_COUNT)
        live->survey->glimpses = &live->instant.pages;
    return status;
}

static cp_status approach(struct cp_live_heap *live, struct clrpeek_error *error)
{
    if (!live->survey && begin_survey(live, error))
        return error->status;
    if (live->plan == PLAN_UNDECIDED) {
        /* Whatever is wrong, the stop will find it too, and questions will say so. */
        if (cp_survey_measure(live->survey, NULL) != CLRPEEK_OK || is_small(live))
            return plan_to_copy(live, error);
        live->plan = PLAN_SURVEY;
    }
    if (live->plan != PLAN_SURVEY)
        return CLRPEEK_OK;
    struct clrpeek_error why;
    cp_status status =
        live->use == CP_LIVE_COUNT ? approach_count(live, &why) : approach_contents(live, &why);
    if (status == CLRPEEK_CHANGED && !live->has_outgrown_copy &&
        live->survey->found.old_bytes <= COPIED_HEAP_MAX)
        return plan_to_copy(live, error);
    if (status)
        *error = why;
    return status;
}

cp_status cp_live_heap_approach(struct cp_live_heap *live, struct clrpeek_error *error)
{
    cp_status status = live->failure.status ?: approach(live, &live->failure);
    if (live->use == CP_LIVE_AMONG_OTHERS &&
        (status == CLRPEEK_CHANGED || status == CLRPEEK_UNSUPPORTED)) {
        live->plan = PLAN_GO_WITHOUT;
        return CLRPEEK_OK;
    }
    if (status && error)
        *error = live->failure;
    return status;
}

/* ---- Just after the stop ---- */

/* An old object may have become another variant since the survey met it. A count can bear that, but
 * questions that seek instances by the census's types cannot. */
static cp_status take_census(struct cp_live_heap *live, struct cp_heap *heap,
                             struct clrpeek_error *error)
{
    if (!live->survey->ops->take_census)
        return CLRPEEK_OK;
    cp_status status = cp_survey_take_census(live->survey, heap, error);
    CP_FOR_EACH(type, &heap->types)
        heap->has_census &= !(*type)->shared_id;
    return status;
}

static cp_status lose_young(struct cp_live_heap *live)
{
    live->has_lost_young = true;
    return cp_fail(&live->failure, CLRPEEK_CHANGED,
                   "the young objects moved before they could be copied");
}

/* If it comes too late, questions about the heap fail. */
static void copy_young(struct cp_live_heap *live, struct cp_heap *heap)
{
    if (!live->young_left.count) {
        /* A census only saves a scan, which whoever needs it will otherwise make. */
        take_census(live, heap, NULL);
        return;
    }
    struct cp_guard guard = cp_survey_guard(live->survey, CP_WORD_ANY);
    cp_status status = CLRPEEK_CHANGED;
    if (!cp_instant_take_more(&live->instant, &live->young_left, &live->young_pages))
        status = cp_fail_no_memory(&live->failure);
    /* The walk shows whether a thread has begun to fill free space between them. */
    else if (cp_guard_holds(&guard, live->runtime->source))
        status = take_census(live, heap, &live->failure);
    live->young_left.count = 0;
    heap->later.lost_bytes += live->young_pages.changed_count * PAGE;
    heap->later.was_restless |= status;
    heap->later.refusal = status ? &live->failure : NULL;
    if (status == CLRPEEK_CHANGED)
        lose_young(live);
}

static void catch_up(void *context)
{
    struct cp_live_heap *live = context;
    struct cp_heap *heap = live->runtime->heap;
    copy_young(live, heap);
    if (list_vacant(live))
        return;
    cp_error_set(&live->failure, CLRPEEK_NO_MEMORY, "out of memory");
    heap->later.refusal = &live->failure;
}

static cp_status copy_young_to_count(struct cp_live_heap *live)
{
    struct cp_guard guard = cp_survey_guard(live->survey, CP_WORD_ANY);
    if (!live->young_left.count)
        return CLRPEEK_OK;
    if (!cp_instant_take_more(&live->instant, &live->young_left, NULL))
        return cp_fail_no_memory(&live->failure);
    return cp_guard_holds(&guard, live->runtime->source) ? CLRPEEK_OK : lose_young(live);
}

/* For a count by a survey that takes none. Its instant holds only the young objects. */
static void count_afterwards(void *context)
{
    struct cp_live_heap *live = context;
    struct cp_runtime *runtime = live->runtime;
    struct cp_heap *heap = runtime->heap;
    CP_NOTES_SCOPE(scope, runtime);
    cp_status status = copy_young_to_count(live)
                           ?: cp_heap_take_census(heap, "counting the objects", &live->failure);
    /* They are for those who ask for it. */
    cp_notes_deinit(&scope.notes);
    if (heap->later.is_overtaken) {
        live->failure.status = CLRPEEK_OK;
    } else if (status) {
        heap->later.refusal = &live->failure;
    } else {
        cp_instant_remove(&live->instant);
        runtime->snapshot->instant = NULL;
        heap->later = (struct cp_heap_later){0};
    }
}

/* ---- In the stop ---- */

static bool add_pages_of(cp_range_set *pages, const struct cp_heap *heap, uint32_t generations)
{
    if (!cp_heap_add_ranges(pages, heap, generations))
        return false;
    cp_range_set_widen(pages, PAGE);
    return true;
}

/* Sets `pages` to those that young objects lie in. */
static bool add_young_pages(cp_range_set *pages, const struct cp_heap *heap)
{
    if (!add_pages_of(pages, heap, heap->runtime->backend->heap->young_generations) ||
        !cp_range_set_subtract(pages, &heap->unused))
        return false;
    cp_range_set_widen(pages, PAGE);
    return true;
}

/* Adds the first `*room` bytes of `more`, and takes them from `*room`. */
static bool add_within(cp_range_set *pages, const cp_range_set *more, uint64_t *room)
{
    CP_FOR_EACH(range, more) {
        uint64_t size = cp_min(cp_range_size(*range), *room);
        if (!size)
            break;
        *room -= size;
        if (!cp_range_set_add(pages, (struct cp_range){range->start, range->start + size}))
            return false;
    }
    return true;
}

static bool add_old_pages(struct cp_live_heap *live, cp_range_set *pages, uint64_t *lost_bytes)
{
    struct cp_survey_findings *found = &live->survey->found;
    CP_AUTO_RANGE_SET cp_range_set anchors = {0}, recent = {0};
    if (!cp_range_set_add_all(&anchors, &found->anchors) ||
        !cp_range_set_add_all(&recent, &found->recent) || !cp_range_set_normalise(&recent))
        return false;
    cp_range_set_widen(&anchors, PAGE);
    cp_range_set_widen(&recent, PAGE);
    uint64_t room = NEEDED_MAX, restless_room = RESTLESS_MAX;
    if (!cp_range_set_subtract(&recent, &found->bulk) || !add_within(pages, &live->wanted, &room) ||
        !add_within(pages, &anchors, &room) || !add_within(pages, &recent, &room) ||
        !add_within(pages, &live->restless, &restless_room) || !cp_range_set_normalise(pages) ||
        !cp_range_set_subtract(&recent, pages))
        return false;
    *lost_bytes = cp_range_set_bytes(&recent);
    return true;
}

/* Takes out of `pages`, which are the young ones, those that can wait until after the stop. */
static cp_status leave_young(struct cp_live_heap *live, cp_range_set *pages)
{
    cp_range_set *left = &live->young_left;
    left->count = 0;
    if (!may_leave_young(live) || cp_range_set_bytes(pages) <= 2 * (uint64_t)YOUNG_IN_STOP)
        return CLRPEEK_OK;
    if (live->survey->found.collection_count != live->young_count) {
        live->young_races++;
        return CLRPEEK_CHANGED;
    }
    CP_AUTO_RANGE_SET cp_range_set restless = {0}, copied = {0}, watched = {0};
    uint64_t room = RESTLESS_MAX;
    bool done = cp_page_watch_list_restless(&live->young_pages, &restless) &&
                add_within(&copied, &restless, &room) && cp_range_set_add_all(left, pages);
    CP_FOR_EACH(run, &live->young_pages.runs)
        done = done && cp_range_set_add(&watched, run->range);
    done = done && cp_range_set_subtract(&watched, &copied) &&
           cp_range_set_subtract(pages, &watched) && cp_range_set_subtract(left, pages);
    return done ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

/* Copies `pages`, to which it adds those of the objects that hold roots. */
static bool take_instant(struct cp_live_heap *live, struct cp_heap *heap, cp_range_set *pages)
{
    struct cp_instant *instant = &live->instant;
    CP_AUTO_RANGE_SET cp_range_set holders = {0};
    uint64_t room = NEEDED_MAX;
    if (!cp_range_set_add_all(&instant->guarded, &heap->reserved))
        return false;
    cp_instant_retain(instant);
    if (live->use != CP_LIVE_COUNT)
        live->runtime->backend->roots->retain(live->runtime, &holders);
    if (!cp_range_set_normalise(&holders))
        return false;
    cp_range_set_widen(&holders, PAGE);
    if (!add_within(pages, &holders, &room) || !cp_range_set_normalise(pages) ||
        !cp_range_set_subtract(&live->young_left, pages) || !cp_instant_take(instant, pages))
        return false;
    cp_instant_install(instant, live->runtime->snapshot);
    heap->later.instant = instant;
    return true;
}

static cp_status seize_small(struct cp_live_heap *live, struct cp_heap *heap)
{
    CP_AUTO_RANGE_SET cp_range_set old = {0}, pages = {0};
    if (!add_pages_of(&old, heap, ~live->runtime->backend->heap->young_generations) ||
        !add_pages_of(&pages, heap, UINT32_MAX))
        return CLRPEEK_NO_MEMORY;
    if (cp_range_set_bytes(&old) > COPIED_HEAP_MAX) {
        live->plan = PLAN_SURVEY;
        live->has_outgrown_copy = true;
        return CLRPEEK_CHANGED;
    }
    return take_instant(live, heap, &pages) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

/* The census is all that is asked for, so the survey's memory is then free for the answer. */
static cp_status count_by_survey(struct cp_live_heap *live, struct cp_heap *heap)
{
    if (heap->state == CP_HEAP_AT_REST && live->young_races++ < YOUNG_RACES_MAX)
        cp_snapshot_resume(live->runtime->snapshot);
    cp_status status = cp_survey_take_census(live->survey, heap, &live->failure);
    if (status)
        return status;
    cp_survey_destroy(live->survey);
    live->survey = NULL;
    live->plan = PLAN_UNDECIDED;
    return CLRPEEK_OK;
}

static cp_status seize_large(struct cp_live_heap *live, struct cp_heap *heap)
{
    /* An object that is half made leaves some doubt, and another stop costs little. */
    if (heap->state == CP_HEAP_ALLOCATING && live->stops < ALLOCATING_STOPS_MAX)
        return CLRPEEK_CHANGED;
    cp_status status = cp_survey_finish(live->survey, heap, &live->failure);
    if (status)
        return status;
    struct cp_snapshot *snapshot = live->runtime->snapshot;
    bool counts = live->use == CP_LIVE_COUNT;
    if (counts && live->survey->ops->take_census)
        return count_by_survey(live, heap);
    struct cp_survey_findings *found = &live->survey->found;
    CP_AUTO_RANGE_SET cp_range_set pages = {0};
    if (!add_young_pages(&pages, heap))
        return CLRPEEK_NO_MEMORY;
    if (!counts && heap->state == CP_HEAP_AT_REST && (status = leave_young(live, &pages)))
        return status;
    /* Space that a thread is just taking would by then have objects in it. */
    if (counts && may_leave_young(live) &&
        !live->runtime->backend->heap->unsettled_generations(heap) &&
        !cp_range_set_take(&live->young_left, &pages))
        return CLRPEEK_NO_MEMORY;
    if ((!counts && !add_old_pages(live, &pages, &heap->later.lost_bytes)) ||
        !take_instant(live, heap, &pages))
        return CLRPEEK_NO_MEMORY;
    live->instant.loose = &found->bulk;
    heap->guard = cp_survey_guard(live->survey, CP_WORD_FULL);
    heap->later.survey = live->survey;
    heap->later.activity = live->activity;
    heap->later.is_surveyed = true;
    snapshot->after_resume = counts ? count_afterwards : catch_up;
    snapshot->resume_context = live;
    heap->later.was_restless =
        live->restless.count || found->collection_count != live->hashed_count;
    return CLRPEEK_OK;
}

static const struct cp_heap *recall(struct cp_live_heap *live)
{
    bool can_recall = live->plan == PLAN_SURVEY && live->survey->ops->recall;
    return can_recall ? live->survey->ops->recall(live->survey) : NULL;
}

bool cp_live_heap_seize(struct cp_live_heap *live)
{
    struct cp_snapshot *snapshot = live->runtime->snapshot;
    struct cp_heap *heap;
    if (live->plan == PLAN_HOLD || cp_heap_get_like(live->runtime, recall(live), &heap, NULL)) {
        live->plan = PLAN_HOLD;
        return true;
    }
    if (live->plan == PLAN_GO_WITHOUT) {
        heap->later.refusal = &live->failure;
        CP_AUTO_RANGE_SET cp_range_set pages = {0};
        return take_instant(live, heap, &pages);
    }
    cp_status status =
        live->plan == PLAN_SURVEY ? seize_large(live, heap) : seize_small(live, heap);
    if (!status)
        return true;
    cp_snapshot_resume(snapshot);
    cp_instant_remove(&live->instant);
    live->young_left.count = 0;
    if (cp_snapshot_overran(snapshot))
        cp_watch_fail_overrun(&snapshot->watch, &live->failure);
    else if (status == CLRPEEK_NO_MEMORY)
        cp_error_set(&live->failure, status, "out of memory");
    else if (status == CLRPEEK_CHANGED && ++live->stops == STOPS_MAX)
        cp_error_set(&live->failure, CLRPEEK_CHANGED,
                     "each of %d stops came just after a full collection or a large promotion; try "
                     "again, or hold the process for the whole read with --exact",
                     STOPS_MAX);
    return false;
}

bool cp_live_heap_has_instant(const struct cp_live_heap *live)
{
    return live->plan != PLAN_HOLD;
}

/* ---- Trying again ---- */

/* A full collection may also come after the last scan. It then shows only in pages that had changed
 * when they were read, and to copy those would not help. */
static bool was_overtaken(const struct cp_live_heap *live, const struct cp_heap *heap)
{
    return heap->later.is_overtaken ||
           (live->instant.wanted.count && !cp_guard_holds(&heap->guard, live->runtime->source));
}

bool cp_live_heap_is_worth_retaking(const struct cp_live_heap *live, const struct cp_notes *notes)
{
    const struct cp_heap *heap = live->runtime->heap;
    if (!heap || !heap->later.is_surveyed)
        return false;
    if (live->has_lost_young)
        return true;
    bool lacks_some = heap->later.is_overtaken || notes->gaps & CP_DOMAIN_HEAP;
    if (lacks_some && was_overtaken(live, heap))
        return live->overtaken < OVERTAKEN_MAX;
    CP_AUTO_RANGE_SET cp_range_set wanted = {0};
    const uint64_t limits[] = {WANTED_MAX, WANTED_AGAIN_MAX};
    return live->seekings < CP_COUNT_OF(limits) && lacks_some &&
           cp_range_set_add_all(&wanted, &live->instant.wanted) &&
           cp_range_set_normalise(&wanted) && wanted.count &&
           cp_range_set_bytes(&wanted) <= limits[live->seekings];
}

/* A young page will hold other objects by the next stop, which then has to copy them all. If they
 * are few it does so in any case, since it may be the last try. */
static void keep_wanted(struct cp_live_heap *live, const struct cp_heap *heap)
{
    CP_AUTO_RANGE_SET cp_range_set young = {0};
    cp_range_set *wanted = &live->instant.wanted;
    bool done = add_pages_of(&young, heap, live->runtime->backend->heap->young_generations) &&
                cp_range_set_normalise(wanted);
    uint64_t bytes = cp_range_set_bytes(wanted);
    done = done && cp_range_set_subtract(wanted, &young);
    if (cp_range_set_bytes(wanted) < bytes || cp_range_set_bytes(&young) <= COPIED_HEAP_MAX)
        live->young_races = YOUNG_RACES_MAX;
    if (!done || !cp_range_set_add_all(&live->wanted, wanted) ||
        !cp_range_set_normalise(&live->wanted))
        live->wanted.count = 0;
}

void cp_live_heap_release(struct cp_live_heap *live)
{
    const struct cp_heap *heap = live->runtime->heap;
    bool is_overtaken = heap && was_overtaken(live, heap);
    if (is_overtaken) {
        cp_survey_void(live->survey);
        live->plan = PLAN_UNDECIDED;
        live->overtaken++;
        live->seekings = 0;
        live->wanted.count = 0;
    }
    if (live->has_lost_young) {
        live->failure.status = CLRPEEK_OK;
        live->young_races++;
        live->has_lost_young = false;
    } else if (heap && !is_overtaken) {
        live->seekings++;
        keep_wanted(live, heap);
    }
    live->instant.wanted.count = live->young_left.count = 0;
    cp_instant_remove(&live->instant);
    live->has_hashed = false;
    live->stops = 0;
}
