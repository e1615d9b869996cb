/* What a thread's frames say of it, before any object is read. */
#include "analysis/threads/survey.h"

/* Methods are named by how they start, after "System.Threading.". Those of one wait are nested, and
 * the one with the highest rank says what the wait is for. */
static const struct rule {
    const char *method;
    enum cp_call call;
    unsigned rank;
} RULES[] = {
    {"Thread.Sleep", CP_CALL_SLEEP, 1},
    {"Monitor.Wait(", CP_CALL_PULSE, 2},
    {"Monitor.ObjWait(", CP_CALL_PULSE, 2},
    {"WaitHandle.WaitOne", CP_CALL_HANDLE, 2},
    {"WaitHandle.WaitMultiple", CP_CALL_HANDLES, 2},
    {"WaitHandle.SignalAndWait", CP_CALL_HANDLES, 2},
    {"ManualResetEventSlim.Wait(", CP_CALL_SLIM_EVENT, 3},
    {"SemaphoreSlim.Wait(", CP_CALL_SLIM_SEMAPHORE, 3},
    {"SemaphoreSlim.WaitCore(", CP_CALL_SLIM_SEMAPHORE, 3},
    {"SemaphoreSlim.WaitUntilCountOrTimeout(", CP_CALL_SLIM_SEMAPHORE, 3},
    {"ReaderWriterLockSlim.WaitOnEvent(", CP_CALL_READER_WRITER, 4},
    {"Lock.TryEnterSlow(", CP_CALL_LOCK, 4},
    {"Thread.Join", CP_CALL_JOIN, 4},
    {"Tasks.Task.SpinThenBlockingWait(", CP_CALL_TASK, 4},
    {"Tasks.Task.WaitAllBlockingCore(", CP_CALL_TASKS, 4},
    {"Monitor.Enter", CP_CALL_MONITOR, 5},
    {"Monitor.ReliableEnter", CP_CALL_MONITOR, 5},
    {"Monitor.TryEnter", CP_CALL_MONITOR, 5},
    {"Monitor.try_enter", CP_CALL_MONITOR, 5},
};

/* What Mono's compiler makes of Monitor.Enter. */
static const char MONO_MONITOR_ENTER[] = "__icall_wrapper_mono_monitor_enter";

/* Overloads that have no timeout. Inlining hides them, so their absence proves nothing. */
static const char *const ENDLESS_METHODS[] = {
    "Monitor.Enter", "Monitor.ReliableEnter(", "Lock.Enter", "ReaderWriterLockSlim.Enter",
    "Thread.Join()", "Tasks.Task.Wait()",      NULL,
};

static const char *const LIBRARY_MODULES[] = {"System.", "Microsoft.", "Mono.", "mscorlib.", NULL};

