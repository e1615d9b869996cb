/* Which threads a task depends on. Walking the heap would take too long, so links are followed from
 * both ends: from a task that is waited for to what it awaits, which only CoreCLR records, and from
 * each task that is running to its continuations, which also leads through WhenAll and Task.Run. */
#include "analysis/threads/survey.h"

enum {
    CHAIN_MAX = 1000,
    TASK_MAX = 200 * 1000,
    /* These bound the pause. Past them an owner is unknown. */
    STEPS_FROM_ONE_MAX = 2000,
    STEPS_MAX = 100 * 1000,
    POSTED_DEPTH_MAX = 6,
};

void cp_survey_tasks_deinit(struct cp_task_survey *tasks)
{
    cp_async_graph_deinit(&tasks->graph);
    cp_map_deinit(&tasks->needs);
}

static bool is_pending(struct cp_datum task)
{
    return task.shape && cp_async_is_task(task.runtime, task.shape) && !cp_async_is_complete(task);
}

/* ---- From a task to those that cannot end before it ---- */

/* A breadth-first search. A zeroed one is empty. */
struct search {
    CP_VECTOR(struct cp_datum) found;
    struct cp_map seen;
    size_t steps;
};

static void search_deinit(struct search *search)
{
    cp_vector_deinit(&search->found);
    cp_map_deinit(&search->seen);
}

static bool may_step(struct cp_survey *survey, struct search *search)
{
    return ++search->steps <= STEPS_FROM_ONE_MAX && ++survey->tasks.steps <= STEPS_MAX;
}

static void reach(struct cp_survey *survey, struct search *search, struct cp_datum object)
{
    if (object.shape && !cp_map_get(&search->seen, object.address))
        cp_survey_check(survey, cp_map_put(&search->seen, object.address, search) &&
                                    cp_vector_push(&search->found, object));
}

static struct cp_datum dependent_of(struct cp_survey *survey, struct cp_datum task,
                                    uint64_t address)
{
    struct cp_datum continuation = cp_object_at(survey->runtime, address);
    struct cp_async_call call;
    if (cp_async_call_resumed_by(&survey->tasks.graph, continuation, &call))
        return cp_object_at(survey->runtime,
                            cp_async_awaited_by(call.awaiter).address == task.address ? call.task
                                                                                      : 0);
    struct cp_datum join = cp_async_waiter_of(continuation);
    return cp_async_needs_all(join) ? join : cp_object_at(survey->runtime, 0);
}

static void reach_dependents(struct cp_survey *survey, struct search *search)
{
    for (size_t next = 0; next < search->found.count; next++) {
        struct cp_datum task = search->found.items[next];
        struct cp_continuations all =
            cp_async_continuations(cp_datum_object(cp_datum_field(task, "m_continuationObject")));
        for (uint64_t i = 0; i < all.count && may_step(survey, search); i++)
            reach(survey, search, dependent_of(survey, task, cp_async_continuation_at(all, i)));
    }
}

/* ---- The tasks that threads are running ---- */

static struct cp_datum current_task(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    return cp_survey_static(survey, CP_THREADING ".Tasks.Task", "t_currentTask", thread);
}

static void add_need(struct cp_survey *survey, struct cp_datum task,
                     const struct cp_surveyed *thread)
{
    struct cp_need need = {thread, cp_map_get(&survey->tasks.needs, task.address)};
    struct cp_need *kept = cp_survey_copy(survey, &need, sizeof(need));
    cp_survey_check(survey, kept && cp_map_put(&survey->tasks.needs, task.address, kept));
}

static void list_current_tasks(struct cp_survey *survey)
{
    for (size_t i = 0; !survey->tasks.has_current_tasks && i < survey->count; i++) {
        struct cp_datum task = current_task(survey, &survey->threads[i]);
        if (is_pending(task))
            add_need(survey, task, &survey->threads[i]);
    }
    survey->tasks.has_current_tasks = true;
}

static bool runs_delegate(const struct clrpeek_frame *frame)
{
    return frame->method &&
           cp_starts_with(frame->method, CP_THREADING ".Tasks.Task.ExecuteWithThreadLocal(");
}

static bool resumes_method(const struct clrpeek_frame *frame)
{
    return frame->method &&
           cp_starts_with(frame->method,
                          "System.Runtime.CompilerServices.AsyncTaskMethodBuilder") &&
           strstr(frame->method, "StateMachineBox");
}

