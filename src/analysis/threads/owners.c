/* Who holds what a thread waits for. */
#include "analysis/threads/survey.h"

/* In ReaderWriterLockSlim._owners. */
enum {
    READER_COUNT_MASK = 0x0fffffff,
    WRITERS_ARE_WAITING = 0x60000000,
};

static uint64_t number_in(struct cp_datum object, const char *field)
{
    return cp_datum_bits(cp_datum_field(object, field));
}

/* A thread that holds the lock that it asked for has just got it. */
static void add_owner(struct cp_survey *survey, struct cp_surveyed *thread,
                      const struct cp_surveyed *owner)
{
    if (owner != thread)
        cp_survey_check(survey, cp_vector_push(&thread->owners, &owner->activity));
}

/* `owner` is what a lock's record of its holder leads to. A damaged list proves nobody gone. */
static void add_holder(struct cp_survey *survey, struct cp_surveyed *thread,
                       const struct cp_surveyed *owner)
{
    if (owner)
        add_owner(survey, thread, owner);
    else if (survey->runtime->notes->incomplete)
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
    else
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_GONE;
}

static void add_runtime_holder(struct cp_survey *survey, struct cp_surveyed *thread,
                               struct cp_holder holder)
{
    if (holder.managed_id || holder.is_gone)
        add_holder(survey, thread, cp_map_get(&survey->by_managed_id, holder.managed_id));
}

/* Each thread keeps a list of the locks that it has read. */
static void list_readers(struct cp_survey *survey)
{
    for (size_t i = 0; !survey->has_readers && i < survey->count; i++) {
        struct cp_surveyed *thread = &survey->threads[i];
        struct cp_datum count =
            cp_survey_static(survey, CP_THREADING ".ReaderWriterLockSlim", "t_rwc", thread);
        for (struct cp_object_walk walk = {0}; cp_object_walk_continues(&walk, count);) {
            struct cp_reading reading = {number_in(count, "lockID"), thread};
            if (number_in(count, "readercount"))
                cp_survey_check(survey, cp_vector_push(&survey->readers, reading));
            count = cp_datum_object(cp_datum_field(count, "next"));
        }
    }
    survey->has_readers = true;
}

/* `upgrader` holds the lock in upgradeable mode, which the lock counts as one more reader. */
static void add_readers(struct cp_survey *survey, struct cp_surveyed *thread,
                        const struct cp_surveyed *upgrader)
{
    uint64_t expected = number_in(thread->subject, "_owners|owners") & READER_COUNT_MASK;
    uint64_t id = number_in(thread->subject, "_lockID|lockID"), found = upgrader != NULL;
    size_t before = thread->owners.count;
    list_readers(survey);
    CP_FOR_EACH(reading, &survey->readers) {
        if (reading->lock_id != id)
            continue;
        found++;
        if (reading->thread != upgrader)
            add_owner(survey, thread, reading->thread);
    }
    /* Locks are numbered within a domain, so too many readers means that some are another's. */
    if (found > expected)
        thread->owners.count = before;
    if (found != expected)
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
}

/* A waiting writer keeps new readers out. */
static void add_waiting_writers(struct cp_survey *survey, struct cp_surveyed *thread)
{
    if (!(number_in(thread->subject, "_owners|owners") & WRITERS_ARE_WAITING))
        return;
    for (size_t i = 0; i < survey->count; i++) {
        const struct cp_surveyed *other = &survey->threads[i];
        if (other->wait.kind == CLRPEEK_WAIT_WRITE_LOCK &&
            other->wait.object == thread->wait.object)
            add_owner(survey, thread, other);
    }
}

static void find_reader_writer_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    int64_t writer = (int64_t)number_in(thread->subject, "_writeLockOwnerId|writeLockOwnerId");
    int64_t upgrader_id =
        (int64_t)number_in(thread->subject, "_upgradeLockOwnerId|upgradeLockOwnerId");
    const struct cp_surveyed *upgrader = cp_map_get(&survey->by_managed_id, (uint64_t)upgrader_id);
    if (writer > 0) {
        add_holder(survey, thread, cp_map_get(&survey->by_managed_id, (uint64_t)writer));
        return;
    }
    bool is_behind_upgrader = upgrader_id > 0 && thread->wait.kind != CLRPEEK_WAIT_READ_LOCK;
    if (is_behind_upgrader)
        add_holder(survey, thread, upgrader);
    if (thread->wait.kind == CLRPEEK_WAIT_WRITE_LOCK)
        add_readers(survey, thread, upgrader);
    else if (!is_behind_upgrader)
        add_waiting_writers(survey, thread);
}

