/* What a thread's frames say of it, before any object is read. */
#include "analysis/threads/survey.h"

/* The methods of one wait are nested, and the one with the highest rank says what it is for. */
static const struct rule {
    enum cp_method_role role;
    enum cp_call call;
    enum clrpeek_wait_kind kind;
    unsigned rank;
} RULES[] = {
    {CP_METHOD_SLEEP, CP_CALL_SLEEP, .rank = 1},
    {CP_METHOD_PULSE, CP_CALL_PULSE, CLRPEEK_WAIT_PULSE, 3},
    {CP_METHOD_HANDLE, CP_CALL_HANDLE, CLRPEEK_WAIT_HANDLE, 2},
    {CP_METHOD_HANDLES, CP_CALL_HANDLES, CLRPEEK_WAIT_HANDLE, 2},
    {CP_METHOD_SPIN_LOCK, CP_CALL_SPIN_LOCK, CLRPEEK_WAIT_LOCK, 2},
    {CP_METHOD_SLIM_EVENT, CP_CALL_SLIM_EVENT, CLRPEEK_WAIT_EVENT, 4},
    {CP_METHOD_SLIM_SEMAPHORE, CP_CALL_SLIM_SEMAPHORE, CLRPEEK_WAIT_SEMAPHORE, 4},
    {CP_METHOD_RWLOCK, CP_CALL_READER_WRITER, CLRPEEK_WAIT_WRITE_LOCK, 5},
    {CP_METHOD_OLD_RWLOCK, CP_CALL_OLD_READER_WRITER, CLRPEEK_WAIT_WRITE_LOCK, 5},
    {CP_METHOD_LOCK, CP_CALL_LOCK, CLRPEEK_WAIT_LOCK, 5},
    {CP_METHOD_JOIN, CP_CALL_JOIN, CLRPEEK_WAIT_THREAD, 5},
    {CP_METHOD_TASK, CP_CALL_TASK, CLRPEEK_WAIT_TASK, 5},
    {CP_METHOD_TASKS, CP_CALL_TASKS, CLRPEEK_WAIT_TASK, 5},
    {CP_METHOD_CALLBACK, CP_CALL_CALLBACK, CLRPEEK_WAIT_CALLBACK, 5},
    {CP_METHOD_MONITOR, CP_CALL_MONITOR, CLRPEEK_WAIT_MONITOR, 6},
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (text && *prefixes && !cp_starts_with(text, *prefixes))
        prefixes++;
    return text && *prefixes;
}

static bool is_named(const struct clrpeek_frame *frame, const char *prefix)
{
    return frame->method && cp_starts_with(frame->method, prefix);
}

static bool is_managed(const struct clrpeek_frame *frame)
{
    return frame->kind == CLRPEEK_FRAME_MANAGED || frame->kind == CLRPEEK_FRAME_INTERPRETED;
}

static bool has_method(const struct clrpeek_frame *frame)
{
    return is_managed(frame) || frame->kind == CLRPEEK_FRAME_MANAGED_TO_NATIVE ||
           (frame->kind == CLRPEEK_FRAME_RUNTIME && frame->method);
}

static bool is_in_libc(const struct clrpeek_frame *frame)
{
    static const char *const modules[] = {"libc.", "libc-", "libpthread", "ld-", "[vdso]", NULL};
    return starts_with_any(frame->module, modules);
}

/* Whether it is the user's code or a package's. */
static bool is_programs(const struct clrpeek_frame *frame)
{
    return is_managed(frame) && !frame->transition && frame->module &&
           frame->origin != CLRPEEK_ORIGIN_FRAMEWORK;
}

static const struct rule *rule_for(cp_roles roles)
{
    for (size_t i = 0; i < CP_COUNT_OF(RULES); i++) {
        if (cp_has_role(roles, RULES[i].role))
            return &RULES[i];
    }
    return NULL;
}

/* Goes through the run of the threading library's frames at the top of the stack. A task that runs
 * within another's Wait starts a run of its own. */
