/* Which threads a task depends on. Walking the heap would take too long, so links are followed from
 * both ends: from a task that is waited for to what it awaits, which only .NET's library records,
 * and from each task that is running to its continuations, which also leads through WhenAll,
 * WhenAny and Task.Run. Each link is read once, however many threads wait, so there is no limit on
 * them. A task that is running or joins others becomes a waiter in the survey's graph, since the
 * list of a thread's owners cannot say which of them it needs. */
#include "analysis/threads/survey.h"

struct runner {
    struct cp_surveyed *thread;
    struct runner *next;
};

struct need {
    struct cp_task_node *task;
    struct need *next;
};

/* A task that is running, or waits for one that is. */
struct cp_task_node {
    struct cp_datum task;
    struct runner *runners; /* of several, just one is right */
    bool is_current;        /* of its one runner */
    bool is_choice;
    struct need *needs;
    const struct cp_surveyed *last_waiter; /* the last thread whose search came by */
    struct cp_surveyed *answered;          /* a thread whose owners are just this task's */
    uint32_t waiter;                       /* its index in the graph, or 0 */
    bool has_edges, has_unknown_branch;
};

void cp_survey_tasks_deinit(struct cp_task_survey *tasks)
{
    cp_async_reader_deinit(&tasks->reader);
    cp_map_deinit(&tasks->nodes);
    cp_vector_deinit(&tasks->found);
    cp_map_deinit(&tasks->chain_ends);
}

/* Zeroed room that lasts as long as the survey, or NULL. */
static void *allocate(struct cp_survey *survey, size_t size)
{
    void *record = cp_arena_alloc(&survey->tasks.reader.arena, 1, size);
    cp_survey_check(survey, record);
    return record;
}

/* NULL if memory runs out. */
static struct cp_task_node *node_of(struct cp_survey *survey, struct cp_datum task)
{
    struct cp_task_survey *tasks = &survey->tasks;
    struct cp_task_node *node = cp_map_get(&tasks->nodes, task.address);
    if (node || !(node = allocate(survey, sizeof(*node))))
        return node;
    node->task = task;
    node->is_choice = cp_survey_is_choice(task);
    cp_survey_check(survey, cp_map_put(&tasks->nodes, task.address, node) &&
                                cp_vector_push(&tasks->found, node));
    return node;
}

/* ---- From the tasks that threads are running ---- */

static void add_runner(struct cp_survey *survey, struct cp_datum task, struct cp_surveyed *thread,
                       bool is_current)
{
    struct cp_task_node *node = node_of(survey, task);
    if (!node || node->is_current || (node->runners && node->runners->thread == thread))
        return;
    struct runner *runner = allocate(survey, sizeof(*runner));
    if (!runner)
        return;
    *runner = (struct runner){thread, node->runners};
    node->runners = runner;
    node->is_current = is_current;
}

static bool runs_task(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    for (size_t i = 0; i < thread->sketch.frame_count; i++) {
        if (cp_has_role(cp_survey_roles(survey, thread->sketch.frames[i]), CP_METHOD_RUNS_TASK))
            return true;
    }
    return false;
}

static void list_current_tasks(struct cp_survey *survey)
{
    for (size_t i = 0; !survey->tasks.has_current_tasks && i < survey->count; i++) {
        struct cp_surveyed *thread = &survey->threads[i];
        struct cp_datum task;
        if (!cp_static_read(survey->runtime, CP_FIELD_TASK_CURRENT, thread->native->thread, &task))
            survey->tasks.lacks_current_task |= runs_task(survey, thread);
        else if (cp_async_is_pending(task))
            add_runner(survey, task, thread, true);
    }
    survey->tasks.has_current_tasks = true;
}