/* A thread may join itself. One that has ended is no owner, and its id may be another's. */
static void find_joined(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    struct cp_datum internal = cp_datum_field(thread->subject, "internal_thread");
    uint64_t id = cp_datum_exists(internal) ? number_in(internal, "managed_id")
                                            : number_in(thread->subject, "_managedThreadId");
    const struct cp_surveyed *joined = cp_map_get(&survey->by_managed_id, id);
    if (joined && (cp_datum_exists(internal) ||
                   runtime->backend->values->thread_object(runtime, joined->sleeper->thread) ==
                       thread->subject.address))
        cp_survey_check(survey, cp_vector_push(&thread->owners, &joined->activity));
}

/* If only the SafeWaitHandle was found, having a holder shows that it is a mutex's. */
static void find_mutex_holder(struct cp_survey *survey, struct cp_surveyed *thread)
{
    bool may_be_mutex = thread->wait.kind == CLRPEEK_WAIT_HANDLE && !survey->ops->sleeps_on;
    if (thread->wait.kind != CLRPEEK_WAIT_MUTEX && !may_be_mutex)
        return;
    uint64_t handle = number_in(cp_safe_handle_of(thread->subject), "handle");
    add_runtime_holder(survey, thread,
                       survey->ops->mutex_holder(survey->runtime, thread->sleeper, handle));
    if (thread->owners.count)
        thread->wait.kind = CLRPEEK_WAIT_MUTEX;
}

static void find_by_kind(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    struct cp_datum subject = thread->subject;
    if (thread->call == CP_CALL_MONITOR) {
        add_runtime_holder(survey, thread, survey->ops->monitor_holder(runtime, subject.address));
    } else if (thread->call == CP_CALL_LOCK) {
        uint64_t tid = number_in(subject, "_owningThreadId");
        if (tid)
            add_holder(survey, thread, cp_map_get(&survey->by_namespace_tid, tid));
    } else if (thread->call == CP_CALL_READER_WRITER) {
        find_reader_writer_owners(survey, thread);
    } else if (thread->call == CP_CALL_JOIN) {
        find_joined(survey, thread);
    } else if (thread->wait.kind == CLRPEEK_WAIT_TASK) {
        cp_survey_find_task_owners(survey, thread);
    } else if (thread->call == CP_CALL_HANDLE) {
        find_mutex_holder(survey, thread);
    }
}

/* No frame tells of this wait: the runtime makes it wherever a type is first used. */
static bool find_initializer(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_holder holder;
    const char *type;
    if (thread->wait.object || !thread->sleeper->is_asleep ||
        !survey->ops->awaits_initializer(survey->runtime, thread->sleeper, &holder, &type))
        return false;
    thread->wait =
        (struct clrpeek_wait){CLRPEEK_WAIT_STATIC_CONSTRUCTOR, CLRPEEK_WAIT_ENDLESS, .type = type};
    thread->activity.wait = &thread->wait;
    add_runtime_holder(survey, thread, holder);
    return true;
}

void cp_survey_find_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct clrpeek_wait *wait = &thread->wait;
    if (!find_initializer(survey, thread) && wait->object)
        find_by_kind(survey, thread);
    if (!thread->activity.wait)
        return;
    wait->owners = cp_survey_keep(survey, &thread->owners);
    wait->owner_count = wait->owners ? thread->owners.count : 0;
    if (wait->kind < CLRPEEK_WAIT_PULSE && !wait->owner_count &&
        !(wait->flags & CLRPEEK_WAIT_OWNER_GONE))
        wait->flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
    thread->activity.state =
        wait->kind < CLRPEEK_WAIT_THREAD ? CLRPEEK_THREAD_BLOCKED : CLRPEEK_THREAD_WAITING;

    if (wait->flags & CLRPEEK_WAIT_OWNER_GONE)
        cp_survey_add_hazard(
            survey, (struct clrpeek_hazard){
                        CLRPEEK_HAZARD_ABANDONED_LOCK, (wait->flags & CLRPEEK_WAIT_ENDLESS) != 0,
                        &thread->activity, "It waits for a lock whose holder has ended.",
                        "Release the lock in a finally block, on the thread that took it. An await "
                        "in between may change the thread."});
}