static void find_call(struct cp_survey *survey, struct cp_surveyed *thread)
{
    const struct clrpeek_thread *stack = thread->activity.thread;
    const struct rule *best = NULL;
    cp_roles all_roles = 0;
    bool ends_in_rule = false;
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        /* With its caller inlined, the stub of a native call stands within the run. */
        if (!has_method(frame) || is_named(frame, "IL_STUB_"))
            continue;
        if (best && !thread->call_end)
            thread->call_end = frame->sp;
        cp_roles roles = cp_survey_roles(survey, frame);
        if (!cp_has_role(roles, CP_METHOD_THREADING) || cp_has_role(roles, CP_METHOD_RUNS_TASK))
            break;
        const struct rule *rule = rule_for(roles);
        if (rule && (!best || rule->rank > best->rank || rule == best)) {
            best = rule;
            thread->call_end = 0;
        }
        ends_in_rule = rule;
        all_roles |= roles;
    }
    /* The library's own spin locks are held for a few instructions. */
    if (!best || (best->call == CP_CALL_SPIN_LOCK && !ends_in_rule))
        return;
    thread->call = best->call;
    thread->wait.kind = best->kind;
    thread->is_napping = cp_has_role(all_roles, CP_METHOD_SLEEP);
    thread->needs_all_handles = cp_has_role(all_roles, CP_METHOD_ALL_HANDLES);
    thread->is_endless_overload = cp_has_role(all_roles, CP_METHOD_ENDLESS);
    if (best->kind == CLRPEEK_WAIT_WRITE_LOCK && cp_has_role(all_roles, CP_METHOD_READS))
        thread->wait.kind = CLRPEEK_WAIT_READ_LOCK;
    else if (best->kind == CLRPEEK_WAIT_WRITE_LOCK && cp_has_role(all_roles, CP_METHOD_UPGRADEABLE))
        thread->wait.kind = CLRPEEK_WAIT_UPGRADEABLE_LOCK;
}

