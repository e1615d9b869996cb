#include "analysis/threads/explain.h"

#include "analysis/stacks.h"
#include "analysis/threads/statics.h"
#include "analysis/threads/survey.h"
#include "runtime/heap.h"
#include "runtime/modules.h"

static const char ACTIVITY[] = "reading what threads wait for";

/* Pairs each stack with its thread, and reads its frames. */
static void enrol(struct cp_survey *survey, const struct clrpeek_stacks *stacks,
                  struct cp_native_state *natives)
{
    const cp_os_threads *threads = &survey->runtime->snapshot->threads;
    struct cp_map by_tid = {0};
    for (size_t i = 0; i < threads->count; i++) {
        natives[i].thread = &threads->items[i];
        cp_survey_check(survey, cp_map_put(&by_tid, (uint64_t)threads->items[i].tid, &natives[i]));
    }
    for (size_t i = 0; i < stacks->thread_count && !survey->is_out_of_memory; i++) {
        struct cp_native_state *native = cp_map_get(&by_tid, (uint64_t)stacks->threads[i]->tid);
        struct cp_surveyed *thread = &survey->threads[survey->count++];
        struct clrpeek_thread *stack = &thread->sketch;
        *thread = (struct cp_surveyed){
            .activity.thread = stack, .sketch = *stacks->threads[i], .native = native};
        survey->ops->identify(survey->runtime, native->thread, stack);
        cp_survey_read_frames(survey, thread, native);
        cp_survey_read_traits(survey, thread);
        cp_survey_add_waiter(survey, (struct cp_waiter){0}, NULL);
        cp_survey_check(survey, cp_map_put(&survey->by_namespace_tid,
                                           (uint64_t)native->thread->namespace_tid, thread));
        if (stack->managed_id)
            cp_survey_check(survey, cp_map_put(&survey->by_managed_id, stack->managed_id, thread));
    }
    cp_map_deinit(&by_tid);
}

static bool is_in_own_wait(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    if (survey->has_managed_waits)
        return survey->are_objects_sound && cp_managed_is_in_own_wait(survey, thread);
    if (survey->ops->is_in_own_wait)
        return survey->ops->is_in_own_wait(runtime, thread->native);
    if (thread->call != CP_CALL_HANDLES)
        return thread->wait.object != 0;
    /* All such waits share one condition variable, which is not exported. */
    uint32_t holder;
    return survey->ops->mode(runtime, thread->native->thread) != CP_MODE_SUSPENDED &&
           !cp_futex_may_be_mutex(runtime, &thread->native->futex, &holder);
}

/* An overload that takes no timeout settles it, but inlining may hide that. Then the system call
 * tells. A timed wait also sleeps without a timeout, as when it waits for a collection to end, and
 * an endless one naps between its spins. So the sleep must be shown to be the wait itself. */
static uint32_t find_timeout(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    const struct cp_futex_wait *futex = &thread->native->futex;
    if (thread->is_endless_overload)
        return CLRPEEK_WAIT_ENDLESS;
    if (!futex->address || thread->is_napping)
        return 0;
    if (futex->has_timeout)
        return CLRPEEK_WAIT_TIMED;
    return is_in_own_wait(survey, thread) ? CLRPEEK_WAIT_ENDLESS : 0;
}

/* A live thread may just be waking from an event, whose record of it is gone. */
static bool lacks_subject(const struct cp_survey *survey, const struct cp_surveyed *thread)
{
    if (thread->wait.object || thread->call == CP_CALL_HANDLES ||
        thread->call == CP_CALL_OLD_READER_WRITER)
        return false;
    bool may_have_owner = thread->wait.kind < CLRPEEK_WAIT_PULSE ||
                          thread->call == CP_CALL_HANDLE || thread->call == CP_CALL_CALLBACK;
    return !survey->runtime->source->live ||
           (may_have_owner && !(thread->wait.flags & CLRPEEK_WAIT_TIMED));
}

static void find_wait(struct cp_survey *survey, struct cp_surveyed *thread)
{
    bool is_unexplained = !thread->call && thread->activity.state == CLRPEEK_THREAD_WAITING;
    if (survey->has_managed_waits && survey->are_objects_sound &&
        (is_unexplained || thread->call == CP_CALL_JOIN))
        cp_managed_find_call(survey, thread);
    if (thread->call == CP_CALL_SPIN_LOCK && !cp_survey_find_spin_lock(survey, thread)) {
        cp_note_gap(survey->runtime->notes, CP_WAITS_UNKNOWN,
                    "thread %d spins for a SpinLock, whose holder is unknown", thread->sketch.tid);
        thread->call = CP_CALL_NONE;
    }
    if (thread->call == CP_CALL_NONE || thread->call == CP_CALL_SLEEP)
        return;
    thread->activity.wait = &thread->wait;
    if (survey->are_objects_sound && thread->call != CP_CALL_SPIN_LOCK)
        cp_survey_find_subject(survey, thread);
    thread->wait.flags = find_timeout(survey, thread);
    if (thread->call == CP_CALL_TASKS)
        thread->wait.flags |= CLRPEEK_WAIT_ALL_TASKS;
    if (survey->are_objects_sound && lacks_subject(survey, thread))
        cp_note_gap(survey->runtime->notes, CP_WAITS_UNKNOWN,
                    "what thread %d waits for cannot be read", thread->activity.thread->tid);
}