/* The main loops of the library's own threads. */
static const char *const SERVICE_METHODS[] = {
    CP_THREADING ".PortableThreadPool.",
    CP_THREADING ".TimerQueue.TimerThread(",
    CP_THREADING ".Timer.Scheduler.SchedulerThread(",
    "System.Net.Sockets.SocketAsyncEngine.EventLoop(",
    NULL,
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

static bool is_users(const struct clrpeek_frame *frame)
{
    return is_managed(frame) && !frame->transition && frame->module &&
           !starts_with_any(frame->module, LIBRARY_MODULES);
}

/* The rest of the name of a method in System.Threading, or NULL. */
static const char *threading_method(const struct clrpeek_frame *frame)
{
    if (is_named(frame, MONO_MONITOR_ENTER))
        return "Monitor.Enter";
    return is_named(frame, CP_THREADING ".") ? frame->method + strlen(CP_THREADING ".") : NULL;
}

static const struct rule *rule_for(const char *method)
{
    for (size_t i = 0; i < CP_COUNT_OF(RULES); i++) {
        if (cp_starts_with(method, RULES[i].method))
            return &RULES[i];
    }
    return NULL;
}

static enum clrpeek_wait_kind kind_of(enum cp_call call)
{
    static const uint8_t kinds[] = {
        [CP_CALL_PULSE] = CLRPEEK_WAIT_PULSE,
        [CP_CALL_HANDLE] = CLRPEEK_WAIT_HANDLE,
        [CP_CALL_HANDLES] = CLRPEEK_WAIT_HANDLE,
        [CP_CALL_SLIM_EVENT] = CLRPEEK_WAIT_EVENT,
        [CP_CALL_SLIM_SEMAPHORE] = CLRPEEK_WAIT_SEMAPHORE,
        [CP_CALL_READER_WRITER] = CLRPEEK_WAIT_WRITE_LOCK,
        [CP_CALL_LOCK] = CLRPEEK_WAIT_LOCK,
        [CP_CALL_JOIN] = CLRPEEK_WAIT_THREAD,
        [CP_CALL_TASK] = CLRPEEK_WAIT_TASK,
        [CP_CALL_TASKS] = CLRPEEK_WAIT_TASK,
        [CP_CALL_MONITOR] = CLRPEEK_WAIT_MONITOR,
    };
    return kinds[call];
}

/* Goes through the run of System.Threading's frames at the top of the stack. */
static void find_call(struct cp_surveyed *thread)
{
    const struct clrpeek_thread *stack = thread->activity.thread;
    const struct rule *best = NULL;
    enum clrpeek_wait_kind reader_kind = CLRPEEK_WAIT_WRITE_LOCK;
    bool is_endless = false;
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        /* With its caller inlined, the stub of a native call stands within the run. */
        if (!has_method(frame) || is_named(frame, "IL_STUB_"))
            continue;
        if (best && !thread->call_end)
            thread->call_end = frame->sp;
        const char *method = threading_method(frame);
        if (!method)
            break;
        const struct rule *rule = rule_for(method);
        if (rule && (!best || rule->rank > best->rank || rule->call == best->call)) {
            best = rule;
            thread->call_end = 0;
        }
        is_endless |= starts_with_any(method, ENDLESS_METHODS);
        if (strstr(method, "EnterReadLock"))
            reader_kind = CLRPEEK_WAIT_READ_LOCK;
        else if (strstr(method, "EnterUpgradeableReadLock"))
            reader_kind = CLRPEEK_WAIT_UPGRADEABLE_LOCK;
    }
    thread->call = best ? best->call : CP_CALL_NONE;
    thread->wait.kind = thread->call == CP_CALL_READER_WRITER ? reader_kind : kind_of(thread->call);
    if (is_endless)
        thread->wait.flags = CLRPEEK_WAIT_ENDLESS;
}