/* The kernel's view of the innermost code that is not a signal handler. */
static cp_status find_registers(void *context, const struct cp_frame *frame)
{
    struct cp_native_state *native = context;
    if (frame->flags & CLRPEEK_FRAME_SIGNAL)
        native->is_in_handler = true;
    else if ((frame->flags & CLRPEEK_FRAME_INTERRUPTED) && native->is_in_handler &&
             frame->registers)
        native->registers = *frame->registers;
    return frame->method ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

/* Goes through the native frames above the first method. */
static void read_native_frames(struct cp_survey *survey, struct cp_surveyed *thread,
                               struct cp_native_state *native)
{
    const struct clrpeek_thread *stack = thread->activity.thread;
    struct cp_runtime *runtime = survey->runtime;
    bool has_runtime = false, has_foreign = false, has_signal = false, is_linked_in = false;
    size_t i = 0;
    for (; i < stack->frame_count && !has_method(stack->frames[i]); i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        if (frame->flags & CLRPEEK_FRAME_SIGNAL) {
            has_signal = true;
            has_runtime = has_foreign = false;
        } else if (frame->flags & CLRPEEK_FRAME_IN_RUNTIME) {
            has_runtime = true;
            is_linked_in = frame->module && !strstr(frame->module, ".so");
        } else if (frame->kind == CLRPEEK_FRAME_NATIVE && !is_in_libc(frame)) {
            has_foreign = true;
        }
    }
    bool is_in_method = i < stack->frame_count;
    bool is_in_native_method =
        is_in_method && cp_has_role(cp_survey_roles(survey, stack->frames[i]), CP_METHOD_ENGINE_IO);
    struct clrpeek_error ignored;
    native->registers = native->thread->registers;
    if (has_signal)
        runtime->backend->walk_stack(runtime, native->thread, find_registers, native, &ignored);
    native->is_asleep =
        (native->thread->is_held_in_call && !has_signal) ||
        runtime->source->cpu->is_in_system_call(&runtime->snapshot->memory, &native->registers);
    if (native->is_asleep)
        native->futex = cp_futex_wait_read(runtime, &native->registers);
    native->may_be_in_host = is_linked_in && !is_in_method;
    native->is_in_foreign_code = has_foreign && !has_runtime;
    thread->is_in_own_call = native->is_asleep && (!has_runtime || is_in_native_method);
}

/* How well a frame tells the user where a thread is. */
static unsigned interest_of(struct cp_survey *survey, const struct clrpeek_frame *frame)
{
    enum {
        NONE,
        NATIVE,
        LIBRARY,
        PACKAGE,
        USERS
    };
    /* A regular expression's generated code is in the program's own assembly. */
    if (is_programs(frame) && !cp_has_role(cp_survey_roles(survey, frame), CP_METHOD_REGEX))
        return frame->origin == CLRPEEK_ORIGIN_USER ? USERS : PACKAGE;
    if (is_managed(frame)) {
        bool is_wait = cp_has_role(cp_survey_roles(survey, frame), CP_METHOD_THREADING);
        return frame->transition || is_wait ? NONE : LIBRARY;
    }
    bool is_own = (frame->flags & CLRPEEK_FRAME_IN_RUNTIME) || is_in_libc(frame);
    return frame->kind == CLRPEEK_FRAME_NATIVE && frame->method && !is_own ? NATIVE : NONE;
}

void cp_survey_choose_frames(struct cp_survey *survey, struct clrpeek_activity *activity)
{
    const struct clrpeek_frame *callee = NULL;
    unsigned best = 0;
    for (size_t i = 0; i < activity->thread->frame_count; i++) {
        const struct clrpeek_frame *frame = activity->thread->frames[i];
        unsigned interest = interest_of(survey, frame);
        if (interest > best) {
            best = interest;
            activity->frame = frame;
            activity->call = callee;
        }
        if (frame->method && !is_named(frame, "__icall_wrapper_"))
            callee = frame;
    }
}

/* Whether the thread is one of the runtime's or the library's, and runs nothing for the program. */
static bool read_role(struct cp_survey *survey, struct cp_surveyed *thread)
{
    const struct clrpeek_thread *stack = thread->activity.thread;
    /* Mono's idle workers have no managed frames. */
    bool is_worker = stack->name && strcmp(stack->name, "Thread Pool Worker") == 0;
    bool has_methods = false, has_programs = false, is_service = false;
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        cp_roles roles = cp_survey_roles(survey, frame);
        has_methods |= has_method(frame);
        has_programs |= is_programs(frame);
        is_service |= cp_has_role(roles, CP_METHOD_SERVICE);
        is_service |= i + 1 < stack->frame_count && is_in_libc(stack->frames[i + 1]) &&
                      frame->module && cp_starts_with(frame->module, "libSystem.");
        is_worker |= cp_has_role(roles, CP_METHOD_POOL_WORKER);
        thread->is_in_work_item |= cp_has_role(roles, CP_METHOD_WORK_ITEM);
    }
    if (is_worker || thread->is_in_work_item)
        thread->activity.flags |= CLRPEEK_ACTIVITY_POOL_WORKER;
    thread->is_in_work_item |= is_worker && has_programs;
    if (!has_methods)
        return (is_service || !thread->native->is_in_foreign_code) && !stack->problem;
    return is_service && !has_programs && !thread->is_in_work_item;
}

void cp_survey_read_frames(struct cp_survey *survey, struct cp_surveyed *thread,
                           struct cp_native_state *native)
{
    struct clrpeek_activity *activity = &thread->activity;
    find_call(survey, thread);
    read_native_frames(survey, thread, native);
    bool is_service = read_role(survey, thread);
    enum cp_thread_mode mode = survey->ops->mode(survey->runtime, native->thread);

    /* A thread that only spins may be about to get what it wants, unless spinning is how it waits.
     */
    bool waits_by_spinning = thread->call == CP_CALL_SPIN_LOCK || thread->call == CP_CALL_CALLBACK;
    if (is_service || (!native->is_asleep && !waits_by_spinning))
        thread->call = CP_CALL_NONE;
    if (!native->registers.known)
        activity->state = CLRPEEK_THREAD_UNKNOWN;
    else if (!native->is_asleep)
        activity->state =
            mode == CP_MODE_SUSPENDED ? CLRPEEK_THREAD_SUSPENDED : CLRPEEK_THREAD_RUNNING;
    else if (is_service)
        activity->state = CLRPEEK_THREAD_IDLE;
    else if (thread->call == CP_CALL_SLEEP || waits_by_spinning)
        activity->state = CLRPEEK_THREAD_SLEEPING;
    else
        activity->state = mode == CP_MODE_WAITING ? CLRPEEK_THREAD_WAITING : CLRPEEK_THREAD_NATIVE;
}