struct stack_search {
    struct cp_survey *survey;
    struct search *search;
    const struct clrpeek_thread *stack;
    size_t frame; /* roots come innermost first */
};

static cp_status reach_if_run(void *context, const struct cp_root *root)
{
    struct stack_search *state = context;
    const struct clrpeek_thread *stack = state->stack;
    if (!root->frame)
        return root->kind == CLRPEEK_ROOT_THREAD_STATIC ? CLRPEEK_CANCELLED : CLRPEEK_OK;
    while (state->frame + 1 < stack->frame_count &&
           stack->frames[state->frame + 1]->sp <= root->frame->sp)
        state->frame++;
    const struct clrpeek_frame *frame = stack->frames[state->frame];
    bool is_exact = !(root->flags & (CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE));
    if (!is_exact || frame->pc != root->frame->pc ||
        !(runs_delegate(frame) || resumes_method(frame)))
        return CLRPEEK_OK;
    struct cp_datum task = cp_object_at(state->survey->runtime, root->value);
    struct cp_async_call call;
    if (is_pending(task) &&
        (runs_delegate(frame) ||
         (cp_async_call_of_task(&state->survey->tasks.graph, task, &call) && call.is_running)))
        reach(state->survey, state->search, task);
    return CLRPEEK_OK;
}

/* A thread's current task is neither an async method nor one that runs another within its Wait.
 * Only exact roots prove that a thread runs those. */
static void reach_tasks_on_stack(struct cp_survey *survey, struct search *search,
                                 const struct cp_surveyed *thread)
{
    size_t delegates = 0, methods = 0;
    for (size_t i = 0; i < thread->sketch.frame_count; i++) {
        delegates += runs_delegate(thread->sketch.frames[i]);
        methods += resumes_method(thread->sketch.frames[i]);
    }
    if (survey->ops->sleeps_on || (delegates < 2 && !methods))
        return;
    struct stack_search state = {survey, search, &thread->sketch, 0};
    struct clrpeek_error ignored;
    survey->runtime->backend->roots->thread_roots(survey->runtime, thread->sleeper->thread,
                                                  reach_if_run, &state, &ignored);
}

static void list_dependents(struct cp_survey *survey)
{
    for (size_t i = 0; !survey->tasks.has_dependents && i < survey->count; i++) {
        const struct cp_surveyed *thread = &survey->threads[i];
        CP_CLEANUP(search_deinit) struct search search = {0};
        struct cp_datum current = current_task(survey, thread);
        if (is_pending(current))
            reach(survey, &search, current);
        reach_tasks_on_stack(survey, &search, thread);
        reach_dependents(survey, &search);
        CP_FOR_EACH(task, &search.found)
            add_need(survey, *task, thread);
    }
    survey->tasks.has_dependents = true;
}

/* ---- Methods that wait for the blocked thread's own context ---- */

static struct cp_datum context_of(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    struct cp_datum object =
        cp_object_at(runtime, runtime->backend->values->thread_object(runtime, thread));
    struct cp_datum context = cp_datum_field(object, "_synchronizationContext");
    if (!cp_datum_exists(context))
        context = cp_datum_field(cp_datum_field(object, "m_ExecutionContext"), "_syncContext");
    return cp_datum_object(context);
}

static bool is_ready_to_resume(const struct cp_async_call *call)
{
    struct cp_datum awaited = cp_async_awaited_by(call->awaiter);
    return !call->is_running && awaited.shape && cp_async_is_task(awaited.runtime, awaited.shape) &&
           cp_async_is_complete(awaited);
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
    const struct cp_shape *shape = cp_async_shape_of(datum);
    if (!shape) {
        reach(survey, search, cp_datum_object(datum));
        return;
    }
    bool has_references =
        shape->kind == CP_SHAPE_ARRAY &&
        (shape->element.kind == CP_SLOT_STRUCT || shape->element.kind == CP_SLOT_REFERENCE);
    uint64_t count = has_references ? cp_datum_length(datum) : shape->field_count;
    for (uint64_t i = 0; depth < POSTED_DEPTH_MAX && i < count && may_step(survey, search); i++)
        reach_through(survey, search,
                      has_references ? cp_datum_element(datum, i)
                                     : cp_datum_field(datum, shape->fields[i].name),
                      depth + 1);
}

