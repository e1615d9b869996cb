#include "analysis/threads/explain.h"

#include "analysis/stacks.h"
#include "analysis/threads/survey.h"
#include "runtime/heap.h"

static const char ACTIVITY[] = "reading what threads wait for";

/* Pairs each stack with its thread, and reads its frames. */
static void enrol(struct cp_survey *survey, const struct clrpeek_stacks *stacks,
                  struct cp_sleeper *sleepers)
{
    const cp_os_threads *threads = &survey->runtime->snapshot->threads;
    struct cp_map by_tid = {0};
    for (size_t i = 0; i < threads->count; i++) {
        sleepers[i].thread = &threads->items[i];
        cp_survey_check(survey, cp_map_put(&by_tid, (uint64_t)threads->items[i].tid, &sleepers[i]));
    }
    for (size_t i = 0; i < stacks->thread_count && !survey->is_out_of_memory; i++) {
        struct cp_sleeper *sleeper = cp_map_get(&by_tid, (uint64_t)stacks->threads[i]->tid);
        struct cp_surveyed *thread = &survey->threads[survey->count++];
        struct clrpeek_thread *stack = &thread->sketch;
        *thread = (struct cp_surveyed){
            .activity.thread = stack, .sketch = *stacks->threads[i], .sleeper = sleeper};
        survey->ops->identify(survey->runtime, sleeper->thread, stack);
        cp_survey_read_frames(survey, thread, sleeper);
        cp_survey_check(survey, cp_map_put(&survey->by_namespace_tid,
                                           (uint64_t)sleeper->thread->namespace_tid, thread));
        if (stack->managed_id)
            cp_survey_check(survey, cp_map_put(&survey->by_managed_id, stack->managed_id, thread));
    }
    cp_map_deinit(&by_tid);
}

/* A timed call also sleeps without a timeout, as when it waits for a collection to end. So the
 * runtime has to confirm that the thread is in the program's own wait. */
static void settle_timeout(struct cp_survey *survey, struct cp_surveyed *thread)
{
    bool is_confirmed = survey->ops->sleeps_on ? thread->wait.object != 0
                                               : thread->activity.state == CLRPEEK_THREAD_WAITING;
    if ((thread->wait.flags & CLRPEEK_WAIT_ENDLESS) || (thread->is_on_condition && is_confirmed))
        thread->wait.flags = CLRPEEK_WAIT_ENDLESS;
}

/* A live thread may just be waking from an event, whose record of it is gone. */
static bool lacks_subject(const struct cp_survey *survey, const struct cp_surveyed *thread)
{
    bool is_lock = thread->wait.kind < CLRPEEK_WAIT_THREAD;
    return !thread->wait.object && thread->call != CP_CALL_HANDLES &&
           (!survey->runtime->source->live || (is_lock && thread->is_on_condition));
}

static cp_status find_waits(struct cp_survey *survey, bool are_objects_sound,
                            struct clrpeek_error *error)
{
    const struct cp_snapshot *snapshot = survey->runtime->snapshot;
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < survey->count && !status; i++) {
        struct cp_surveyed *thread = &survey->threads[i];
        if (thread->call == CP_CALL_NONE || thread->call == CP_CALL_SLEEP)
            continue;
        thread->activity.wait = &thread->wait;
        if (are_objects_sound)
            cp_survey_find_subject(survey, thread);
        settle_timeout(survey, thread);
        if (are_objects_sound && lacks_subject(survey, thread))
            cp_note_gap(survey->runtime->notes, "what thread %d waits for cannot be read",
                        thread->activity.thread->tid);
        status = cp_snapshot_poll(snapshot, ACTIVITY, i, survey->count, error);
    }
    if (!status)
        cp_survey_name_subjects(survey);
    for (size_t i = 0; i < survey->count && !status; i++) {
        cp_survey_find_owners(survey, &survey->threads[i]);
        status = cp_snapshot_poll(snapshot, ACTIVITY, survey->count, survey->count, error);
    }
    return status;
}

static cp_status add_hazard(void *context, const struct cp_os_thread *thread,
                            const struct clrpeek_hazard *found)
{
    struct cp_survey *survey = context;
    struct clrpeek_hazard hazard = *found;
    const struct cp_surveyed *culprit =
        thread ? cp_map_get(&survey->by_namespace_tid, (uint64_t)thread->namespace_tid) : NULL;
    hazard.thread = culprit ? &culprit->activity : NULL;
    cp_survey_add_hazard(survey, hazard);
    return CLRPEEK_OK;
}

