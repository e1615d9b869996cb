#include "print/phrases.h"

#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "print/print.h"

enum {
    LISTED_OWNERS = 4
};

static const struct {
    const char *before, *unknown, *owned;
} WAIT_WORDS[] = {
    [CLRPEEK_WAIT_MONITOR] = {"the lock on", "a monitor", "held by"},
    [CLRPEEK_WAIT_LOCK] = {"the lock", "a System.Threading.Lock", "held by"},
    [CLRPEEK_WAIT_READ_LOCK] = {"the read lock of", "a read lock", "behind"},
    [CLRPEEK_WAIT_UPGRADEABLE_LOCK] = {"the upgradeable lock of", "an upgradeable lock", "behind"},
    [CLRPEEK_WAIT_WRITE_LOCK] = {"the write lock of", "a write lock", "held by"},
    [CLRPEEK_WAIT_STATIC_CONSTRUCTOR] = {"the static constructor of", "a static constructor",
                                         "running on"},
    [CLRPEEK_WAIT_MUTEX] = {"the mutex", "a mutex", "held by"},
    [CLRPEEK_WAIT_THREAD] = {"the end of", "the end of a thread", "which is"},
    [CLRPEEK_WAIT_TASK] = {"the task", "a task", "which needs"},
    [CLRPEEK_WAIT_PULSE] = {"a pulse on", "a pulse", NULL},
    [CLRPEEK_WAIT_SEMAPHORE] = {"the semaphore", "a semaphore", NULL},
    [CLRPEEK_WAIT_EVENT] = {"the event", "an event", NULL},
    [CLRPEEK_WAIT_HANDLE] = {"the wait handle", "one or more wait handles", "held by"},
    [CLRPEEK_WAIT_CALLBACK] = {"a callback of", "a cancellation callback", "running on"},
};

const char *cp_origin_name(enum clrpeek_origin origin)
{
    static const char *const names[] = {[CLRPEEK_ORIGIN_FRAMEWORK] = "framework",
                                        [CLRPEEK_ORIGIN_PACKAGE] = "package",
                                        [CLRPEEK_ORIGIN_USER] = "user"};
    return names[origin];
}

const char *cp_state_name(const struct clrpeek_activity *activity)
{
    static const char *const names[] = {
        [CLRPEEK_THREAD_UNKNOWN] = "unknown",   [CLRPEEK_THREAD_RUNNING] = "running",
        [CLRPEEK_THREAD_BLOCKED] = "blocked",   [CLRPEEK_THREAD_WAITING] = "waiting",
        [CLRPEEK_THREAD_SLEEPING] = "sleeping", [CLRPEEK_THREAD_NATIVE] = "native",
        [CLRPEEK_THREAD_IDLE] = "idle",         [CLRPEEK_THREAD_SUSPENDED] = "suspended",
    };
    return names[activity->state];
}

const char *cp_state_words(const struct clrpeek_activity *activity)
{
    return activity->state == CLRPEEK_THREAD_NATIVE    ? "in a system call"
           : activity->state == CLRPEEK_THREAD_UNKNOWN ? "somewhere"
                                                       : cp_state_name(activity);
}

CP_PRINTF(1, 2) static char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

static void write_thread(struct cp_sink *out, const struct clrpeek_thread *thread)
{
    cp_print(out, "thread %d", thread->tid);
    if (thread->name)
        cp_print(out, " \"%s\"", thread->name);
}

char *cp_thread_words(const struct clrpeek_thread *thread)
{
    struct cp_sink text = cp_sink_to_memory(CP_MEDIUM_RAW);
    write_thread(&text, thread);
    return cp_sink_take(&text);
}

static void write_subject(struct cp_sink *out, const struct clrpeek_wait *wait)
{
    const char *type = wait->type ? wait->type : "object";
    if (!wait->object && !wait->type) {
        cp_sink_put(out, WAIT_WORDS[wait->kind].unknown);
        return;
    }
    /* The type of a task says little. */
    bool is_task = wait->kind == CLRPEEK_WAIT_TASK;
    if (wait->flags & CLRPEEK_WAIT_ALL_TASKS) {
        cp_print(out, "all tasks in the list 0x%" PRIx64, wait->object);
        return;
    }
    cp_print(out, "%s ", WAIT_WORDS[wait->kind].before);
    if (!wait->object)
        cp_sink_put(out, type);
    else if (is_task && wait->field)
        cp_print(out, "%s (0x%" PRIx64 ")", wait->field, wait->object);
    else if (is_task)
        cp_print(out, "0x%" PRIx64, wait->object);
    else if (wait->field)
        cp_print(out, "%s (%s 0x%" PRIx64 ")", wait->field, type, wait->object);
    else
        cp_print(out, "%s 0x%" PRIx64, type, wait->object);
    if (wait->method)
        cp_print(out, " of %s", wait->method);
}