static bool holds_up(struct cp_survey *survey, const struct cp_async_call *call, uint64_t task)
{
    CP_CLEANUP(search_deinit) struct search search = {0};
    reach(survey, &search, cp_object_at(survey->runtime, call->task));
    reach_dependents(survey, &search);
    return cp_map_get(&search.seen, task);
}

/* A context keeps what is posted to it in a queue of its own design, so this looks nearby. */
static bool find_posted(struct cp_survey *survey, struct cp_datum context, uint64_t task,
                        struct cp_async_call *call)
{
    CP_CLEANUP(search_deinit) struct search search = {0};
    reach(survey, &search, context);
    for (size_t next = 0; next < search.found.count; next++) {
        struct cp_datum object = search.found.items[next];
        if (!cp_async_call_resumed_by(&survey->tasks.graph, object, call))
            reach_through(survey, &search, object, 0);
        else if (is_ready_to_resume(call) && holds_up(survey, call, task))
            return true;
    }
    return false;
}

/* ---- From a task that is waited for ---- */

/* Gives the last pending task of the chain of awaits. If that is an async method's, `*call` is its
 * call; otherwise its frame is NULL. */
static struct cp_datum follow_awaits(struct cp_survey *survey, struct cp_datum task,
                                     struct cp_async_call *call)
{
    for (unsigned i = 0; i < CHAIN_MAX && cp_async_call_of_task(&survey->tasks.graph, task, call);
         i++) {
        struct cp_datum awaited = cp_async_awaited_by(call->awaiter);
        if (call->is_running || !is_pending(awaited))
            return task;
        task = awaited;
    }
    *call = (struct cp_async_call){0};
    return task;
}

static void add_owner(struct cp_survey *survey, struct cp_surveyed *thread,
                      const struct cp_surveyed *owner)
{
    CP_FOR_EACH(each, &thread->owners) {
        if (*each == &owner->activity)
            return;
    }
    cp_survey_check(survey, cp_vector_push(&thread->owners, &owner->activity));
}

/* False if no thread is known that the task depends on. */
static bool add_owners(struct cp_survey *survey, struct cp_surveyed *thread, struct cp_datum task,
                       struct cp_datum context)
{
    struct cp_async_call call;
    struct cp_datum last = follow_awaits(survey, task, &call);
    list_current_tasks(survey);
    /* On Mono, any task may be an async method's. */
    bool may_be_joined = call.is_running || cp_async_needs_all(last) || survey->ops->sleeps_on ||
                         cp_datum_bits(cp_datum_field(last, "m_action"));
    if (may_be_joined && !cp_map_get(&survey->tasks.needs, last.address))
        list_dependents(survey);
    const struct cp_need *needs = cp_map_get(&survey->tasks.needs, last.address);
    for (const struct cp_need *need = needs; need; need = need->next)
        add_owner(survey, thread, need->thread);
    if (needs || !thread->wait.context)
        return needs;

    const char *awaiter = call.frame && call.awaiter.slot ? call.awaiter.slot->type_name : NULL;
    if ((awaiter && !strstr(awaiter, "Configured") && is_ready_to_resume(&call)) ||
        find_posted(survey, context, task.address, &call))
        report_unresumed(survey, thread, &call);
    return false;
}

static const char *method_of(struct cp_survey *survey, struct cp_datum task)
{
    struct cp_async_call call;
    if (cp_async_call_of_task(&survey->tasks.graph, task, &call))
        return call.frame->method;
    struct cp_async_node node = {0};
    cp_async_describe(&survey->tasks.graph, task, &node);
    return node.frame ? node.frame->transition : node.end.method;
}

void cp_survey_find_task_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_datum context = context_of(survey->runtime, thread->sleeper->thread);
    thread->wait.context = context.shape ? context.shape->name : NULL;
    struct cp_datum list = cp_datum_object(cp_datum_field(thread->subject, "_items"));
    bool is_single = thread->call == CP_CALL_TASK;
    if (is_single)
        thread->wait.method = method_of(survey, thread->subject);
    for (uint32_t i = 0; i < (is_single ? 1 : cp_min(cp_datum_length(list), TASK_MAX)); i++) {
        struct cp_datum task =
            is_single ? thread->subject : cp_datum_object(cp_datum_element(list, i));
        if (is_pending(task) && !add_owners(survey, thread, task, context))
            thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
    }
    cp_survey_check(survey, !survey->tasks.graph.lacks_memory);
}