static void add_dependents(struct cp_survey *survey, struct cp_task_node *node)
{
    struct cp_items all = cp_async_continuations(node->task);
    for (uint64_t continuation; cp_survey_step(survey) && cp_items_next(&all, &continuation);) {
        struct cp_datum task = cp_survey_dependent_of(survey, node->task, continuation);
        struct cp_task_node *dependent = task.shape ? node_of(survey, task) : NULL;
        struct need *need = dependent ? allocate(survey, sizeof(*need)) : NULL;
        if (!need)
            continue;
        *need = (struct need){node, dependent->needs};
        dependent->needs = need;
    }
}

static void list_dependents(struct cp_survey *survey)
{
    if (survey->tasks.has_dependents)
        return;
    survey->tasks.has_dependents = true;
    cp_objects running = {0};
    for (size_t i = 0; i < survey->count; i++) {
        running.count = 0;
        cp_survey_find_running_tasks(survey, &survey->threads[i], &running);
        CP_FOR_EACH(task, &running)
            add_runner(survey, *task, &survey->threads[i], false);
    }
    cp_vector_deinit(&running);
    for (size_t next = 0; next < survey->tasks.found.count; next++)
        add_dependents(survey, survey->tasks.found.items[next]);
}

/* ---- From a task that is waited for ---- */

/* Gives the last pending task of the chain of awaits. A chain may be a cycle. */
static struct cp_datum follow_awaits(struct cp_survey *survey, struct cp_datum task)
{
    struct cp_datum *end = allocate(survey, sizeof(*end));
    while (end && cp_survey_step(survey)) {
        const struct cp_datum *known = cp_map_get(&survey->tasks.chain_ends, task.address);
        *end = known && known != end ? *known : task;
        if (known)
            return *end;
        cp_survey_check(survey, cp_map_put(&survey->tasks.chain_ends, task.address, end));
        struct cp_async_call call;
        if (!cp_async_call_of_task(&survey->tasks.reader, task, &call) || call.is_running)
            break;
        struct cp_datum awaited = cp_async_awaited_by(call.awaiter);
        if (!cp_async_is_pending(awaited))
            break;
        task = awaited;
    }
    return task;
}

static bool only_relays(const struct cp_task_node *node)
{
    return !node->runners && !node->needs->next && !node->is_choice;
}

/* The first task behind `node` that is running, joins several or has a way out. Those on the way
 * are led straight to it. They form no cycle, as each was reached from a running task. */
static struct cp_task_node *skip_relays(struct cp_task_node *node)
{
    struct cp_task_node *source = node;
    while (only_relays(source))
        source = source->needs->task;
    while (node != source) {
        struct cp_task_node *next = node->needs->task;
        node->needs->task = source;
        node = next;
    }
    return source;
}

/* A branch that no thread is known to hold up may end at any time, and a delay is sure to. */
static enum cp_wait_end end_through(struct cp_survey *survey, uint64_t address)
{
    struct cp_datum branch = cp_object_at(survey->runtime, address);
    if (cp_async_is_complete(branch) || cp_datum_bits(cp_datum_field(branch, CP_FIELD_DELAY_TIMER)))
        return CP_WAIT_IS_TIMED;
    return cp_map_get(&survey->tasks.nodes, address) ? CP_WAIT_IS_ENDLESS : CP_WAIT_MAY_END;
}

static enum cp_wait_end end_of_when_any(struct cp_survey *survey, struct cp_datum task)
{
    if (cp_is_instance(task, CP_TYPE_ANY_OF_TWO)) {
        uint64_t first = cp_datum_bits(cp_datum_field(task, CP_FIELD_ANY_FIRST));
        uint64_t second = cp_datum_bits(cp_datum_field(task, CP_FIELD_ANY_SECOND));
        return (enum cp_wait_end)cp_max(end_through(survey, first), end_through(survey, second));
    }
    struct cp_datum branches = cp_datum_follow(task, CP_FIELD_ANY_TASKS);
    struct cp_items all = {.count = cp_datum_length(branches), .array = branches};
    if (!all.count)
        all = cp_items_of(branches);
    enum cp_wait_end end = all.count ? CP_WAIT_IS_ENDLESS : CP_WAIT_MAY_END;
    for (uint64_t branch; cp_survey_step(survey) && cp_items_next(&all, &branch);)
        end = (enum cp_wait_end)cp_max(end, end_through(survey, branch));
    return end;
}