char *cp_lock_words(const struct clrpeek_wait *wait)
{
    const char *before = WAIT_WORDS[wait->kind].before;
    if (wait->field)
        return format_text("%s %s", before, wait->field);
    return wait->type ? format_text("%s %s", before, wait->type)
                      : format_text("%s", WAIT_WORDS[wait->kind].unknown);
}

static void write_owners(struct cp_sink *out, const struct clrpeek_wait *wait)
{
    bool is_task = wait->kind == CLRPEEK_WAIT_TASK, is_any = wait->flags & CLRPEEK_WAIT_ANY;
    bool is_uncertain = wait->flags & CLRPEEK_WAIT_OWNER_UNCERTAIN;
    const char *conjunction = is_any || is_uncertain ? "or" : "and";
    for (size_t i = 0; i < wait->owner_count && i < LISTED_OWNERS; i++) {
        if (i)
            cp_print(out, " %s ", conjunction);
        else
            cp_print(out, ", %s ",
                     is_task && is_any ? "which may need" : WAIT_WORDS[wait->kind].owned);
        write_thread(out, wait->owners[i]->thread);
    }
    if (wait->owner_count > LISTED_OWNERS)
        cp_print(out, " %s %zu more", conjunction, wait->owner_count - LISTED_OWNERS);
    if (is_uncertain && !is_task)
        cp_sink_put(out, " or by an ended thread that had its id");
    else if (wait->flags & CLRPEEK_WAIT_OWNER_GONE)
        cp_sink_put(out, ", held by a thread that has ended");
    else if ((wait->flags & CLRPEEK_WAIT_OWNER_UNKNOWN) && wait->owner_count)
        cp_print(out, " %s others unknown", is_any ? "or" : "and");
    else if (wait->flags & CLRPEEK_WAIT_OWNER_UNKNOWN)
        cp_sink_put(out, is_task ? ", which no known thread runs" : ", owner unknown");
    else if (wait->flags & CLRPEEK_WAIT_RELEASED)
        cp_sink_put(out,
                    wait->kind < CLRPEEK_WAIT_THREAD ? ", which is free" : ", which has ended");
}

char *cp_wait_words(const struct clrpeek_wait *wait)
{
    struct cp_sink text = cp_sink_to_memory(CP_MEDIUM_RAW), *out = &text;
    if (wait->kind == CLRPEEK_WAIT_THREAD && wait->owner_count) {
        cp_sink_put(out, "the end of ");
        write_thread(out, wait->owners[0]->thread);
    } else {
        write_subject(out, wait);
        write_owners(out, wait);
    }
    if (wait->context)
        cp_print(out, ", in the context %s", wait->context);
    if (wait->flags & CLRPEEK_WAIT_TIMED)
        cp_sink_put(out, ", with a timeout");
    else if (!(wait->flags & CLRPEEK_WAIT_ENDLESS))
        cp_sink_put(out, ", timeout unknown");
    if (wait->flags & CLRPEEK_WAIT_CANCELLABLE)
        cp_sink_put(out, ", unless its token is cancelled");
    if (wait->flags & CLRPEEK_WAIT_WOKEN)
        cp_sink_put(out, ", but has been woken");
    return cp_sink_take(out);
}

/* .NET writes to copies of the standard descriptors. */
static const char *standard_name(const struct clrpeek_system *system, int32_t number)
{
    static const char *const names[] = {"standard input", "standard output", "standard error"};
    if ((size_t)number < CP_COUNT_OF(names))
        return names[number];
    const struct clrpeek_descriptor *copy = cp_descriptor_numbered(system, number);
    for (size_t i = 0;
         copy && copy->name && copy->kind != CLRPEEK_DESCRIPTOR_FILE && i < CP_COUNT_OF(names);
         i++) {
        const struct clrpeek_descriptor *standard = cp_descriptor_numbered(system, (int64_t)i);
        if (standard && standard->name && strcmp(standard->name, copy->name) == 0)
            return names[i];
    }
    return NULL;
}

