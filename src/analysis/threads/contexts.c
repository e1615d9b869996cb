/* Sync over async: a thread that has a SynchronizationContext blocks on a task, while a method that
 * the task needs is ready to resume on that very context. */
#include "analysis/threads/survey.h"

enum {
    /* Through the objects near all contexts, from which the whole heap may be reached. */
    CONTEXT_STEPS_MAX = 100 * 1000,
    STRUCT_DEPTH_MAX = 6,
};

/* A breadth-first search. A zeroed one is empty. */
struct search {
    cp_objects found;
    struct cp_map seen;
    size_t next;
};

static void search_deinit(struct search *search)
{
    cp_vector_deinit(&search->found);
    cp_map_deinit(&search->seen);
}

static void reach(struct cp_survey *survey, struct search *search, struct cp_datum object)
{
    if (object.shape && !cp_map_get(&search->seen, object.address))
        cp_survey_check(survey, cp_map_put(&search->seen, object.address, search) &&
                                    cp_vector_push(&search->found, object));
}

static bool may_step(struct cp_survey *survey)
{
    return ++survey->tasks.context_steps <= CONTEXT_STEPS_MAX && cp_survey_step(survey);
}

struct cp_datum cp_survey_context_of(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    struct cp_datum object = cp_survey_thread_object(survey, thread);
    struct cp_datum execution = cp_datum_field(object, CP_FIELD_THREAD_EXECUTION_CONTEXT);
    return cp_datum_follow(cp_datum_exists(execution) ? execution : object,
                           CP_FIELD_SYNCHRONIZATION_CONTEXT);
}

static void report_unresumed(struct cp_survey *survey, struct cp_surveyed *thread,
                             const struct cp_async_call *call)
{
    const char *description = cp_arena_printf(
        survey->runtime->arena,
        "It blocks on a task while it has the synchronization context %s. What %s awaited has "
        "finished, and the method has not been resumed. If that context runs its work only on this "
        "thread, it never will be.",
        thread->wait.context, call->frame->method ? call->frame->method : "an async method");
    cp_survey_add_hazard(
        survey, (struct clrpeek_hazard){CLRPEEK_HAZARD_SYNC_OVER_ASYNC, false, &thread->activity,
                                        description,
                                        "Await the task instead of calling Wait or Result, or add "
                                        "ConfigureAwait(false) to the awaits beneath it."});
}

/* The objects that a reference, or the references within a struct, refer to. */
static void reach_through(struct cp_survey *survey, struct search *search, struct cp_datum datum,
                          unsigned depth)
{
    const struct cp_shape *shape = cp_datum_shape(datum);
    if (!shape) {
        reach(survey, search, cp_datum_object(datum));
        return;
    }
    bool has_references =
        shape->kind == CP_SHAPE_ARRAY &&
        (shape->element.kind == CP_SLOT_STRUCT || shape->element.kind == CP_SLOT_REFERENCE);
    uint64_t count = has_references ? cp_datum_length(datum) : shape->field_count;
    for (uint64_t i = 0; depth < STRUCT_DEPTH_MAX && i < count && may_step(survey); i++) {
        struct cp_datum inner =
            has_references ? cp_datum_element(datum, i) : cp_datum_member(datum, &shape->fields[i]);
        reach_through(survey, search, inner, depth + 1);
    }
}

/* `dependents` has those of the calls that were tried before, none of which led to `task`. */
static bool holds_up(struct cp_survey *survey, struct search *dependents,
                     const struct cp_async_call *call, uint64_t task)
{
    reach(survey, dependents, cp_object_at(survey->runtime, call->task));
    while (dependents->next < dependents->found.count && !cp_map_get(&dependents->seen, task)) {
        struct cp_datum each = dependents->found.items[dependents->next++];
        struct cp_items all = cp_async_continuations(each);
        for (uint64_t next; cp_survey_step(survey) && cp_items_next(&all, &next);)
            reach(survey, dependents, cp_survey_dependent_of(survey, each, next));
    }
    return cp_map_get(&dependents->seen, task);
}

/* A context keeps what is posted to it in a queue of its own design, so this looks nearby. */
static bool find_posted(struct cp_survey *survey, struct cp_datum context, uint64_t task,
                        struct cp_async_call *call)
{
    CP_CLEANUP(search_deinit) struct search near = {0};
    CP_CLEANUP(search_deinit) struct search dependents = {0};
    reach(survey, &near, context);
    while (near.next < near.found.count) {
        struct cp_datum object = near.found.items[near.next++];
        if (!cp_async_call_resumed_by(&survey->tasks.reader, object, call))
            reach_through(survey, &near, object, 0);
        else if (cp_async_is_ready(call) && holds_up(survey, &dependents, call, task))
            return true;
    }
    return false;
}

/* Whether there may be async methods behind a task, to which it has no link. */
static bool may_hide_methods(struct cp_survey *survey, struct cp_datum task)
{
    const struct cp_classlib *library = cp_classlib_of(survey->runtime);
    bool has_boxes = cp_classlib_row(library, CP_ROW_TYPE, CP_TYPE_MACHINE_BOX);
    return cp_survey_is_join(task) ||
           (!has_boxes && cp_classlib_names_type(library, CP_TYPE_BARE_TASK, task.shape->name));
}

void cp_survey_check_context(struct cp_survey *survey, struct cp_surveyed *thread,
                             struct cp_datum task, struct cp_datum last)
{
    struct cp_async_call call;
    bool is_ready =
        cp_async_call_of_task(&survey->tasks.reader, last, &call) && cp_async_is_ready(&call);
    if (!is_ready && !may_hide_methods(survey, last))
        return;
    /* ConfigureAwait may have been given either value, so then the context has to show it. */
    bool wants_context = is_ready && cp_async_wants_context(&call);
    if (wants_context ||
        find_posted(survey, cp_survey_context_of(survey, thread), task.address, &call))
        report_unresumed(survey, thread, &call);
    else
        cp_note_gap(survey->runtime->notes, CP_WAITS_UNKNOWN,
                    "whether the task that thread %d waits for needs that thread's synchronization "
                    "context is unknown",
                    thread->sketch.tid);
}