static cp_status find_waits(struct cp_survey *survey, struct clrpeek_error *error)
{
    const struct cp_snapshot *snapshot = survey->runtime->snapshot;
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < survey->count && !status; i++) {
        find_wait(survey, &survey->threads[i]);
        status = cp_snapshot_poll(snapshot, ACTIVITY, i, survey->count, error);
    }
    /* Only now, as twins are compared by the subjects that they hold. */
    for (size_t i = 0; i < survey->count && !status && survey->has_managed_waits; i++) {
        if (survey->threads[i].subject.shape)
            cp_managed_find_monitor(survey, &survey->threads[i]);
    }
    if (!status)
        cp_survey_name_subjects(survey);
    for (size_t i = 0; i < survey->count && !status; i++) {
        cp_survey_find_owners(survey, &survey->threads[i]);
        status = survey->status
                     ?: cp_snapshot_poll(snapshot, ACTIVITY, survey->count, survey->count, error);
    }
    if (survey->status && error)
        *error = survey->error;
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
    struct cp_native_state *natives = cp_arena_new(runtime->arena, struct cp_native_state, count);
    const struct clrpeek_activity **activities =
        cp_arena_new(runtime->arena, const struct clrpeek_activity *, count);
    survey->threads = cp_arena_new(runtime->arena, struct cp_surveyed, count);
    if (!natives || !activities || !survey->threads)
        return cp_fail_no_memory(error);
    survey->has_managed_waits =
        survey->ops->lock_of_monitor &&
        cp_classlib_row(cp_classlib_of(runtime), CP_ROW_TYPE, CP_TYPE_WAIT_INFO);
    enrol(survey, answer->stacks, natives);
    if (survey->is_out_of_memory ||
        (survey->ops->audit && survey->ops->audit(runtime, natives, add_hazard, survey)))
        return cp_fail_no_memory(error);

    survey->are_objects_sound = runtime->backend->heap->state(runtime) != CP_HEAP_COLLECTING;
    if (!survey->are_objects_sound)
        cp_note_gap(runtime->notes, CP_HEAP_BUSY,
                    "a collection is moving objects, so locks and queues are not read");
    cp_status status = find_waits(survey, error);
    if (status)
        return status;
    cp_survey_find_deadlocks(survey);
    answer->pool = survey->are_objects_sound ? cp_survey_pool(survey) : NULL;

    for (size_t i = 0; i < count; i++)
        activities[i] = &survey->threads[i].activity;
    answer->threads = activities;
    answer->thread_count = count;
    answer->deadlocks = cp_survey_keep(survey, &survey->deadlocks);
    answer->deadlock_count = survey->deadlocks.count;
    answer->possible_deadlocks = cp_survey_keep(survey, &survey->possible_deadlocks);
    answer->possible_deadlock_count = survey->possible_deadlocks.count;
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
    cp_map_deinit(&survey->roles);
    cp_map_deinit(&survey->twins);
    cp_map_deinit(&survey->monitors);
    cp_map_deinit(&survey->joinable);
    cp_map_deinit(&survey->holdings);
    cp_map_deinit(&survey->queues);
    cp_wait_graph_deinit(&survey->graph);
    cp_vector_deinit(&survey->doubts);
    cp_survey_tasks_deinit(&survey->tasks);
    cp_vector_deinit(&survey->readers);
    cp_vector_deinit(&survey->deadlocks);
    cp_vector_deinit(&survey->possible_deadlocks);
    cp_vector_deinit(&survey->hazards);
}

/* The pause needs only the methods on each stack. Lines can take long, with symbols to be found. */
static cp_status walk_for_users(struct cp_survey *survey, bool resumes,
                                struct clrpeek_threads *answer, struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    if (resumes)
        cp_snapshot_resume(survey->runtime->snapshot);
    if (resumes || cp_stacks_have_resumed_method(survey->runtime, answer->stacks))
        status = cp_stacks_walk(survey->runtime, CP_STACK_AWAITING, &answer->stacks, error);
    for (size_t i = 0; !status && i < survey->count; i++) {
        survey->threads[i].activity.thread = answer->stacks->threads[i];
        cp_survey_choose_frames(survey, &survey->threads[i].activity);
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
        .tasks.reader = {.runtime = runtime, .skips_lines = true},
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
    if (status)
        return status;
    cp_class_library_check(runtime);
    *threads = answer;
    return CLRPEEK_OK;
}

static cp_status pass_module(CP_UNUSED void *context,
                             CP_UNUSED const struct cp_loaded_module *module)
{
    return CLRPEEK_OK;
}

cp_status cp_threads_rehearse(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    /* A thread that is running now may be in any module at the stop. Listing them opens them. */
    struct clrpeek_error why;
    cp_status status = runtime->backend->modules->list_modules(runtime, pass_module, NULL, &why);
    if (!status)
        cp_known_statics_learn(runtime);
    struct cp_datum ignored;
    cp_static_read(runtime, CP_FIELD_POOL_QUEUE, NULL, &ignored);
    cp_static_read(runtime, CP_FIELD_POOL_LOCAL_QUEUES, NULL, &ignored);
    const struct clrpeek_threads *threads;
    if (cp_threads_explain(runtime, false, &threads, &why) != CLRPEEK_CANCELLED)
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_CANCELLED, "%s", why.message);
}