/* The kernel's view of the innermost code that is not a signal handler. */
static cp_status find_registers(void *context, const struct cp_frame *frame)
{
    struct cp_sleeper *sleeper = context;
    if (frame->flags & CLRPEEK_FRAME_SIGNAL)
        sleeper->is_in_handler = true;
    else if ((frame->flags & CLRPEEK_FRAME_INTERRUPTED) && sleeper->is_in_handler &&
             frame->registers)
        sleeper->registers = *frame->registers;
    return frame->method ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

/* Goes through the native frames above the first method. */
static void read_native_frames(struct cp_runtime *runtime, struct cp_surveyed *thread,
                               struct cp_sleeper *sleeper)
{
    const struct clrpeek_thread *stack = thread->activity.thread;
    bool has_runtime = false, has_foreign = false, has_signal = false;
    size_t i = 0;
    for (; i < stack->frame_count && !has_method(stack->frames[i]); i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        if (frame->flags & CLRPEEK_FRAME_SIGNAL) {
            has_signal = true;
            has_runtime = has_foreign = false;
        } else if (frame->flags & CLRPEEK_FRAME_IN_RUNTIME) {
            has_runtime = true;
        } else if (frame->kind == CLRPEEK_FRAME_NATIVE && !is_in_libc(frame)) {
            has_foreign = true;
        } else if (frame->method && strstr(frame->method, "pthread_cond_")) {
            bool is_timed =
                strstr(frame->method, "timedwait") || strstr(frame->method, "clockwait");
            thread->wait.flags |= is_timed ? CLRPEEK_WAIT_TIMED : 0;
            thread->is_on_condition |= strstr(frame->method, "cond_wait") != NULL;
        }
    }
    /* Mono's files and sockets are part of the runtime. */
    bool is_in_native_method =
        i < stack->frame_count &&
        (is_named(stack->frames[i], "System.IO.") || is_named(stack->frames[i], "System.Net."));
    struct clrpeek_error ignored;
    sleeper->registers = sleeper->thread->registers;
    if (has_signal)
        runtime->backend->walk_stack(runtime, sleeper->thread, find_registers, sleeper, &ignored);
    sleeper->is_asleep = runtime->source->cpu->is_in_system_call(&sleeper->registers);
    sleeper->is_in_foreign_code = has_foreign && !has_runtime;
    thread->is_in_own_call = sleeper->is_asleep && (!has_runtime || is_in_native_method);
}

/* How well a frame tells the user where a thread is. */
static unsigned interest_of(const struct clrpeek_frame *frame)
{
    enum {
        NONE,
        NATIVE,
        LIBRARY,
        USERS
    };
    if (is_users(frame))
        return USERS;
    if (is_managed(frame))
        return frame->transition || threading_method(frame) ? NONE : LIBRARY;
    bool is_own = (frame->flags & CLRPEEK_FRAME_IN_RUNTIME) || is_in_libc(frame);
    return frame->kind == CLRPEEK_FRAME_NATIVE && frame->method && !is_own ? NATIVE : NONE;
}

void cp_survey_choose_frames(struct clrpeek_activity *activity)
{
    const struct clrpeek_frame *callee = NULL;
    unsigned best = 0;
    for (size_t i = 0; i < activity->thread->frame_count; i++) {
        const struct clrpeek_frame *frame = activity->thread->frames[i];
        unsigned interest = interest_of(frame);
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
static bool read_role(struct cp_surveyed *thread)
{
    const struct clrpeek_thread *stack = thread->activity.thread;
    /* Mono's idle workers have no managed frames. */
    bool is_worker = stack->name && strcmp(stack->name, "Thread Pool Worker") == 0;
    bool has_methods = false, has_users = false, is_service = false;
    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct clrpeek_frame *frame = stack->frames[i];
        has_methods |= has_method(frame);
        has_users |= is_users(frame);
        is_service |= starts_with_any(frame->method, SERVICE_METHODS);
        is_service |= i + 1 < stack->frame_count && is_in_libc(stack->frames[i + 1]) &&
                      frame->module && cp_starts_with(frame->module, "libSystem.");
        is_worker |= is_named(frame, CP_THREADING ".PortableThreadPool.WorkerThread.");
        thread->is_in_work_item |= is_named(frame, CP_THREADING ".ThreadPoolWorkQueue.Dispatch");
    }
    if (is_worker || thread->is_in_work_item)
        thread->activity.flags |= CLRPEEK_ACTIVITY_POOL_WORKER;
    thread->is_in_work_item |= is_worker && has_users;
    if (!has_methods)
        return (is_service || !thread->sleeper->is_in_foreign_code) && !stack->problem;
    return is_service && !has_users && !thread->is_in_work_item;
}

void cp_survey_read_frames(struct cp_survey *survey, struct cp_surveyed *thread,
                           struct cp_sleeper *sleeper)
{
    struct clrpeek_activity *activity = &thread->activity;
    find_call(thread);
    read_native_frames(survey->runtime, thread, sleeper);
    bool is_service = read_role(thread);
    enum cp_thread_mode mode = survey->ops->mode(survey->runtime, sleeper->thread);

    /* A thread that only spins may be about to get what it wants. */
    if (is_service || !sleeper->is_asleep)
        thread->call = CP_CALL_NONE;
    if (!sleeper->registers.known)
        activity->state = CLRPEEK_THREAD_UNKNOWN;
    else if (!sleeper->is_asleep)
        activity->state =
            mode == CP_MODE_SUSPENDED ? CLRPEEK_THREAD_SUSPENDED : CLRPEEK_THREAD_RUNNING;
    else if (is_service)
        activity->state = CLRPEEK_THREAD_IDLE;
    else if (thread->call == CP_CALL_SLEEP)
        activity->state = CLRPEEK_THREAD_SLEEPING;
    else
        activity->state = mode == CP_MODE_WAITING ? CLRPEEK_THREAD_WAITING : CLRPEEK_THREAD_NATIVE;
}