static void write_descriptor(struct cp_sink *out, const struct clrpeek_activity *thread,
                             const struct clrpeek_system *system)
{
    int32_t number = thread->io_subject;
    const struct clrpeek_descriptor *descriptor = cp_descriptor_numbered(system, number);
    if (number < 0)
        cp_sink_put(out, "a descriptor");
    else if (standard_name(system, number))
        cp_print(out, "%s (descriptor %d)", standard_name(system, number), number);
    else
        cp_print(out, "descriptor %d", number);
    if (!descriptor)
        return;
    if (descriptor->kind == CLRPEEK_DESCRIPTOR_PIPE) {
        cp_print(out, ", a %spipe", thread->io == CLRPEEK_IO_WRITE ? "full " : "");
        if (descriptor->peer_pid)
            cp_print(out, " whose other end is in process %d (%s)", descriptor->peer_pid,
                     descriptor->peer ?: "unknown");
    } else if (descriptor->kind == CLRPEEK_DESCRIPTOR_TCP && descriptor->peer) {
        cp_print(out, ", a socket to %s", descriptor->peer);
    } else if (descriptor->kind >= CLRPEEK_DESCRIPTOR_TCP) {
        cp_print(out, ", a socket%s%s", descriptor->local ? " at " : "", descriptor->local ?: "");
    } else if (descriptor->name) {
        cp_print(out, ", which is %s", descriptor->name);
    }
}

char *cp_io_words(const struct clrpeek_activity *thread, const struct clrpeek_system *system)
{
    static const char *const words[] = {
        [CLRPEEK_IO_NONE] = "a system call",       [CLRPEEK_IO_READ] = "a read from ",
        [CLRPEEK_IO_WRITE] = "a write to ",        [CLRPEEK_IO_ACCEPT] = "a connection on ",
        [CLRPEEK_IO_CONNECT] = "a connection by ", [CLRPEEK_IO_LOCK] = "a file lock on ",
        [CLRPEEK_IO_SYNC] = "the flushing of ",    [CLRPEEK_IO_OPEN] = "the opening of a file",
        [CLRPEEK_IO_CHILD] = "a child process",
    };
    struct cp_sink text = cp_sink_to_memory(CP_MEDIUM_RAW);
    cp_sink_put(&text, words[thread->io]);
    if (thread->io && thread->io < CLRPEEK_IO_OPEN)
        write_descriptor(&text, thread, system);
    return cp_sink_take(&text);
}

const struct clrpeek_descriptor *cp_descriptor_numbered(const struct clrpeek_system *system,
                                                        int64_t number)
{
    size_t index, count = system ? system->descriptor_count : 0;
    CP_BISECT(index, count, system->descriptors[index]->number >= number);
    return index < count && system->descriptors[index]->number == number
               ? system->descriptors[index]
               : NULL;
}

/* Parentheses within a generic argument are a tuple's. */
char *cp_place_words(const struct clrpeek_frame *frame)
{
    struct cp_sink text = cp_sink_to_memory(CP_MEDIUM_RAW), *out = &text;
    unsigned parentheses = 0, angles = 0;
    for (const char *at = frame->method ?: ""; *at; at++) {
        parentheses += *at == '(' && (parentheses || !angles);
        angles += !parentheses && *at == '<';
        angles -= !parentheses && angles && *at == '>';
        if (!parentheses)
            cp_sink_write(out, at, 1);
        parentheses -= parentheses && *at == ')';
    }
    if (!frame->method && frame->module)
        cp_print(out, "%s+0x%" PRIx64, frame->module, frame->module_offset);
    else if (!frame->method)
        cp_print(out, "code at 0x%" PRIx64, frame->pc);
    if (frame->file) {
        const char *name = frame->file;
        for (const char *slash; (slash = strpbrk(name, "/\\"));)
            name = slash + 1;
        cp_print(out, " (%s:%" PRIu32 "%s)", name, frame->line,
                 frame->line_problem ? ", uncertain line" : "");
    }
    return cp_sink_take(out);
}

char *cp_pool_words(const struct clrpeek_thread_pool *pool)
{
    return format_text("%" PRIu32 " worker%s (%" PRIu32 " running, %" PRIu32 " blocked, %" PRIu32
                       " idle), %s work item%s queued",
                       pool->worker_count, cp_plural(pool->worker_count), pool->running_count,
                       pool->blocked_count, pool->idle_count,
                       pool->has_queued ? cp_count_text(pool->queued_count).text
                                        : "an unknown number of",
                       cp_plural(pool->queued_count));
}

