/* From .NET 11 the class library makes every wait itself. A thread sleeps on a condition variable
 * of its own, and its ThreadWaitInfo lists the waitables that it waits for: events, semaphores and
 * mutexes. All else is built on events. A contended monitor is a Lock, Monitor.Wait is a Condition
 * of that Lock, and a join waits for an event that the thread sets as it ends. This mirrors
 * WaitSubsystem.*.Unix.cs, Lock.cs and Condition.cs. */
#include "analysis/threads/survey.h"

static struct cp_datum wait_info_of(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    return cp_datum_follow(cp_survey_thread_object(survey, thread), CP_FIELD_THREAD_WAIT_INFO);
}

static uint64_t count_awaited(struct cp_datum info)
{
    return cp_datum_bits(cp_datum_field(info, CP_FIELD_WAIT_COUNT));
}

static struct cp_datum awaited_at(struct cp_datum info, uint64_t index)
{
    return cp_datum_object(cp_datum_element(cp_datum_field(info, CP_FIELD_WAIT_OBJECTS), index));
}

/* The number in a SafeWaitHandle is a GC handle. */
static struct cp_datum waitable_behind(struct cp_datum safe_handle)
{
    struct cp_runtime *runtime = safe_handle.runtime;
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    uint64_t handle = cp_datum_bits(cp_datum_field(safe_handle, CP_FIELD_HANDLE));
    return cp_object_at(runtime, handle ? cp_read_pointer(&reader, handle) : 0);
}

/* ---- Joins ---- */

/* Optimised code lets go of the Thread that it joins, so that is found from the other end. */
static const struct cp_surveyed *thread_that_sets(struct cp_survey *survey, struct cp_datum event)
{
    for (size_t i = 0; !survey->has_joinable && i < survey->count; i++) {
        struct cp_surveyed *thread = &survey->threads[i];
        struct cp_datum set_at_end =
            cp_datum_field(cp_survey_thread_object(survey, thread), CP_FIELD_THREAD_JOIN_EVENT);
        struct cp_datum waitable = waitable_behind(cp_safe_handle_of(set_at_end));
        if (waitable.shape)
            cp_survey_check(survey, cp_map_put(&survey->joinable, waitable.address, thread));
    }
    survey->has_joinable = true;
    return cp_map_get(&survey->joinable, event.address);
}

void cp_managed_find_call(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_datum info = wait_info_of(survey, thread);
    uint64_t count = count_awaited(info);
    const struct cp_surveyed *joined =
        count == 1 ? thread_that_sets(survey, awaited_at(info, 0)) : NULL;
    if (joined) {
        thread->call = CP_CALL_JOIN;
        thread->wait.kind = CLRPEEK_WAIT_THREAD;
        cp_survey_set_subject(thread, cp_survey_thread_object(survey, joined));
    } else if (count && thread->call == CP_CALL_NONE) {
        thread->call = count == 1 ? CP_CALL_HANDLE : CP_CALL_HANDLES;
        thread->wait.kind = CLRPEEK_WAIT_HANDLE;
    }
}

/* ---- Waits on handles ---- */

uint64_t cp_managed_awaited_by(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    struct cp_datum info = wait_info_of(survey, thread);
    return count_awaited(info) == 1 ? awaited_at(info, 0).address : 0;
}

uint64_t cp_managed_waitable_of(struct cp_datum safe_handle)
{
    return waitable_behind(safe_handle).address;
}

/* A named mutex is a pthread_mutex_t in shared memory, and the thread sleeps on that. */
bool cp_managed_is_in_own_wait(struct cp_survey *survey, const struct cp_surveyed *thread)
{
    const struct cp_futex_wait *futex = &thread->native->futex;
    if (futex->is_robust_mutex)
        return true;
    struct cp_datum monitor = cp_datum_field(wait_info_of(survey, thread), CP_FIELD_WAIT_MONITOR);
    return cp_futex_is_on_pair(survey->runtime->source->cpu, futex,
                               cp_datum_bits(cp_datum_field(monitor, CP_FIELD_NATIVE_MONITOR)));
}

/* A thread gives up its mutexes as it ends, so an owner is alive. */
static struct cp_holder owner_in(struct cp_datum record)
{
    struct cp_datum owner = cp_datum_field(record, CP_FIELD_MUTEX_OWNER);
    if (!cp_datum_bits(owner))
        return (struct cp_holder){.is_free = cp_datum_exists(owner)};
    uint64_t id = cp_datum_bits(cp_datum_field(owner, CP_FIELD_THREAD_ID));
    return (struct cp_holder){.managed_id = (uint32_t)id};
}

