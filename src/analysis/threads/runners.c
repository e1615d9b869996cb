/* The single links between threads and tasks. A thread's current task is neither an async method's
 * nor one that runs another within it. Those are found in the frames that run them. */
#include "analysis/threads/survey.h"

struct search {
    struct cp_survey *survey;
    const struct cp_surveyed *thread;
    cp_objects *tasks;
    bool has_nested_tasks, has_methods;
    size_t frame; /* roots come innermost first */
};

static void add_task(struct search *search, struct cp_datum task)
{
    if (cp_async_is_pending(task))
        cp_survey_check(search->survey, cp_vector_push(search->tasks, task));
}

static cp_status add_if_run(void *context, const struct cp_root *root)
{
    struct search *search = context;
    struct cp_survey *survey = search->survey;
    const struct clrpeek_thread *stack = &search->thread->sketch;
    if (!root->frame)
        return CLRPEEK_OK;
    while (search->frame + 1 < stack->frame_count &&
           stack->frames[search->frame + 1]->sp <= root->frame->sp)
        search->frame++;
    const struct clrpeek_frame *frame = stack->frames[search->frame];
    if ((root->flags & (CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE)) ||
        frame->pc != root->frame->pc)
        return CLRPEEK_OK;
    cp_roles roles = cp_survey_roles(survey, frame);
    bool resumes = cp_has_role(roles, CP_METHOD_RESUMES_ASYNC);
    if (!resumes && !cp_has_role(roles, CP_METHOD_RUNS_TASK))
        return CLRPEEK_OK;
    struct cp_datum task = cp_object_at(survey->runtime, root->value);
    struct cp_async_call call;
    if (!resumes || (cp_async_call_of_task(&survey->tasks.reader, task, &call) && call.is_running))
        add_task(search, task);
    return CLRPEEK_OK;
}

static bool is_in_method(const struct clrpeek_thread *stack, const struct clrpeek_frame *method)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        if (frame->token == method->token && frame->module && method->module &&
            strcmp(frame->module, method->module) == 0)
            return true;
    }
    return false;
}

static void add_if_running_machine(struct search *search, struct cp_datum object)
{
    struct cp_async_call call;
    if (object.shape && cp_async_holds_machine(object.shape) &&
        cp_async_call_read(&search->survey->tasks.reader, object, &call) && call.is_running &&
        is_in_method(&search->thread->sketch, call.frame))
        add_task(search, cp_object_at(object.runtime, call.task));
}

/* A method of a boxed struct gets the address of the struct, past the two words of the box. */
static void add_if_running(struct search *search, uint64_t word)
{
    struct cp_datum object = cp_survey_object_at(search->survey, word);
    if (search->has_nested_tasks && cp_is_instance(object, CP_TYPE_TASK) &&
        cp_async_runs_delegate(object))
        add_task(search, object);
    if (search->has_methods && !object.shape)
        object = cp_survey_object_at(search->survey, word - 2 * (uint64_t)CP_POINTER_SIZE);
    if (search->has_methods)
        add_if_running_machine(search, object);
}

/* The thread that runs a task or a method needs it afterwards, so it is among that one's words. */
static void search_words(struct search *search, uint64_t end)
{
    struct cp_survey *survey = search->survey;
    const struct cp_registers *registers = &search->thread->native->registers;
    for (unsigned i = 0; i < CP_REGISTER_MAX; i++) {
        if (cp_register_known(registers, i))
            add_if_running(search, registers->value[i]);
    }
    struct cp_reader reader = cp_reader_over(&survey->runtime->snapshot->memory);
    uint64_t sp =
        cp_align_down(registers->value[survey->runtime->source->cpu->sp], CP_POINTER_SIZE);
    for (uint64_t slot = sp; slot < end && !reader.status && cp_survey_step(survey);
         slot += CP_POINTER_SIZE) {
        uint64_t word = cp_read_pointer(&reader, slot);
        if (word < sp || word >= end)
            add_if_running(search, word);
    }
    if (reader.status)
        cp_note_gap(survey->runtime->notes, CP_WAITS_UNKNOWN,
                    "which tasks thread %d runs cannot be read", search->thread->sketch.tid);
}

void cp_survey_find_running_tasks(struct cp_survey *survey, const struct cp_surveyed *thread,
                                  cp_objects *tasks)
{
    struct search search = {survey, thread, .tasks = tasks};
    const struct clrpeek_thread *stack = &thread->sketch;
    bool has_task = false;
    uint64_t end = 0;
    for (size_t i = 0; i < stack->frame_count; i++) {
        cp_roles roles = cp_survey_roles(survey, stack->frames[i]);
        bool runs_task = cp_has_role(roles, CP_METHOD_RUNS_TASK);
        bool resumes = cp_has_role(roles, CP_METHOD_RESUMES_ASYNC);
        search.has_nested_tasks |= has_task && runs_task;
        search.has_methods |= resumes;
        has_task |= runs_task;
        if (runs_task || resumes)
            end = stack->frames[cp_min(i + 1, stack->frame_count - 1)]->sp;
    }
    if (!search.has_nested_tasks && !search.has_methods)
        return;
    if (survey->ops->sleeps_on) {
        search_words(&search, end);
        return;
    }
    struct cp_runtime *runtime = survey->runtime;
    struct clrpeek_error error;
    cp_status status =
        survey->ops->stack_roots(runtime, thread->native->thread, add_if_run, &search, &error);
    if (status && status != CLRPEEK_CANCELLED && !stack->problem)
        cp_note_failure(runtime->notes, CP_ROOTS_MISSING, &error);
}

bool cp_survey_is_choice(struct cp_datum task)
{
    return cp_is_instance(task, CP_TYPE_WHEN_ANY) || cp_is_instance(task, CP_TYPE_WAIT_ASYNC);
}

bool cp_survey_is_join(struct cp_datum task)
{
    return cp_async_needs_all(task) || cp_survey_is_choice(task);
}

struct cp_datum cp_survey_dependent_of(struct cp_survey *survey, struct cp_datum task,
                                       uint64_t continuation)
{
    struct cp_datum object = cp_object_at(survey->runtime, continuation);
    struct cp_async_call call;
    if (cp_async_call_resumed_by(&survey->tasks.reader, object, &call)) {
        bool awaits_it = cp_async_awaited_by(call.awaiter).address == task.address;
        return cp_object_at(survey->runtime, awaits_it ? call.task : 0);
    }
    struct cp_datum join = cp_async_waiter_of(object);
    return cp_survey_is_join(join) ? join : cp_object_at(survey->runtime, 0);
}
