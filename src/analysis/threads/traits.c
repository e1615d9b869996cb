/* What a thread is in the middle of, beside a wait: a system call, a finalizer, the process's exit.
 */
#include "analysis/threads/survey.h"
#include "runtime/vitals.h"

static const struct trait {
    enum cp_method_role role;
    enum clrpeek_activity_flags flag;
    bool is_innermost; /* it counts only within the program's innermost frame */
} TRAITS[] = {
    {CP_METHOD_EXIT_HANDLERS, CLRPEEK_ACTIVITY_IN_EXIT_HANDLER, false},
    {CP_METHOD_PARALLEL, CLRPEEK_ACTIVITY_IN_PARALLEL_LOOP, false},
    {CP_METHOD_REGEX, CLRPEEK_ACTIVITY_IN_REGEX, true},
    {CP_METHOD_HASH_TABLE, CLRPEEK_ACTIVITY_IN_HASH_TABLE, true},
    {CP_METHOD_SPIN_WAIT, CLRPEEK_ACTIVITY_IN_SPIN_WAIT, true},
    {CP_METHOD_SPIN_LOCK, CLRPEEK_ACTIVITY_AT_SPIN_LOCK, true},
    {CP_METHOD_AWAITS_FINALIZERS, CLRPEEK_ACTIVITY_AWAITS_FINALIZERS, true},
};

static bool is_finalizer(const char *method)
{
    static const char ENDING[] = ".Finalize()";
    size_t length = strlen(method);
    return length > strlen(ENDING) && strcmp(method + length - strlen(ENDING), ENDING) == 0;
}

static uint32_t flags_of_methods(struct cp_survey *survey, const struct clrpeek_thread *stack,
                                 bool *has_methods)
{
    uint32_t flags = 0;
    bool is_past_program = false;
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        if (!frame->method || frame->kind == CLRPEEK_FRAME_NATIVE ||
            frame->kind == CLRPEEK_FRAME_TRAMPOLINE)
            continue;
        cp_roles roles = cp_survey_roles(survey, frame);
        for (size_t j = 0; roles && j < CP_COUNT_OF(TRAITS); j++) {
            if (cp_has_role(roles, TRAITS[j].role) && !(TRAITS[j].is_innermost && is_past_program))
                flags |= TRAITS[j].flag;
        }
        flags |= is_finalizer(frame->method) ? CLRPEEK_ACTIVITY_IN_FINALIZER : 0;
        is_past_program |=
            frame->origin == CLRPEEK_ORIGIN_USER && !cp_has_role(roles, CP_METHOD_REGEX);
        *has_methods = true;
    }
    return flags;
}

/* Where a host may run the runtime, only a function of the runtime's tells that Main is over. */
static bool is_exiting(const struct cp_vital_ops *ops, const struct clrpeek_thread *stack,
                       bool has_methods)
{
    bool is_in_runtime = false;
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        const char *name = frame->method ?: "";
        if (ops->main_function && strcmp(name, ops->main_function) == 0)
            return false;
        is_in_runtime |= ops->host_function
                             ? strcmp(name, ops->host_function) == 0
                             : !has_methods && (frame->flags & CLRPEEK_FRAME_IN_RUNTIME);
    }
    return is_in_runtime;
}

/* Where a call's result takes the place of its first argument, that value is also what shows the
 * call to have been cut short. */
static bool has_lost_first_argument(const struct cp_cpu *cpu, struct cp_memory *memory,
                                    struct cp_registers registers)
{
    registers.value[cpu->system_call_arguments[0]] = 0;
    return !cpu->is_in_system_call(memory, &registers);
}

static struct cp_io io_of(struct cp_survey *survey, const struct cp_native_state *native)
{
    const struct cp_cpu *cpu = survey->runtime->source->cpu;
    const struct cp_registers *registers = &native->thread->registers;
    if (!native->is_asleep || native->is_in_handler || !registers->system_call)
        return CP_NO_IO;
    uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS];
    for (size_t i = 0; i < CP_SYSTEM_CALL_ARGUMENTS; i++)
        arguments[i] = registers->value[cpu->system_call_arguments[i]];
    CP_IGNORE_HOLES();
    struct cp_memory *memory = &survey->runtime->snapshot->memory;
    if (native->thread->is_held_in_call || !has_lost_first_argument(cpu, memory, *registers))
        return cpu->decode_io(registers->system_call - 1, arguments, memory);
    arguments[0] = 0;
    return (struct cp_io){cpu->decode_io(registers->system_call - 1, arguments, NULL).kind, -1};
}

void cp_survey_read_traits(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    const struct cp_vital_ops *ops = runtime->backend->vitals;
    struct clrpeek_activity *activity = &thread->activity;
    const struct clrpeek_thread *stack = activity->thread;
    bool has_methods = false;
    activity->flags |= flags_of_methods(survey, stack, &has_methods);
    /* Mono does not mark its finalizer as a background thread. */
    if (has_methods && !(activity->flags & CLRPEEK_ACTIVITY_IN_FINALIZER) &&
        ops->is_foreground(runtime, thread->native->thread))
        activity->flags |= CLRPEEK_ACTIVITY_FOREGROUND;
    if (stack->tid == runtime->source->pid) {
        activity->flags |= CLRPEEK_ACTIVITY_MAIN;
        if (stack->managed_id && !stack->problem && thread->native->is_asleep &&
            is_exiting(ops, stack, has_methods))
            activity->flags |=
                has_methods ? CLRPEEK_ACTIVITY_IN_EXIT_HANDLER : CLRPEEK_ACTIVITY_MAIN_RETURNED;
    }
    struct cp_io io =
        activity->state == CLRPEEK_THREAD_IDLE ? CP_NO_IO : io_of(survey, thread->native);
    activity->io = io.kind;
    activity->io_subject = io.subject;
}
