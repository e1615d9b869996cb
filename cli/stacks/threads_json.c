#include "common/json_output.h"
#include "stacks/stack_json.h"
#include "stacks/threads_output.h"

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

static json_t *wait_value(const struct clrpeek_wait *wait)
{
    json_t *object = json_object();
    put(object, "kind", json_string(WAIT_NAMES[wait->kind]));
    put(object, "object", wait->object ? address_value(wait->object) : NULL);
    put(object, "type", text_value(wait->type));
    put(object, "field", text_value(wait->field));
    put(object, "method", text_value(wait->method));
    put(object, "context", text_value(wait->context));
    put(object, "owners", wait->owner_count ? tids_value(wait->owners, wait->owner_count) : NULL);
    put(object, "owner_unknown", flag_value(wait->flags & CLRPEEK_WAIT_OWNER_UNKNOWN));
    put(object, "owner_gone", flag_value(wait->flags & CLRPEEK_WAIT_OWNER_GONE));
    if (wait->flags & (CLRPEEK_WAIT_TIMED | CLRPEEK_WAIT_ENDLESS))
        put(object, "timed", json_boolean(wait->flags & CLRPEEK_WAIT_TIMED));
    return object;
}

static json_t *activity_value(const struct clrpeek_activity *activity)
{
    json_t *object = json_object();
    put(object, "tid", json_integer(activity->thread->tid));
    put(object, "namespace_tid", nonzero_value((uint64_t)activity->thread->namespace_tid));
    put(object, "managed_id", nonzero_value(activity->thread->managed_id));
    put(object, "name", text_value(activity->thread->name));
    put(object, "state", json_string(state_name(activity)));
    put(object, "pool_worker", flag_value(activity->flags & CLRPEEK_ACTIVITY_POOL_WORKER));
    put(object, "deadlocked", flag_value(activity->flags & CLRPEEK_ACTIVITY_DEADLOCKED));
    put(object, "behind_deadlock", flag_value(activity->flags & CLRPEEK_ACTIVITY_BEHIND_DEADLOCK));
    put(object, "waits_for", activity->wait ? wait_value(activity->wait) : NULL);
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

json_t *threads_value(const struct clrpeek_threads *threads)
{
    json_t *deadlocks = json_array(), *hazards = json_array(), *activities = json_array();
    for (size_t i = 0; i < threads->deadlock_count; i++) {
        const struct clrpeek_deadlock *deadlock = threads->deadlocks[i];
        json_array_append_new(deadlocks, tids_value(deadlock->threads, deadlock->thread_count));
    }
    for (size_t i = 0; i < threads->hazard_count; i++)
        json_array_append_new(hazards, hazard_value(threads->hazards[i]));
    for (size_t i = 0; i < threads->thread_count; i++)
        json_array_append_new(activities, activity_value(threads->threads[i]));

    json_t *object = json_object();
    put(object, "deadlocks", deadlocks);
    put(object, "problems", hazards);
    put(object, "thread_pool", threads->pool ? pool_value(threads->pool) : NULL);
    put(object, "threads", activities);
    return object;
}