static struct cp_waitable read_waitable(struct cp_datum object)
{
    struct cp_waitable found = {CLRPEEK_WAIT_HANDLE, .id = object.address};
    uint64_t kind;
    if (!cp_datum_number(object, CP_FIELD_WAITABLE_KIND, &kind))
        return found;
    found.kind = CLRPEEK_WAIT_EVENT;
    if (kind == CP_WAITABLE_MUTEX) {
        found.kind = CLRPEEK_WAIT_MUTEX;
        found.holder = owner_in(cp_datum_field(object, CP_FIELD_WAITABLE_OWNERSHIP));
    } else if (kind == CP_WAITABLE_SEMAPHORE) {
        found.kind = CLRPEEK_WAIT_SEMAPHORE;
        found.places = (uint32_t)cp_datum_bits(cp_datum_field(object, CP_FIELD_WAITABLE_MAXIMUM));
    }
    return found;
}

/* If no thread here owns it, one of another process may. */
static bool read_named_mutex(struct cp_datum subject, struct cp_handle_wait *wait)
{
    bool is_safe_handle = cp_is_instance(subject, CP_TYPE_SAFE_WAIT_HANDLE);
    struct cp_datum mutex = waitable_behind(is_safe_handle ? subject : cp_safe_handle_of(subject));
    struct cp_datum header = cp_datum_field(mutex, CP_FIELD_NAMED_MUTEX_HEADER);
    struct cp_holder owner = owner_in(cp_datum_field(header, CP_FIELD_NAMED_MUTEX_DATA));
    wait->count = 1;
    wait->waitables[0] = (struct cp_waitable){CLRPEEK_WAIT_MUTEX, mutex.address,
                                              .holder.managed_id = owner.managed_id};
    return cp_is_instance(mutex, CP_TYPE_NAMED_MUTEX);
}

bool cp_managed_read_handle_wait(struct cp_survey *survey, const struct cp_surveyed *thread,
                                 struct cp_handle_wait *wait)
{
    struct cp_datum info = wait_info_of(survey, thread);
    uint64_t count = count_awaited(info), needs_all;
    if (!count)
        return thread->subject.shape && read_named_mutex(thread->subject, wait);
    if (count > CP_WAITABLE_MAX || !cp_datum_number(info, CP_FIELD_WAIT_NEEDS_ALL, &needs_all))
        return false;
    wait->count = count;
    wait->needs_all = needs_all;
    for (size_t i = 0; i < count; i++)
        wait->waitables[i] = read_waitable(awaited_at(info, i));
    return true;
}

/* ---- Monitors ---- */

static bool add_monitor(void *context, uint64_t object, uint64_t lock)
{
    struct cp_survey *survey = context;
    uint64_t *kept = cp_survey_copy(survey, &object, sizeof(object));
    cp_survey_check(survey, kept && cp_map_put(&survey->monitors, lock, kept));
    return cp_survey_step(survey);
}

/* A Lock has no link to the object. That is mostly on the stack, which spares reading them all. */
static uint64_t object_of(struct cp_survey *survey, const struct cp_surveyed *thread, uint64_t lock)
{
    struct cp_runtime *runtime = survey->runtime;
    CP_FOR_EACH(held, &thread->held) {
        if (cp_map_get(&survey->monitors, lock))
            break;
        if (survey->ops->lock_of_monitor(runtime, held->object.address) == lock)
            add_monitor(survey, held->object.address, lock);
    }
    if (!cp_map_get(&survey->monitors, lock) && !survey->has_monitors) {
        survey->has_monitors = true;
        survey->ops->list_monitors(runtime, add_monitor, survey);
    }
    const uint64_t *object = cp_map_get(&survey->monitors, lock);
    return object ? *object : 0;
}

void cp_managed_find_monitor(struct cp_survey *survey, struct cp_surveyed *thread)
{
    bool is_pulse = thread->call == CP_CALL_PULSE;
    struct cp_datum lock =
        is_pulse ? cp_datum_follow(thread->subject, CP_FIELD_CONDITION_LOCK) : thread->subject;
    if (!cp_is_instance(lock, CP_TYPE_LOCK))
        return;
    struct cp_datum object = cp_object_at(survey->runtime, object_of(survey, thread, lock.address));
    /* A tail call leaves no frame of Monitor.Enter, so only this tells the two kinds apart. */
    if (!is_pulse) {
        thread->call = object.shape ? CP_CALL_MONITOR : CP_CALL_LOCK;
        thread->wait.kind = object.shape ? CLRPEEK_WAIT_MONITOR : CLRPEEK_WAIT_LOCK;
    }
    cp_survey_set_subject(thread, object.shape ? object : lock);
}