/* How a task may end without the threads that it waits for. */
static enum cp_wait_end end_of(struct cp_survey *survey, struct cp_datum task)
{
    if (cp_is_instance(task, CP_TYPE_WHEN_ANY))
        return end_of_when_any(survey, task);
    bool is_wait_async = cp_is_instance(task, CP_TYPE_WAIT_ASYNC);
    return is_wait_async ? cp_async_describe(&survey->tasks.reader, task).wait.end
                         : CP_WAIT_IS_ENDLESS;
}

static bool is_uncertain(const struct cp_task_node *node)
{
    return node->runners && node->runners->next;
}

static uint32_t waiter_of(struct cp_survey *survey, struct cp_task_node *node)
{
    if (node->waiter)
        return node->waiter;
    struct cp_waiter waiter = {end_of(survey, node->task),
                               .needs_any = cp_is_instance(node->task, CP_TYPE_WHEN_ANY)};
    const char *doubt = waiter.needs_any ? "another task can end its wait"
                                         : "a cancellation token can end its wait";
    if (is_uncertain(node)) {
        waiter.end = CP_WAIT_MAY_END;
        doubt = "which thread runs its task is not certain";
    }
    node->has_unknown_branch = waiter.needs_any && waiter.end == CP_WAIT_MAY_END;
    node->waiter = cp_survey_add_waiter(survey, waiter, doubt);
    return node->waiter;
}

static void add_edges(struct cp_survey *survey, struct cp_task_node *node)
{
    uint32_t waiter = waiter_of(survey, node);
    for (const struct runner *runner = node->runners; runner; runner = runner->next)
        cp_survey_add_edge(survey, waiter, cp_survey_index_of(survey, runner->thread));
    for (const struct need *need = node->needs; need; need = need->next)
        cp_survey_add_edge(survey, waiter, waiter_of(survey, skip_relays(need->task)));
    node->has_edges = true;
}

static void add_runners_behind(struct cp_survey *survey, struct cp_surveyed *thread,
                               struct cp_task_node *first)
{
    CP_VECTOR(struct cp_task_node *) open = {0};
    cp_survey_check(survey, cp_vector_push(&open, first));
    while (open.count && cp_survey_step(survey)) {
        struct cp_task_node *node = open.items[--open.count];
        if (node->last_waiter == thread)
            continue;
        node->last_waiter = thread;
        if (!node->has_edges)
            add_edges(survey, node);
        if (is_uncertain(node))
            thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNCERTAIN;
        if (node->is_choice)
            thread->wait.flags |= CLRPEEK_WAIT_ANY;
        if (node->has_unknown_branch)
            thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
        for (const struct runner *runner = node->runners; runner; runner = runner->next)
            cp_survey_add_owner(survey, thread, runner->thread);
        for (const struct need *need = node->needs; need; need = need->next)
            cp_survey_check(survey, cp_vector_push(&open, skip_relays(need->task)));
    }
    cp_vector_deinit(&open);
}

static void copy_owners(struct cp_survey *survey, struct cp_surveyed *thread,
                        struct cp_surveyed *model)
{
    thread->wait.flags |= model->wait.flags & (CLRPEEK_WAIT_OWNER_UNCERTAIN | CLRPEEK_WAIT_ANY |
                                               CLRPEEK_WAIT_OWNER_UNKNOWN);
    if (thread->call == CP_CALL_TASK) {
        thread->model = model;
        return;
    }
    /* The activity is the first member. */
    CP_FOR_EACH(owner, &model->owners)
        cp_survey_add_owner(survey, thread, (struct cp_surveyed *)*owner);
}