static cp_status run_survey(struct cp_survey *survey, struct clrpeek_threads *answer,
                            struct clrpeek_error *error)
{
    struct cp_runtime *runtime = survey->runtime;
    size_t count = answer->stacks->thread_count;
    struct cp_sleeper *sleepers = cp_arena_new(runtime->arena, struct cp_sleeper, count);
    const struct clrpeek_activity **activities =
        cp_arena_new(runtime->arena, const struct clrpeek_activity *, count);
    survey->threads = cp_arena_new(runtime->arena, struct cp_surveyed, count);
    if (!sleepers || !activities || !survey->threads)
        return cp_fail_no_memory(error);
    enrol(survey, answer->stacks, sleepers);
    if (survey->is_out_of_memory ||
        (survey->ops->audit && survey->ops->audit(runtime, sleepers, add_hazard, survey)))
        return cp_fail_no_memory(error);

    bool are_objects_sound = runtime->backend->heap->state(runtime) != CP_HEAP_COLLECTING;
    if (!are_objects_sound)
        cp_note_gap(runtime->notes,
                    "a collection is moving objects, so locks and queues are not read");
    cp_status status = find_waits(survey, are_objects_sound, error);
    if (status)
        return status;
    cp_survey_find_deadlocks(survey);
    answer->pool = are_objects_sound ? cp_survey_pool(survey) : NULL;

    for (size_t i = 0; i < count; i++)
        activities[i] = &survey->threads[i].activity;
    answer->threads = activities;
    answer->thread_count = count;
    answer->deadlocks = cp_survey_keep(survey, &survey->deadlocks);
    answer->deadlock_count = survey->deadlocks.count;
    answer->hazards = cp_survey_keep(survey, &survey->hazards);
    answer->hazard_count = survey->hazards.count;
    if (survey->is_out_of_memory)
        return cp_fail_no_memory(error);
    return cp_snapshot_poll(runtime->snapshot, ACTIVITY, count, count, error);
}

static void survey_deinit(struct cp_survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        cp_vector_deinit(&survey->threads[i].held);
        cp_vector_deinit(&survey->threads[i].owners);
    }
    cp_map_deinit(&survey->by_managed_id);
    cp_map_deinit(&survey->by_namespace_tid);
    cp_map_deinit(&survey->non_objects);
    cp_map_deinit(&survey->twins);
    cp_survey_tasks_deinit(&survey->tasks);
    cp_vector_deinit(&survey->readers);
    cp_vector_deinit(&survey->deadlocks);
    cp_vector_deinit(&survey->hazards);
}

/* The pause needs only the methods on each stack. Lines can take long, with symbols to be found. */
static cp_status walk_for_users(struct cp_survey *survey, bool resumes,
                                struct clrpeek_threads *answer, struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    if (resumes) {
        cp_snapshot_resume(survey->runtime->snapshot);
        status = cp_stacks_walk(survey->runtime, 0, &answer->stacks, error);
    }
    for (size_t i = 0; !status && i < survey->count; i++) {
        survey->threads[i].activity.thread = answer->stacks->threads[i];
        cp_survey_choose_frames(&survey->threads[i].activity);
    }
    return status;
}

cp_status cp_threads_explain(struct cp_runtime *runtime, bool resumes,
                             const struct clrpeek_threads **threads, struct clrpeek_error *error)
{
    struct clrpeek_threads *answer = cp_arena_new(runtime->arena, struct clrpeek_threads, 1);
    if (!answer)
        return cp_fail_no_memory(error);
    struct cp_survey survey = {
        .runtime = runtime,
        .ops = runtime->backend->waits,
        .tasks.graph = {.runtime = runtime, .skips_lines = true},
    };
    resumes &= runtime->source->live;
    uint64_t flags = resumes ? CLRPEEK_STACKS_NO_IL_OFFSETS | CP_STACK_FRAMES_ONLY : 0;
    cp_status status = cp_snapshot_require_frozen(runtime->snapshot, error);
    if (!status)
        status = cp_stacks_walk(runtime, flags, &answer->stacks, error);
    if (!status)
        status = run_survey(&survey, answer, error);
    if (!status)
        status = walk_for_users(&survey, resumes, answer, error);
    survey_deinit(&survey);
    if (!status)
        *threads = answer;
    return status;
}
