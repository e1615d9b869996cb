#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "stacks/threads_output.h"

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
    [CLRPEEK_WAIT_HANDLE] = {"the wait handle", "one or more wait handles", NULL},
};

bool threads_are_hung(const struct clrpeek_threads *threads)
{
    bool is_hung = threads->deadlock_count;
    for (size_t i = 0; i < threads->hazard_count; i++)
        is_hung |= threads->hazards[i]->is_hang;
    return is_hung;
}

const char *state_name(const struct clrpeek_activity *activity)
{
    static const char *const names[] = {
        [CLRPEEK_THREAD_UNKNOWN] = "unknown",   [CLRPEEK_THREAD_RUNNING] = "running",
        [CLRPEEK_THREAD_BLOCKED] = "blocked",   [CLRPEEK_THREAD_WAITING] = "waiting",
        [CLRPEEK_THREAD_SLEEPING] = "sleeping", [CLRPEEK_THREAD_NATIVE] = "native",
        [CLRPEEK_THREAD_IDLE] = "idle",         [CLRPEEK_THREAD_SUSPENDED] = "suspended",
    };
    return names[activity->state];
}

const char *state_words(const struct clrpeek_activity *activity)
{
    return activity->state == CLRPEEK_THREAD_NATIVE    ? "in a system call"
           : activity->state == CLRPEEK_THREAD_UNKNOWN ? "somewhere"
                                                       : state_name(activity);
}

char *thread_words(const struct clrpeek_activity *activity)
{
    const struct clrpeek_thread *thread = activity->thread;
    return thread->name ? format_text("thread %d \"%s\"", thread->tid, thread->name)
                        : format_text("thread %d", thread->tid);
}

static void write_subject(FILE *out, const struct clrpeek_wait *wait)
{
    const char *type = wait->type ? wait->type : "object";
    if (!wait->object && !wait->type) {
        fputs(WAIT_WORDS[wait->kind].unknown, out);
        return;
    }
    /* The type of a task says little. */
    bool is_task = wait->kind == CLRPEEK_WAIT_TASK;
    if (is_task && strncmp(type, "System.Collections.", strlen("System.Collections.")) == 0) {
        fprintf(out, "all tasks in the list 0x%" PRIx64, wait->object);
        return;
    }
    fprintf(out, "%s ", WAIT_WORDS[wait->kind].before);
    if (!wait->object)
        fputs(type, out);
    else if (is_task && wait->field)
        fprintf(out, "%s (0x%" PRIx64 ")", wait->field, wait->object);
    else if (is_task)
        fprintf(out, "0x%" PRIx64, wait->object);
    else if (wait->field)
        fprintf(out, "%s (%s 0x%" PRIx64 ")", wait->field, type, wait->object);
    else
        fprintf(out, "%s 0x%" PRIx64, type, wait->object);
    if (wait->method)
        fprintf(out, " of %s", wait->method);
}

static void write_owners(FILE *out, const struct clrpeek_wait *wait)
{
    for (size_t i = 0; i < wait->owner_count && i < LISTED_OWNERS; i++) {
        char *owner = thread_words(wait->owners[i]);
        fprintf(out, "%s%s %s", i ? " and" : ", ", i ? "" : WAIT_WORDS[wait->kind].owned, owner);
        free(owner);
    }
    if (wait->owner_count > LISTED_OWNERS)
        fprintf(out, " and %zu more", wait->owner_count - LISTED_OWNERS);
    if (wait->flags & CLRPEEK_WAIT_OWNER_GONE)
        fputs(", held by a thread that has ended", out);
    else if ((wait->flags & CLRPEEK_WAIT_OWNER_UNKNOWN) && wait->owner_count)
        fputs(" and others unknown", out);
    else if (wait->flags & CLRPEEK_WAIT_OWNER_UNKNOWN)
        fputs(wait->kind == CLRPEEK_WAIT_TASK ? ", which no known thread runs" : ", owner unknown",
              out);
}

char *wait_words(const struct clrpeek_wait *wait)
{
    char *text;
    FILE *out = open_text_stream(&text);
    if (wait->kind == CLRPEEK_WAIT_THREAD && wait->owner_count) {
        char *joined = thread_words(wait->owners[0]);
        fprintf(out, "the end of %s", joined);
        free(joined);
    } else {
        write_subject(out, wait);
        write_owners(out, wait);
    }
    if (wait->context)
        fprintf(out, ", in the context %s", wait->context);
    if (wait->flags & CLRPEEK_WAIT_TIMED)
        fputs(", with a timeout", out);
    fclose(out);
    return text;
}

char *pool_words(const struct clrpeek_thread_pool *pool)
{
    return format_text("%" PRIu32 " worker%s (%" PRIu32 " running, %" PRIu32 " blocked, %" PRIu32
                       " idle), %s work item%s queued",
                       pool->worker_count, plural(pool->worker_count), pool->running_count,
                       pool->blocked_count, pool->idle_count,
                       pool->has_queued ? count_text(pool->queued_count).text
                                        : "an unknown number of",
                       plural(pool->queued_count));
}