static const char *const AWAIT_WORDS[] = {
    [CLRPEEK_AWAIT_OTHER] = "something unknown",
    [CLRPEEK_AWAIT_DELAY] = "Task.Delay",
    [CLRPEEK_AWAIT_SEMAPHORE] = "a SemaphoreSlim",
    [CLRPEEK_AWAIT_COMPLETION_SOURCE] = "a TaskCompletionSource that has not been set",
    [CLRPEEK_AWAIT_CHANNEL] = "a channel",
    [CLRPEEK_AWAIT_SOCKET] = "a socket",
    [CLRPEEK_AWAIT_PIPE] = "a pipe",
    [CLRPEEK_AWAIT_RUNNING_WORK] = "a task that a thread is running",
    [CLRPEEK_AWAIT_QUEUED_WORK] = "a task that is queued for a thread",
    [CLRPEEK_AWAIT_UNSTARTED_WORK] = "a task that has not been started",
    [CLRPEEK_AWAIT_THREAD] = "a thread to resume on: the await itself is over",
    [CLRPEEK_AWAIT_NOTHING] = "the innermost method, which a thread is running",
    [CLRPEEK_AWAIT_CYCLE] = "itself: these methods await one another",
};

char *cp_awaited_words(const struct clrpeek_chain *chain)
{
    const char *phrase = AWAIT_WORDS[chain->await_kind];
    if (chain->await_kind == CLRPEEK_AWAIT_OTHER && chain->awaited_type)
        phrase = chain->awaited_type;
    if (chain->deadlock == CLRPEEK_DEADLOCK_POSSIBLE)
        phrase = "itself: a possible deadlock, which only a cancellation token can end";
    else if (chain->await_kind == CLRPEEK_AWAIT_CYCLE && !chain->deadlock)
        phrase = "itself, until a timeout or another task ends the cycle";
    return chain->awaited_method ? format_text("%s, %s", phrase, chain->awaited_method)
                                 : format_text("%s", phrase);
}

char *cp_root_words(const struct clrpeek_root *root)
{
    const char *name = root->name ? root->name : "without a name";
    switch (root->kind) {
    case CLRPEEK_ROOT_STATIC:
        return format_text("the static %s", name);
    case CLRPEEK_ROOT_THREAD_STATIC:
        return format_text("the thread static %s of thread %d", name, root->tid);
    case CLRPEEK_ROOT_HANDLE:
        return format_text("a GC handle (%s)", root->handle_kind ? root->handle_kind : "strong");
    case CLRPEEK_ROOT_FINALIZER:
        return format_text("the finalizer queue");
    case CLRPEEK_ROOT_STACK:
        if (root->frame && root->frame->method)
            return format_text("a variable of %s in thread %d", root->frame->method, root->tid);
        return format_text("the stack of thread %d", root->tid);
    default:
        return root->name ? format_text("the runtime (%s)", name) : format_text("the runtime");
    }
}

const char *cp_profile_subject(const struct clrpeek_profile *profile)
{
    if (profile->kind == CLRPEEK_PROFILE_OF_TIME)
        return profile->is_wall ? "wall time" : "CPU time";
    return profile->kind == CLRPEEK_PROFILE_OF_LOCKS ? "waits for locks" : "allocations";
}

struct cp_short_text cp_weight_text(const struct clrpeek_profile *profile, uint64_t weight)
{
    if (profile->kind == CLRPEEK_PROFILE_OF_ALLOCATIONS)
        return cp_size_text(weight);
    struct cp_short_text time;
    double milliseconds = (double)weight / 1e6;
    if (milliseconds < 1000)
        snprintf(time.text, sizeof(time.text), "%.0f ms", milliseconds);
    else
        snprintf(time.text, sizeof(time.text), "%.1f s", milliseconds / 1000);
    return time;
}

const char *cp_runtime_title(const struct clrpeek_process *process)
{
    if (strcmp(process->runtime, "nativeaot") == 0)
        return ".NET Native AOT";
    return strcmp(process->runtime, "coreclr") == 0 ? ".NET" : process->runtime;
}

const char *cp_stall_noun(const struct clrpeek_stall *stall)
{
    return stall->request ? "request" : stall->blocker->thread ? "thread" : "call";
}
