/* Who holds what a thread waits for. */
#include "analysis/threads/survey.h"

/* Each thread keeps a list of the locks that it has read. */
static void list_readers(struct cp_survey *survey)
{
    for (size_t i = 0; !survey->has_readers && i < survey->count; i++) {
        struct cp_surveyed *thread = &survey->threads[i];
        struct cp_datum count;
        survey->has_reader_counts |= cp_static_read(survey->runtime, CP_FIELD_RWLOCK_THREAD_COUNTS,
                                                    thread->native->thread, &count);
        for (struct cp_object_walk walk = {0}; cp_object_walk_continues(&walk, count);) {
            struct cp_reading reading = {.thread = thread};
            if (cp_datum_bits(cp_datum_field(count, CP_FIELD_RWLOCK_COUNT_READS)) &&
                cp_datum_number(count, CP_FIELD_RWLOCK_COUNT_ID, &reading.lock_id))
                cp_survey_check(survey, cp_vector_push(&survey->readers, reading));
            count = cp_datum_follow(count, CP_FIELD_RWLOCK_COUNT_NEXT);
        }
    }
    survey->has_readers = true;
}

/* The fields of a ReaderWriterLockSlim. A thread's id there is not positive if there is none. */
struct rwlock {
    uint64_t state, id, writer, upgrader;
};

/* `upgrader` holds the lock in upgradeable mode, which the lock counts as one more reader. */
static void add_readers(struct cp_survey *survey, struct cp_surveyed *thread,
                        const struct rwlock *lock, const struct cp_surveyed *upgrader)
{
    uint64_t expected = lock->state & CP_RWLOCK_READER_MASK, found = upgrader != NULL;
    size_t before = thread->owners.count;
    list_readers(survey);
    CP_FOR_EACH(reading, &survey->readers) {
        if (reading->lock_id != lock->id)
            continue;
        found++;
        if (reading->thread != upgrader)
            cp_survey_add_holder(survey, thread, reading->thread);
    }
    /* Locks are numbered within a domain, so too many readers means that some are another's. */
    if (found > expected)
        thread->owners.count = before;
    if (found != expected)
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
    if (found < expected && !survey->has_reader_counts)
        cp_note_missing_static(survey->runtime, CP_FIELD_RWLOCK_THREAD_COUNTS);
}

/* A waiting writer keeps new readers out. */
static void add_waiting_writers(struct cp_survey *survey, struct cp_surveyed *thread)
{
    for (size_t i = 0; i < survey->count; i++) {
        struct cp_surveyed *other = &survey->threads[i];
        if (other->wait.kind == CLRPEEK_WAIT_WRITE_LOCK &&
            other->wait.object == thread->wait.object)
            cp_survey_add_holder(survey, thread, other);
    }
}

static void add_exclusive_holder(struct cp_survey *survey, struct cp_surveyed *thread, uint64_t id)
{
    cp_survey_add_holder(survey, thread, cp_map_get(&survey->by_managed_id, id));
    if (survey->ops->reuses_managed_ids)
        cp_survey_check_holder(survey, thread);
}

/* Threads that wait for one lock in one way have the same owners. A timed wait leaves them another
 * mark. False for the first such thread, which has to find them. */
static bool follow_model(struct cp_survey *survey, struct cp_surveyed *thread)
{
    const struct clrpeek_wait *wait = &thread->wait;
    const uint64_t way[] = {wait->object, wait->kind, wait->flags & CLRPEEK_WAIT_TIMED};
    uint64_t key = cp_hash_bytes(way, sizeof(way));
    struct cp_surveyed *model = cp_map_get(&survey->queues, key);
    if (!model)
        cp_survey_check(survey, cp_map_put(&survey->queues, key, thread));
    if (!model || model->wait.object != wait->object || model->wait.kind != wait->kind)
        return false;
    thread->model = model;
    thread->wait.flags |=
        model->wait.flags &
        (CLRPEEK_WAIT_OWNER_UNKNOWN | CLRPEEK_WAIT_OWNER_GONE | CLRPEEK_WAIT_OWNER_UNCERTAIN);
    return true;
}

