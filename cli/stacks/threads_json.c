#include "common/json_output.h"
#include "stacks/stack_json.h"
#include "stacks/threads_output.h"

enum {
    REPEATED_OWNERS_MAX = 32
};

static const char *const WAIT_NAMES[] = {
    [CLRPEEK_WAIT_MONITOR] = "monitor",
    [CLRPEEK_WAIT_LOCK] = "lock",
    [CLRPEEK_WAIT_READ_LOCK] = "read-lock",
    [CLRPEEK_WAIT_UPGRADEABLE_LOCK] = "upgradeable-lock",
    [CLRPEEK_WAIT_WRITE_LOCK] = "write-lock",
    [CLRPEEK_WAIT_STATIC_CONSTRUCTOR] = "static-constructor",
    [CLRPEEK_WAIT_MUTEX] = "mutex",
    [CLRPEEK_WAIT_THREAD] = "thread",
    [CLRPEEK_WAIT_TASK] = "task",
    [CLRPEEK_WAIT_PULSE] = "pulse",
    [CLRPEEK_WAIT_SEMAPHORE] = "semaphore",
    [CLRPEEK_WAIT_EVENT] = "event",
    [CLRPEEK_WAIT_HANDLE] = "wait-handle",
    [CLRPEEK_WAIT_CALLBACK] = "callback",
};

static const char *const IO_NAMES[] = {
    [CLRPEEK_IO_READ] = "read",      [CLRPEEK_IO_WRITE] = "write",
    [CLRPEEK_IO_ACCEPT] = "accept",  [CLRPEEK_IO_CONNECT] = "connect",
    [CLRPEEK_IO_LOCK] = "file-lock", [CLRPEEK_IO_SYNC] = "sync",
    [CLRPEEK_IO_OPEN] = "open",      [CLRPEEK_IO_CHILD] = "child",
};

static const char *const HAZARD_NAMES[] = {
    [CLRPEEK_HAZARD_STARVATION] = "starvation",
    [CLRPEEK_HAZARD_ABANDONED_LOCK] = "abandoned-lock",
    [CLRPEEK_HAZARD_SYNC_OVER_ASYNC] = "sync-over-async",
    [CLRPEEK_HAZARD_BLOCKED_WHILE_ATTACHED] = "blocked-while-attached",
    [CLRPEEK_HAZARD_SIGNALS_BLOCKED] = "signals-blocked",
    [CLRPEEK_HAZARD_FOREIGN_STACK] = "foreign-stack",
    [CLRPEEK_HAZARD_THREAD_GONE] = "thread-gone",
};

static json_t *tids_value(const struct clrpeek_activity *const *threads, size_t count)
{
    json_t *tids = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(tids, json_integer(threads[i]->thread->tid));
    return tids;
}

/* A long list that many threads share is given whole only once. */
static void put_owners(json_t *object, const struct clrpeek_wait *wait)
{
    bool is_cut = wait->same_owners_as && wait->owner_count > REPEATED_OWNERS_MAX;
    size_t count = is_cut ? REPEATED_OWNERS_MAX : wait->owner_count;
    put(object, "owners", count ? tids_value(wait->owners, count) : NULL);
    put(object, "same_owners_as", is_cut ? json_integer(wait->same_owners_as->thread->tid) : NULL);
}

static json_t *wait_value(const struct clrpeek_wait *wait)
{
    json_t *object = json_object();
    put(object, "kind", json_string(WAIT_NAMES[wait->kind]));
    put(object, "object", wait->object ? address_value(wait->object) : NULL);
    put(object, "type", text_value(wait->type));
    put(object, "field", text_value(wait->field));
    put(object, "method", text_value(wait->method));
    put(object, "context", text_value(wait->context));
    put_owners(object, wait);
    put(object, "owner_unknown", flag_value(wait->flags & CLRPEEK_WAIT_OWNER_UNKNOWN));
    put(object, "owner_gone", flag_value(wait->flags & CLRPEEK_WAIT_OWNER_GONE));
    put(object, "owner_uncertain", flag_value(wait->flags & CLRPEEK_WAIT_OWNER_UNCERTAIN));
    put(object, "released", flag_value(wait->flags & CLRPEEK_WAIT_RELEASED));
    put(object, "cancellable", flag_value(wait->flags & CLRPEEK_WAIT_CANCELLABLE));
    put(object, "any", flag_value(wait->flags & CLRPEEK_WAIT_ANY));
    put(object, "woken", flag_value(wait->flags & CLRPEEK_WAIT_WOKEN));
    if (wait->flags & (CLRPEEK_WAIT_TIMED | CLRPEEK_WAIT_ENDLESS))
        put(object, "timed", json_boolean(wait->flags & CLRPEEK_WAIT_TIMED));
    return object;
}

