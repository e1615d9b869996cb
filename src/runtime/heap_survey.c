#include "runtime/heap_survey.h"

#include "base/clock.h"
#include "target/procfs.h"

enum {
    PATIENCE_MS = 30 * 1000,
    SHORTEST_NAP = 100 * CP_MICROSECOND,
    LONGEST_NAP = 20 * CP_MILLISECOND,
    NEXT_COLLECTION_WAIT = 40 * CP_MILLISECOND,

    FULL_COLLECTIONS_MAX = 8,
    BULK_MIN = 64 << 10,
};

cp_status cp_survey_create(struct cp_runtime *runtime, const struct cp_watch *terms,
                           struct cp_survey **survey, struct clrpeek_error *error)
{
    return runtime->backend->heap->create_survey(runtime, terms, survey, error);
}

static void forget_old_space(struct cp_survey_findings *found)
{
    cp_vector_deinit(&found->covered);
    cp_vector_deinit(&found->bulk);
    cp_vector_deinit(&found->anchors);
    cp_vector_deinit(&found->recent);
}

void cp_survey_destroy(struct cp_survey *survey)
{
    if (!survey)
        return;
    forget_old_space(&survey->found);
    cp_vector_deinit(&survey->found.young);
    survey->ops->destroy(survey);
}

cp_status cp_survey_measure(struct cp_survey *survey, struct clrpeek_error *error)
{
    return survey->ops->measure(survey, error);
}

cp_status cp_survey_advance(struct cp_survey *survey, bool *is_stuck, struct clrpeek_error *error)
{
    struct clrpeek_error cause;
    cp_status status = survey->counts.count
                           ? CLRPEEK_OK
                           : survey->ops->find_counts(survey, survey->counts.addresses, &cause);
    if (status)
        return cp_fail(error, status,
                       "%s, so the heap can be read only while the process is held; use --exact",
                       cause.message);
    survey->counts.count = CP_WORD_COUNT;
    return survey->ops->advance(survey, is_stuck, error);
}

cp_status cp_survey_finish(struct cp_survey *survey, const struct cp_heap *heap,
                           struct clrpeek_error *error)
{
    if (heap->state == CP_HEAP_CONCURRENT)
        cp_survey_void(survey);
    bool is_at_rest = heap->state == CP_HEAP_AT_REST || heap->state == CP_HEAP_ALLOCATING;
    return is_at_rest ? survey->ops->finish(survey, heap, error) : CLRPEEK_CHANGED;
}

cp_status cp_survey_take_census(struct cp_survey *survey, struct cp_heap *heap,
                                struct clrpeek_error *error)
{
    return survey->ops->take_census(survey, heap, error);
}

/* ---- Full collections ---- */

void cp_survey_void(struct cp_survey *survey)
{
    survey->is_void = survey->found.covered.count;
}

bool cp_survey_is_overtaken(struct cp_survey *survey, const struct cp_guard *now)
{
    for (size_t word = 0; word <= CP_WORD_FULL; word++) {
        if (survey->counts.values[word] != now->values[word])
            cp_survey_void(survey);
    }
    return survey->is_void;
}

cp_status cp_survey_restart(struct cp_survey *survey, struct clrpeek_error *error)
{
    if (survey->found.restarts + 1 >= FULL_COLLECTIONS_MAX)
        return cp_fail(error, CLRPEEK_CHANGED,
                       "a full collection overtook each of %d tries to read the heap while the "
                       "process ran; " CP_SURVEY_ADVICE,
                       FULL_COLLECTIONS_MAX);
    forget_old_space(&survey->found);
    if (survey->glimpses)
        cp_page_watch_clear(survey->glimpses);
    survey->found.restarts++;
    survey->is_void = false;
    return CLRPEEK_OK;
}

/* ---- Waiting ---- */

static bool is_stopped_by_signal(const struct cp_source *source)
{
    struct cp_proc_status status;
    return cp_proc_read_status(source->pid, &status) && status.state == 'T';
}

cp_status cp_survey_list_at_rest(struct cp_survey *survey, struct cp_guard *now, bool *is_stuck,
                                 struct clrpeek_error *error)
{
    struct cp_source *source = survey->source;
    *now = survey->counts;
    struct cp_guard first = {0};
    for (uint64_t began = cp_now();;) {
        if (!cp_guard_arm(now, source))
            return cp_fail(error, CLRPEEK_UNMAPPED, "the collector's counts cannot be read");
        first = first.count ? first : *now;
        if (!survey->first_ns) {
            survey->first_ns = began;
            survey->first_count = now->values[CP_WORD_ANY];
        }
        enum cp_heap_state state;
        cp_status status = survey->ops->try_listing(survey, now, &state, error);
        if (status || state == CP_HEAP_AT_REST)
            return status;

        if (state == CP_HEAP_CONCURRENT)
            cp_survey_void(survey);
        uint64_t waited = cp_now() - began;
        bool is_late = waited / CP_MILLISECOND >= PATIENCE_MS;
        if (is_late && (state == CP_HEAP_CONCURRENT || !cp_guard_holds(&first, source)))
            return cp_fail(error, CLRPEEK_CHANGED,
                           "for %d s a full collection was under way, or one collection followed "
                           "another; " CP_SURVEY_ADVICE,
                           PATIENCE_MS / 1000);
        if ((*is_stuck = is_late || is_stopped_by_signal(source)))
            return CLRPEEK_OK;
        status = cp_watch_report(survey->terms, "waiting for a collection to end", 0, 0, error);
        if (status)
            return status;
        cp_nap(cp_min(SHORTEST_NAP + waited / 8, LONGEST_NAP));
    }
}

void cp_survey_await_collection(struct cp_survey *survey)
{
    struct cp_guard now = survey->counts;
    uint64_t deadline = cp_now() + NEXT_COLLECTION_WAIT;
    if (!cp_guard_arm(&now, survey->source))
        return;
    uint64_t collections = now.values[CP_WORD_ANY] - survey->first_count;
    if (collections * NEXT_COLLECTION_WAIT < cp_now() - survey->first_ns)
        return;
    while (cp_now() < deadline && cp_guard_holds(&now, survey->source))
        cp_nap(5 * SHORTEST_NAP);
}

bool cp_survey_add_bulk(cp_range_set *bulk, struct cp_range object)
{
    struct cp_range body = {cp_align_up(object.start + CP_WATCHED_PAGE / 2, CP_WATCHED_PAGE),
                            cp_align_down(object.end - CP_POINTER_SIZE, CP_WATCHED_PAGE)};
    return cp_range_size(object) < BULK_MIN || cp_range_set_add(bulk, body);
}