/* This and the next two are false if a field is absent. */
static bool find_reader_writer_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct rwlock lock;
    if (!cp_datum_number(thread->subject, CP_FIELD_RWLOCK_STATE, &lock.state) ||
        !cp_datum_number(thread->subject, CP_FIELD_RWLOCK_ID, &lock.id) ||
        !cp_datum_number(thread->subject, CP_FIELD_RWLOCK_WRITER, &lock.writer) ||
        !cp_datum_number(thread->subject, CP_FIELD_RWLOCK_UPGRADER, &lock.upgrader))
        return false;
    if ((int64_t)lock.writer > 0) {
        add_exclusive_holder(survey, thread, lock.writer);
        return true;
    }
    struct cp_surveyed *upgrader = cp_map_get(&survey->by_managed_id, lock.upgrader);
    if (thread != upgrader && follow_model(survey, thread))
        return true;
    bool is_behind_upgrader =
        (int64_t)lock.upgrader > 0 && thread->wait.kind != CLRPEEK_WAIT_READ_LOCK;
    if (is_behind_upgrader)
        add_exclusive_holder(survey, thread, lock.upgrader);
    if (thread->wait.kind == CLRPEEK_WAIT_WRITE_LOCK)
        add_readers(survey, thread, &lock, upgrader);
    else if (!is_behind_upgrader && (lock.state & CP_RWLOCK_WRITERS_WAIT))
        add_waiting_writers(survey, thread);
    return true;
}

/* A thread may join itself. One that has ended is no owner, and its id may be another's. */
static bool find_joined(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    struct cp_datum internal = cp_datum_field(thread->subject, CP_FIELD_THREAD_INTERNAL);
    bool has_internal = cp_datum_exists(internal);
    uint64_t id;
    if (!cp_datum_number(has_internal ? internal : thread->subject, CP_FIELD_THREAD_ID, &id))
        return false;
    struct cp_surveyed *joined = cp_map_get(&survey->by_managed_id, id);
    if (joined && (has_internal || runtime->backend->values->thread_object(
                                       runtime, joined->native->thread) == thread->subject.address))
        cp_survey_add_owner(survey, thread, joined);
    return true;
}

static bool find_lock_holder(struct cp_survey *survey, struct cp_surveyed *thread)
{
    bool is_by_managed_id = survey->has_managed_waits;
    const struct cp_map *threads =
        is_by_managed_id ? &survey->by_managed_id : &survey->by_namespace_tid;
    uint64_t id;
    if (!cp_datum_number(thread->subject,
                         is_by_managed_id ? CP_FIELD_LOCK_HOLDER_ID : CP_FIELD_LOCK_HOLDER, &id))
        return false;
    if (id)
        cp_survey_add_holder(survey, thread, cp_map_get(threads, id));
    cp_survey_check_holder(survey, thread);
    return true;
}

/* The id stays there when the callback has returned, until the waiter sees that. */
static bool find_callback_runner(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_surveyed *runner = cp_map_get(
        &survey->by_managed_id, cp_datum_number_or_zero(thread->subject, CP_FIELD_CALLBACK_THREAD));
    for (size_t i = 0; runner && runner != thread && i < runner->sketch.frame_count; i++) {
        if (cp_has_role(cp_survey_roles(survey, runner->sketch.frames[i]),
                        CP_METHOD_RUNS_CALLBACKS))
            cp_survey_add_owner(survey, thread, runner);
    }
    return runner;
}