static json_t *io_value(const struct clrpeek_activity *activity)
{
    json_t *object = json_object();
    put(object, "kind", json_string(IO_NAMES[activity->io]));
    put(object, activity->io == CLRPEEK_IO_CHILD ? "child_pid" : "descriptor",
        activity->io_subject >= 0 ? json_integer(activity->io_subject) : NULL);
    return object;
}

json_t *activity_value(const struct clrpeek_activity *activity)
{
    json_t *object = json_object();
    put(object, "tid", json_integer(activity->thread->tid));
    put(object, "namespace_tid", nonzero_value((uint64_t)activity->thread->namespace_tid));
    put(object, "managed_id", nonzero_value(activity->thread->managed_id));
    put(object, "name", text_value(activity->thread->name));
    put(object, "state", json_string(cp_state_name(activity)));
    put(object, "pool_worker", flag_value(activity->flags & CLRPEEK_ACTIVITY_POOL_WORKER));
    put(object, "deadlocked", flag_value(activity->flags & CLRPEEK_ACTIVITY_DEADLOCKED));
    put(object, "possibly_deadlocked",
        flag_value(activity->flags & CLRPEEK_ACTIVITY_POSSIBLY_DEADLOCKED));
    put(object, "behind_deadlock", flag_value(activity->flags & CLRPEEK_ACTIVITY_BEHIND_DEADLOCK));
    put(object, "waits_for", activity->wait ? wait_value(activity->wait) : NULL);
    put(object, "io", activity->io ? io_value(activity) : NULL);
    put(object, "foreground", flag_value(activity->flags & CLRPEEK_ACTIVITY_FOREGROUND));
    put(object, "main_returned", flag_value(activity->flags & CLRPEEK_ACTIVITY_MAIN_RETURNED));
    put(object, "in_exit_handler", flag_value(activity->flags & CLRPEEK_ACTIVITY_IN_EXIT_HANDLER));
    put(object, "in_finalizer", flag_value(activity->flags & CLRPEEK_ACTIVITY_IN_FINALIZER));
    put(object, "call", activity->call ? text_value(activity->call->method) : NULL);
    put(object, "frame", activity->frame ? frame_value(activity->frame) : NULL);
    return object;
}

static json_t *hazard_value(const struct clrpeek_hazard *hazard)
{
    json_t *object = json_object();
    put(object, "kind", json_string(HAZARD_NAMES[hazard->kind]));
    put(object, "hang", json_boolean(hazard->is_hang));
    put(object, "tid", hazard->thread ? json_integer(hazard->thread->thread->tid) : NULL);
    put(object, "problem", text_value(hazard->description));
    put(object, "fix", text_value(hazard->fix));
    return object;
}

static json_t *pool_value(const struct clrpeek_thread_pool *pool)
{
    json_t *object = json_object();
    put(object, "workers", number_value(pool->worker_count));
    put(object, "running", number_value(pool->running_count));
    put(object, "blocked", number_value(pool->blocked_count));
    put(object, "idle", number_value(pool->idle_count));
    put(object, "queued", pool->has_queued ? number_value(pool->queued_count) : NULL);
    put(object, "starved", json_boolean(pool->is_starved));
    return object;
}

static json_t *deadlocks_value(const struct clrpeek_deadlock *const *deadlocks, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, tids_value(deadlocks[i]->threads, deadlocks[i]->thread_count));
    return list;
}

void threads_write_json(struct cp_sink *out, const struct clrpeek_threads *threads)
{
    cp_json_add(out, "deadlocks", deadlocks_value(threads->deadlocks, threads->deadlock_count));
    cp_json_add(out, "possible_deadlocks",
                deadlocks_value(threads->possible_deadlocks, threads->possible_deadlock_count));
    cp_json_begin_list(out, "problems");
    for (size_t i = 0; i < threads->hazard_count; i++)
        cp_json_add_item(out, hazard_value(threads->hazards[i]));
    cp_json_end_list(out);
    cp_json_add(out, "thread_pool", threads->pool ? pool_value(threads->pool) : NULL);
    cp_json_begin_list(out, "threads");
    for (size_t i = 0; i < threads->thread_count; i++)
        cp_json_add_item(out, activity_value(threads->threads[i]));
    cp_json_end_list(out);
}
