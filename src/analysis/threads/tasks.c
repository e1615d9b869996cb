/* From a task that a thread waits for, through the async methods that await one another, to the
 * thread that runs the last. */
#include "analysis/async/async.h"
#include "analysis/threads/survey.h"

enum {
    CHAIN_MAX = 1000,
    TASK_MAX = 200 * 1000,
};

static bool is_pending(struct cp_datum task)
{
    return task.shape && !cp_async_is_complete(task);
}

static const struct cp_surveyed *runner_of(struct cp_survey *survey, struct cp_datum task)
{
    for (size_t i = 0; !survey->has_runners && i < survey->count; i++) {
        struct cp_surveyed *thread = &survey->threads[i];
        struct cp_datum current =
            cp_survey_static(survey, CP_THREADING ".Tasks.Task", "t_currentTask", thread);
        if (current.shape)
            cp_survey_check(survey, cp_map_put(&survey->runners, current.address, thread));
    }
    survey->has_runners = true;
    return cp_map_get(&survey->runners, task.address);
}

/* The shape of the state machine in the task of an async method, or NULL. */
static const struct cp_shape *machine_of(struct cp_datum task)
{
    struct cp_datum machine = cp_datum_field(task, "StateMachine");
    const struct cp_shape *shape = cp_datum_object(machine).shape;
    if (!shape && machine.slot && machine.slot->kind == CP_SLOT_STRUCT &&
        task.runtime->backend->values->shape(task.runtime, machine.slot->type, &shape, NULL))
        return NULL;
    return shape;
}

/* A state machine has a field for each type of awaiter, which is set only while it is suspended. */
static struct cp_datum awaited_by(struct cp_datum task, bool *keeps_context)
{
    const struct cp_shape *shape = machine_of(task);
    for (size_t i = 0; shape && i < shape->field_count; i++) {
        const struct cp_field *field = &shape->fields[i];
        if (!cp_starts_with(field->name, "<>u__"))
            continue;
        struct cp_datum awaiter = cp_datum_field(cp_datum_field(task, "StateMachine"), field->name);
        struct cp_datum awaited = cp_async_awaited_by(awaiter);
        *keeps_context = field->slot.type_name && !strstr(field->slot.type_name, "Configured");
        if (cp_is_instance(awaited, CP_THREADING ".Tasks", "Task"))
            return awaited;
    }
    return cp_object_at(task.runtime, 0);
}

static const char *method_of(struct cp_datum task)
{
    struct cp_runtime *runtime = task.runtime;
    const struct cp_shape *machine = machine_of(task);
    if (!machine) {
        uint64_t action = cp_datum_bits(cp_datum_field(task, "m_action"));
        return action ? runtime->backend->values->delegate_method(runtime, action) : NULL;
    }
    struct clrpeek_frame frame = {0};
    return runtime->backend->values->find_method(runtime, machine->type, "MoveNext", &frame)
               ? frame.method
               : machine->name;
}

static const char *context_of(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    struct cp_datum object =
        cp_object_at(runtime, runtime->backend->values->thread_object(runtime, thread));
    struct cp_datum context = cp_datum_field(object, "_synchronizationContext");
    if (!cp_datum_exists(context))
        context = cp_datum_field(cp_datum_field(object, "m_ExecutionContext"), "_syncContext");
    context = cp_datum_object(context);
    return context.shape ? context.shape->name : NULL;
}

static void report_unresumed(struct cp_survey *survey, struct cp_surveyed *thread,
                             struct cp_datum task)
{
    const char *method = method_of(task);
    const char *description = cp_arena_printf(
        survey->runtime->arena,
        "It blocks on a task while it has the synchronization context %s. What %s awaited has "
        "finished, and the method has not been resumed. If that context runs its work only on this "
        "thread, it never will be.",
        thread->wait.context, method ? method : "an async method");
    cp_survey_add_hazard(
        survey, (struct clrpeek_hazard){CLRPEEK_HAZARD_SYNC_OVER_ASYNC, false, &thread->activity,
                                        description,
                                        "Await the task instead of calling Wait or Result, or add "
                                        "ConfigureAwait(false) to the awaits beneath it."});
}

/* False if the thread that will finish the task is not known. */
static bool follow(struct cp_survey *survey, struct cp_surveyed *thread, struct cp_datum task)
{
    for (unsigned i = 0; i < CHAIN_MAX && is_pending(task); i++) {
        const struct cp_surveyed *runner = runner_of(survey, task);
        if (runner) {
            cp_survey_check(survey, cp_vector_push(&thread->owners, &runner->activity));
            return true;
        }
        bool keeps_context = false;
        struct cp_datum awaited = awaited_by(task, &keeps_context);
        if (awaited.shape && !is_pending(awaited) && keeps_context && thread->wait.context)
            report_unresumed(survey, thread, task);
        task = awaited;
    }
    return false;
}

void cp_survey_find_task_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    thread->wait.context = context_of(survey->runtime, thread->sleeper->thread);
    if (thread->call == CP_CALL_TASK) {
        thread->wait.method = method_of(thread->subject);
        follow(survey, thread, thread->subject);
        return;
    }
    struct cp_datum tasks = cp_datum_object(cp_datum_field(thread->subject, "_items"));
    for (uint32_t i = 0; i < cp_min(cp_datum_length(tasks), TASK_MAX); i++) {
        struct cp_datum task = cp_datum_object(cp_datum_element(tasks, i));
        if (is_pending(task) && !follow(survey, thread, task))
            thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
    }
}