/* NULL if no thread is known that the task depends on. */
static struct cp_task_node *find_node(struct cp_survey *survey, const struct cp_surveyed *thread,
                                      struct cp_datum task)
{
    struct cp_async_call call;
    bool is_method = cp_async_call_of_task(&survey->tasks.reader, task, &call);
    bool is_running = is_method ? call.is_running : cp_async_runs_delegate(task);
    /* Where roots are conservative, so is the library: any task may be an async method's. */
    bool may_depend = is_running || cp_survey_is_join(task) || survey->ops->sleeps_on;
    list_current_tasks(survey);
    if (may_depend && !cp_map_get(&survey->tasks.nodes, task.address))
        list_dependents(survey);
    struct cp_task_node *node = cp_map_get(&survey->tasks.nodes, task.address);
    if (may_depend && survey->tasks.lacks_current_task)
        cp_note_missing_static(survey->runtime, CP_FIELD_TASK_CURRENT);
    if (is_running && !node)
        cp_note_gap(survey->runtime->notes, CP_WAITS_UNKNOWN,
                    "which thread runs the task that thread %d waits for is unknown",
                    thread->sketch.tid);
    return survey->is_out_of_memory ? NULL : node;
}

/* A thread whose one task has a timeout or a token has them too. */
static void take_over_end(struct cp_survey *survey, struct cp_surveyed *thread,
                          struct cp_datum task)
{
    enum cp_wait_end end = thread->call == CP_CALL_TASK ? end_of(survey, task) : CP_WAIT_IS_ENDLESS;
    if (end == CP_WAIT_IS_TIMED)
        thread->wait.flags = (thread->wait.flags & ~CLRPEEK_WAIT_ENDLESS) | CLRPEEK_WAIT_TIMED;
    else if (end == CP_WAIT_MAY_END && cp_is_instance(task, CP_TYPE_WAIT_ASYNC))
        thread->wait.flags |= CLRPEEK_WAIT_CANCELLABLE;
}

static void add_owners(struct cp_survey *survey, struct cp_surveyed *thread, struct cp_datum task)
{
    struct cp_datum last = follow_awaits(survey, task);
    struct cp_task_node *node = find_node(survey, thread, last);
    if (!node) {
        take_over_end(survey, thread, last);
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
        if (cp_is_instance(last, CP_TYPE_AWAITED_SEMAPHORE))
            thread->semaphore = last.address;
        if (thread->wait.context)
            cp_survey_check_context(survey, thread, task, last);
        return;
    }
    node = skip_relays(node);
    take_over_end(survey, thread, node->task);
    cp_survey_add_edge(survey, cp_survey_index_of(survey, thread), waiter_of(survey, node));
    if (node->answered)
        copy_owners(survey, thread, node->answered);
    else
        add_runners_behind(survey, thread, node);
    if (thread->call == CP_CALL_TASK && !node->answered)
        node->answered = thread;
}

static const char *method_of(struct cp_survey *survey, struct cp_datum task)
{
    struct cp_async_call call;
    if (cp_async_call_of_task(&survey->tasks.reader, task, &call))
        return call.outermost->method;
    struct cp_async_description found = cp_async_describe(&survey->tasks.reader, task);
    return found.frame ? found.frame->transition : found.end.method;
}

void cp_survey_find_task_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_datum context = cp_survey_context_of(survey, thread);
    thread->wait.context = context.shape ? context.shape->name : NULL;
    if (thread->call == CP_CALL_TASK)
        thread->wait.method = method_of(survey, thread->subject);
    struct cp_items all = cp_items_of(thread->subject);
    for (uint64_t address; cp_survey_step(survey) && cp_items_next(&all, &address);) {
        struct cp_datum task = cp_object_at(survey->runtime, address);
        if (cp_async_is_pending(task))
            add_owners(survey, thread, task);
    }
    if (!(thread->model ?: thread)->owners.count &&
        !(thread->wait.flags & CLRPEEK_WAIT_OWNER_UNKNOWN))
        thread->wait.flags |= CLRPEEK_WAIT_RELEASED;
    cp_survey_check(survey, !survey->tasks.reader.lacks_memory);
}
