/* In hot code the JIT inlines the methods that tell one wait from another, and frames then show
 * only the monitor or event beneath. The object that is built on that one is still on the stack. */
#include "analysis/threads/survey.h"

static bool is_continued_by(struct cp_datum task, uint64_t event)
{
    struct cp_items all = cp_async_continuations(task);
    for (uint64_t each; cp_items_next(&all, &each);) {
        if (each == event)
            return true;
    }
    return false;
}

static bool lists_task_continued_by(struct cp_datum list, uint64_t event)
{
    struct cp_items all =
        cp_is_instance(list, CP_TYPE_LIST) ? cp_items_of(list) : (struct cp_items){0};
    for (uint64_t each; cp_items_next(&all, &each);) {
        if (is_continued_by(cp_object_at(list.runtime, each), event))
            return true;
    }
    return false;
}

struct meaning {
    enum cp_call call;
    enum clrpeek_wait_kind kind;
};

static struct meaning meaning_of_lock(struct cp_datum lock, uint64_t safe_handle)
{
    static const struct {
        enum cp_field_id event;
        enum clrpeek_wait_kind kind;
    } events[] = {
        {CP_FIELD_RWLOCK_READ_EVENT, CLRPEEK_WAIT_READ_LOCK},
        {CP_FIELD_RWLOCK_UPGRADEABLE_EVENT, CLRPEEK_WAIT_UPGRADEABLE_LOCK},
        {CP_FIELD_RWLOCK_WRITE_EVENT, CLRPEEK_WAIT_WRITE_LOCK},
        {CP_FIELD_RWLOCK_UPGRADING_EVENT, CLRPEEK_WAIT_WRITE_LOCK},
    };
    for (size_t i = 0; i < CP_COUNT_OF(events); i++) {
        if (cp_safe_handle_of(cp_datum_field(lock, events[i].event)).address == safe_handle)
            return (struct meaning){CP_CALL_READER_WRITER, events[i].kind};
    }
    return (struct meaning){0};
}

/* Only the callers of the method that waits show which access is wanted, but each has its event. */
void cp_survey_find_access(struct cp_surveyed *thread)
{
    CP_FOR_EACH(held, &thread->held) {
        if (!cp_is_instance(held->object, CP_TYPE_SAFE_WAIT_HANDLE))
            continue;
        struct meaning meaning = meaning_of_lock(thread->subject, held->object.address);
        if (meaning.call)
            thread->wait.kind = meaning.kind;
        return;
    }
}

/* Whether waiting for a pulse on `monitor` comes down to `subject`, which may be a Condition. */
static bool is_pulsed_through(struct cp_survey *survey, uint64_t monitor, struct cp_datum subject)
{
    if (!monitor || !survey->has_managed_waits)
        return monitor == subject.address;
    uint64_t lock = cp_datum_bits(cp_datum_field(subject, CP_FIELD_CONDITION_LOCK));
    return lock &&
           (monitor == lock || survey->ops->lock_of_monitor(survey->runtime, monitor) == lock);
}

static bool has_waiter_on(struct cp_datum condition, uint64_t safe_handle)
{
    struct cp_datum waiter = cp_datum_follow(condition, CP_FIELD_CONDITION_FIRST);
    for (struct cp_object_walk walk = {0}; cp_object_walk_continues(&walk, waiter);) {
        if (cp_safe_handle_of(cp_datum_field(waiter, CP_FIELD_WAITER_EVENT)).address == safe_handle)
            return true;
        waiter = cp_datum_follow(waiter, CP_FIELD_WAITER_NEXT);
    }
    return false;
}

/* What the thread waits for, if `outer` is built on its subject. */
static struct meaning meaning_of(struct cp_survey *survey, const struct cp_surveyed *thread,
                                 struct cp_datum outer)
{
    uint64_t inner = thread->subject.address;
    bool is_event = thread->call == CP_CALL_SLIM_EVENT;
    if (thread->call == CP_CALL_PULSE &&
        is_pulsed_through(survey, cp_datum_bits(cp_datum_field(outer, CP_FIELD_SLIM_MONITOR)),
                          thread->subject))
        return cp_is_instance(outer, CP_TYPE_SLIM_EVENT)
                   ? (struct meaning){CP_CALL_SLIM_EVENT, CLRPEEK_WAIT_EVENT}
                   : (struct meaning){CP_CALL_SLIM_SEMAPHORE, CLRPEEK_WAIT_SEMAPHORE};
    if (is_event && cp_is_instance(thread->subject, CP_TYPE_WAIT_EVENT) &&
        is_continued_by(outer, inner))
        return (struct meaning){CP_CALL_TASK, CLRPEEK_WAIT_TASK};
    if (is_event && cp_is_instance(thread->subject, CP_TYPE_WAIT_ALL_EVENT) &&
        lists_task_continued_by(outer, inner))
        return (struct meaning){CP_CALL_TASKS, CLRPEEK_WAIT_TASK};
    if (thread->call == CP_CALL_HANDLE && cp_is_instance(outer, CP_TYPE_RWLOCK))
        return meaning_of_lock(outer, inner);
    if (thread->call == CP_CALL_HANDLE && has_waiter_on(outer, inner))
        return (struct meaning){CP_CALL_PULSE, CLRPEEK_WAIT_PULSE};
    return (struct meaning){0};
}

bool cp_survey_find_outer_subject(struct cp_survey *survey, struct cp_surveyed *thread)
{
    for (size_t i = 0; thread->subject.shape && i < thread->held.count; i++) {
        struct cp_held held = thread->held.items[i];
        struct meaning meaning = meaning_of(survey, thread, held.object);
        if (!meaning.call)
            continue;
        thread->call = meaning.call;
        thread->wait.kind = meaning.kind;
        thread->call_end = cp_max(thread->call_end, held.slot + CP_POINTER_SIZE);
        thread->subject_slot = held.slot;
        cp_survey_set_subject(thread, held.object);
        return true;
    }
    return false;
}