static void find_by_kind(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    struct cp_datum subject = thread->subject;
    bool is_known = true;
    if (thread->call == CP_CALL_MONITOR) {
        cp_survey_add_runtime_holder(survey, thread,
                                     survey->ops->monitor_holder(runtime, subject.address));
        cp_survey_check_holder(survey, thread);
    } else if (thread->call == CP_CALL_LOCK) {
        is_known = find_lock_holder(survey, thread);
    } else if (thread->call == CP_CALL_SPIN_LOCK) {
        if (thread->spin_lock_owner)
            cp_survey_add_holder(survey, thread,
                                 cp_map_get(&survey->by_managed_id, thread->spin_lock_owner));
    } else if (thread->call == CP_CALL_CALLBACK) {
        is_known = find_callback_runner(survey, thread);
    } else if (thread->call == CP_CALL_READER_WRITER) {
        is_known = find_reader_writer_owners(survey, thread);
    } else if (thread->call == CP_CALL_JOIN) {
        is_known = find_joined(survey, thread);
    } else if (thread->wait.kind == CLRPEEK_WAIT_TASK) {
        cp_survey_find_task_owners(survey, thread);
    } else if (thread->call == CP_CALL_HANDLE || thread->call == CP_CALL_HANDLES) {
        cp_survey_find_handle_owners(survey, thread);
    } else if (thread->call == CP_CALL_SLIM_SEMAPHORE) {
        cp_survey_add_semaphore(thread, subject.address,
                                cp_datum_bits(cp_datum_field(subject, CP_FIELD_SEMAPHORE_MAXIMUM)));
    }
    if (!is_known)
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
}

/* For a mutex of the program's own native code. What is in the place of its holder's id has to be a
 * thread's, or else this is some other lock. */
static bool find_native_mutex(struct cp_survey *survey, struct cp_surveyed *thread)
{
    const struct cp_futex_wait *futex = &thread->native->futex;
    uint32_t tid;
    if (thread->activity.state != CLRPEEK_THREAD_NATIVE || !thread->is_in_own_call ||
        thread->call || !cp_futex_may_be_mutex(survey->runtime, futex, &tid))
        return false;
    struct cp_surveyed *holder = cp_map_get(&survey->by_namespace_tid, tid);
    if (tid && !holder)
        return false;
    uint32_t flags = futex->has_timeout ? CLRPEEK_WAIT_TIMED : CLRPEEK_WAIT_ENDLESS;
    thread->wait = (struct clrpeek_wait){CLRPEEK_WAIT_MUTEX, flags, .type = "pthread_mutex_t"};
    thread->activity.wait = &thread->wait;
    if (holder)
        cp_survey_add_owner(survey, thread, holder);
    else
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
    return true;
}

/* No frame tells of this wait: the runtime makes it wherever a type is first used. */
static bool find_initializer(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_holder holder;
    const char *type;
    if (!thread->native->is_asleep ||
        !survey->ops->awaits_initializer(survey->runtime, thread->native, &holder, &type))
        return false;
    thread->call = CP_CALL_NONE;
    thread->wait =
        (struct clrpeek_wait){CLRPEEK_WAIT_STATIC_CONSTRUCTOR, CLRPEEK_WAIT_ENDLESS, .type = type};
    thread->activity.wait = &thread->wait;
    cp_survey_add_runtime_holder(survey, thread, holder);
    return true;
}

static void keep_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct clrpeek_wait *wait = &thread->wait;
    const struct cp_surveyed *model = thread->model;
    if (model) {
        wait->owners = model->wait.owners;
        wait->owner_count = model->wait.owner_count;
        wait->same_owners_as = wait->owner_count ? &model->activity : NULL;
    } else {
        wait->owners = cp_survey_keep(survey, &thread->owners);
        wait->owner_count = wait->owners ? thread->owners.count : 0;
    }
}

void cp_survey_find_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct clrpeek_wait *wait = &thread->wait;
    if (wait->object || (thread->call == CP_CALL_HANDLES && survey->are_objects_sound))
        find_by_kind(survey, thread);
    else if (!find_initializer(survey, thread) && !find_native_mutex(survey, thread) &&
             wait->kind < CLRPEEK_WAIT_PULSE)
        wait->flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
    if (!thread->activity.wait)
        return;
    keep_owners(survey, thread);
    if (wait->kind <= CLRPEEK_WAIT_THREAD && !wait->owner_count &&
        !(wait->flags & (CLRPEEK_WAIT_OWNER_GONE | CLRPEEK_WAIT_OWNER_UNKNOWN)))
        wait->flags |= CLRPEEK_WAIT_RELEASED;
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
