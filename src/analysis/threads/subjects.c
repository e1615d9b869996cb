/* The object that a waiting thread works on. With exact roots it is the one of the right type that
 * the call's own frames hold. Otherwise it is one on the stack that the thread provably sleeps on.
 */
#include "analysis/threads/survey.h"

enum {
    /* A subject is in the innermost frames. One that lies past these two limits is noted as a gap.
     */
    HELD_MAX = 512,
    SCANNED_BYTES_MAX = 32 * 1024,
    /* Only the names of their subjects are lost for the twins that are not searched. */
    SEARCHED_TWINS_MAX = 64,
};

struct search {
    struct cp_survey *survey;
    struct cp_surveyed *thread;
    size_t held_by_caller; /* like `held_by_call`, with one frame more */
    /* The innermost that the runtime's native code holds. */
    uint64_t protected_object, protected_slot;
};

static bool hold(struct search *search, uint64_t address, uint64_t slot)
{
    struct cp_surveyed *thread = search->thread;
    struct cp_survey *survey = search->survey;
    struct cp_datum object = cp_survey_object_at(survey, address);
    if (!object.shape)
        return true;
    CP_FOR_EACH(each, &thread->held) {
        if (each->object.address == address)
            return true;
    }
    cp_survey_check(survey, cp_vector_push(&thread->held, (struct cp_held){object, slot}));
    return thread->held.count < HELD_MAX;
}

static cp_status hold_root(void *context, const struct cp_root *root)
{
    struct search *search = context;
    struct cp_surveyed *thread = search->thread;
    if (root->flags & (CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE))
        return CLRPEEK_OK;
    if ((root->frame_kinds & CLRPEEK_ROOT_IN_GC_FRAME) && root->slot < thread->call_end &&
        !search->protected_object) {
        search->protected_object = root->value;
        search->protected_slot = root->slot;
    }
    if (!root->frame || thread->held.count == HELD_MAX)
        return CLRPEEK_OK;
    hold(search, root->value, root->slot);
    if (root->frame->sp < thread->call_end)
        thread->held_by_call = thread->held.count;
    if (root->frame->sp <= thread->call_end)
        search->held_by_caller = thread->held.count;
    return CLRPEEK_OK;
}

static void hold_words(struct search *search)
{
    struct cp_runtime *runtime = search->survey->runtime;
    const struct cp_registers *registers = &search->thread->native->registers;
    const struct clrpeek_thread *stack = search->thread->activity.thread;
    for (unsigned i = 0; i < CP_REGISTER_MAX; i++) {
        if (cp_register_known(registers, i))
            hold(search, registers->value[i], 0);
    }
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    uint64_t sp = cp_align_down(registers->value[runtime->source->cpu->sp], CP_POINTER_SIZE);
    uint64_t size = cp_min(stack->frames[stack->frame_count - 1]->sp - sp, SCANNED_BYTES_MAX);
    for (uint64_t offset = 0; offset < size && !reader.status; offset += CP_POINTER_SIZE) {
        uint64_t word = cp_read_pointer(&reader, sp + offset);
        if (word - sp >= size && !hold(search, word, sp + offset))
            break;
    }
    search->thread->held_by_call = search->thread->held.count;
}

struct cp_datum cp_safe_handle_of(struct cp_datum wait_handle)
{
    return cp_datum_follow(wait_handle, CP_FIELD_SAFE_HANDLE);
}

static bool sleeps_on(const struct search *search, enum cp_primitive primitive,
                      struct cp_datum datum)
{
    const struct cp_survey *survey = search->survey;
    return !survey->ops->sleeps_on ||
           survey->ops->sleeps_on(survey->runtime, search->thread->native, primitive,
                                  cp_datum_bits(datum));
}

static bool sleeps_on_handle(const struct search *search, struct cp_datum wait_handle)
{
    return sleeps_on(search, CP_PRIMITIVE_HANDLE,
                     cp_datum_field(cp_safe_handle_of(wait_handle), CP_FIELD_HANDLE));
}

static bool is_slim_event(const struct search *search, struct cp_datum object)
{
    return cp_is_instance(object, CP_TYPE_SLIM_EVENT) &&
           sleeps_on(search, CP_PRIMITIVE_PULSE, cp_datum_field(object, CP_FIELD_SLIM_MONITOR));
}

static bool is_reader_writer_lock(const struct search *search, struct cp_datum object)
{
    static const enum cp_field_id events[] = {
        CP_FIELD_RWLOCK_WRITE_EVENT, CP_FIELD_RWLOCK_READ_EVENT, CP_FIELD_RWLOCK_UPGRADEABLE_EVENT,
        CP_FIELD_RWLOCK_UPGRADING_EVENT};
    if (!cp_is_instance(object, CP_TYPE_RWLOCK))
        return false;
    for (size_t i = 0; i < CP_COUNT_OF(events); i++) {
        if (sleeps_on_handle(search, cp_datum_field(object, events[i])))
            return true;
    }
    return false;
}

/* The waiter has added an event to the task's continuations. */
static bool is_task(const struct search *search, struct cp_datum object)
{
    if (!cp_is_instance(object, CP_TYPE_TASK))
        return false;
    if (!search->survey->ops->sleeps_on)
        return true;
    struct cp_items all = cp_async_continuations(object);
    for (uint64_t each; cp_items_next(&all, &each);) {
        if (is_slim_event(search, cp_object_at(object.runtime, each)))
            return true;
    }
    return false;
}

static bool is_task_list(const struct search *search, struct cp_datum object)
{
    if (!cp_is_instance(object, CP_TYPE_LIST))
        return false;
    struct cp_items all = cp_items_of(object);
    for (uint64_t each; cp_items_next(&all, &each);) {
        struct cp_datum item = cp_object_at(object.runtime, each);
        if (!cp_is_instance(item, CP_TYPE_TASK))
            break;
        if (is_task(search, item))
            return true;
    }
    return false;
}

static bool is_subject(const struct search *search, enum cp_call call, struct cp_datum object)
{
    bool is_exact = !search->survey->ops->sleeps_on;
    /* Any object has a monitor, so the call must hold no other. */
    bool may_be_any = !is_exact || search->thread->held_by_call == 1;
    bool is_managed = search->survey->has_managed_waits;
    switch (call) {
    case CP_CALL_MONITOR:
        if (is_managed && cp_is_instance(object, CP_TYPE_LOCK))
            return true;
        return may_be_any && sleeps_on(search, CP_PRIMITIVE_MONITOR, object);
    case CP_CALL_PULSE:
        if (is_managed)
            return cp_is_instance(object, CP_TYPE_CONDITION);
        return may_be_any && sleeps_on(search, CP_PRIMITIVE_PULSE, object);
    case CP_CALL_HANDLE:
        /* Optimised code lets go of the WaitHandle itself. fields.c looks for it. */
        if (is_exact)
            return cp_is_instance(object, CP_TYPE_SAFE_WAIT_HANDLE);
        return cp_is_instance(object, CP_TYPE_WAIT_HANDLE) && sleeps_on_handle(search, object);
    case CP_CALL_SLIM_EVENT:
        return is_slim_event(search, object);
    case CP_CALL_SLIM_SEMAPHORE:
        return cp_is_instance(object, CP_TYPE_SLIM_SEMAPHORE) &&
               sleeps_on(search, CP_PRIMITIVE_PULSE, cp_datum_field(object, CP_FIELD_SLIM_MONITOR));
    case CP_CALL_READER_WRITER:
        return is_reader_writer_lock(search, object);
    case CP_CALL_LOCK:
        return cp_is_instance(object, CP_TYPE_LOCK);
    case CP_CALL_CALLBACK:
        return cp_is_instance(object, CP_TYPE_REGISTRATIONS) &&
               (int64_t)cp_datum_number_or_zero(object, CP_FIELD_CALLBACK_THREAD) > 0;
    case CP_CALL_JOIN:
        return cp_is_instance(object, CP_TYPE_THREAD) &&
               sleeps_on(search, CP_PRIMITIVE_THREAD, object);
    case CP_CALL_TASK:
        return is_task(search, object);
    case CP_CALL_TASKS:
        return is_task_list(search, object);
    default:
        return false;
    }
}

void cp_survey_set_subject(struct cp_surveyed *thread, struct cp_datum subject)
{
    thread->subject = subject;
    thread->wait.object = subject.address;
    thread->wait.type = subject.shape->name;
    if (thread->call != CP_CALL_HANDLE)
        return;
    if (cp_is_instance(subject, CP_TYPE_EVENT))
        thread->wait.kind = CLRPEEK_WAIT_EVENT;
    else if (cp_is_instance(subject, CP_TYPE_SEMAPHORE))
        thread->wait.kind = CLRPEEK_WAIT_SEMAPHORE;
    else if (cp_is_instance(subject, CP_TYPE_MUTEX))
        thread->wait.kind = CLRPEEK_WAIT_MUTEX;
}

static bool choose(struct cp_surveyed *thread, struct cp_held held)
{
    cp_survey_set_subject(thread, held.object);
    thread->subject_slot = held.slot;
    return true;
}

static bool find_among_held(struct search *search, enum cp_call call)
{
    struct cp_surveyed *thread = search->thread;
    for (size_t i = 0; i < thread->held_by_call; i++) {
        if (is_subject(search, call, thread->held.items[i].object))
            return choose(thread, thread->held.items[i]);
    }
    return false;
}

/* Where the compiler has inlined all of a call but its native part, the call's frames hold nothing.
 * The runtime holds the object of a monitor, and the caller a handle or the thread that it joins.
 */
static bool find_inlined(struct search *search)
{
    struct cp_surveyed *thread = search->thread;
    struct cp_held found = {0};
    size_t count = 0;
    bool is_monitor = thread->call == CP_CALL_MONITOR || thread->call == CP_CALL_PULSE;
    if (is_monitor && !search->survey->has_managed_waits) {
        found = (struct cp_held){cp_object_at(search->survey->runtime, search->protected_object),
                                 search->protected_slot};
        count = found.object.shape != NULL;
    }
    bool is_with_caller = thread->call == CP_CALL_JOIN || thread->call == CP_CALL_HANDLE;
    for (size_t i = 0; is_with_caller && i < search->held_by_caller; i++) {
        if (is_subject(search, thread->call, thread->held.items[i].object)) {
            found = thread->held.items[i];
            count++;
        }
    }
    return count == 1 && choose(thread, found);
}

/* Where waits are managed code, the compiler may inline all of one into any frame. Then only the
 * thread's own record tells which handle is the one. Without a handle, it is a WaitAny of one. */
static bool find_recorded(struct search *search)
{
    struct cp_surveyed *thread = search->thread;
    uint64_t awaited = search->survey->has_managed_waits && thread->call == CP_CALL_HANDLE
                           ? cp_managed_awaited_by(search->survey, thread)
                           : 0;
    if (!awaited)
        return false;
    CP_FOR_EACH(held, &thread->held) {
        if (cp_managed_waitable_of(held->object) == awaited)
            return choose(thread, *held);
    }
    thread->call = CP_CALL_HANDLES;
    return false;
}

static void hold_objects(struct search *search)
{
    struct cp_survey *survey = search->survey;
    struct cp_runtime *runtime = survey->runtime;
    const struct cp_surveyed *thread = search->thread;
    struct clrpeek_error error;
    if (survey->ops->sleeps_on) {
        hold_words(search);
    } else {
        cp_status status =
            survey->ops->stack_roots(runtime, thread->native->thread, hold_root, search, &error);
        if (status && status != CLRPEEK_CANCELLED && !thread->activity.thread->problem)
            cp_note_failure(runtime->notes, CP_WAITS_UNKNOWN, &error);
    }
}

/* The event that the thread sleeps on has registered itself with the token, and the call holds the
 * registration, in whichever frame it was inlined into. */
bool cp_survey_is_cancellable(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct search search = {.survey = survey, .thread = thread};
    thread->held.count = thread->held_by_call = 0;
    hold_objects(&search);
    CP_FOR_EACH(held, &thread->held) {
        struct cp_datum event = cp_datum_follow(held->object, CP_FIELD_CANCELLATION_STATE);
        bool is_of_task = cp_is_instance(event, CP_TYPE_WAIT_EVENT) ||
                          cp_is_instance(event, CP_TYPE_WAIT_ALL_EVENT);
        if (is_of_task && is_slim_event(&search, event))
            return true;
    }
    return false;
}

static void search_stack(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct cp_runtime *runtime = survey->runtime;
    struct search search = {.survey = survey, .thread = thread};
    hold_objects(&search);
    bool is_found =
        find_recorded(&search) || find_among_held(&search, thread->call) || find_inlined(&search);
    while (!survey->ops->sleeps_on && cp_survey_find_outer_subject(survey, thread))
        continue;
    if (thread->call == CP_CALL_READER_WRITER && thread->subject.shape && !survey->ops->sleeps_on)
        cp_survey_find_access(thread);
    if (thread->call != CP_CALL_PULSE || survey->has_managed_waits)
        return;
    /* After a pulse, Monitor.Wait has to enter the monitor again. */
    bool reenters = is_found && survey->ops->reenters &&
                    survey->ops->reenters(runtime, thread->native->thread, thread->wait.object);
    if (reenters || (!is_found && find_among_held(&search, CP_CALL_MONITOR))) {
        thread->call = CP_CALL_MONITOR;
        thread->wait.kind = CLRPEEK_WAIT_MONITOR;
    }
}

/* SignalAndWait, and a WaitAny of one, sleep on that handle as WaitOne does. */
static void find_single_handle(struct cp_survey *survey, struct cp_surveyed *thread)
{
    struct search search = {.survey = survey, .thread = thread};
    hold_words(&search);
    thread->call = CP_CALL_HANDLE;
    if (!find_among_held(&search, CP_CALL_HANDLE))
        thread->call = CP_CALL_HANDLES;
}

/* ---- Twins: threads with the same frames, which keep their subjects in the same slots ---- */

static uint64_t top_of(const struct cp_surveyed *thread)
{
    return thread->sketch.frames[0]->sp;
}

static uint64_t hash_frames(const struct cp_surveyed *thread)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < thread->sketch.frame_count; i++) {
        const struct clrpeek_frame *frame = thread->sketch.frames[i];
        uint64_t words[] = {hash, frame->pc, frame->sp - top_of(thread)};
        hash = cp_hash_bytes(words, sizeof(words));
    }
    return hash;
}

static bool are_twins(const struct cp_surveyed *a, const struct cp_surveyed *b)
{
    bool are_equal = a->sketch.frame_count == b->sketch.frame_count;
    for (size_t i = 0; are_equal && i < a->sketch.frame_count; i++) {
        const struct clrpeek_frame *left = a->sketch.frames[i], *right = b->sketch.frames[i];
        are_equal = left->pc == right->pc && left->sp - top_of(a) == right->sp - top_of(b);
    }
    return are_equal;
}

static bool copy_twin(struct cp_survey *survey, struct cp_surveyed *thread,
                      const struct cp_surveyed *twin)
{
    struct cp_reader reader = cp_reader_over(&survey->runtime->snapshot->memory);
    uint64_t slot = twin->subject_slot - top_of(twin) + top_of(thread);
    struct cp_datum object = cp_object_at(survey->runtime, cp_read_pointer(&reader, slot));
    struct search search = {.survey = survey, .thread = thread};
    /* With exact roots, only a search of the frames would say more of a monitor's object. */
    bool is_any_object =
        !survey->ops->sleeps_on && (twin->call == CP_CALL_MONITOR || twin->call == CP_CALL_PULSE);
    if (!object.shape || !(is_any_object || is_subject(&search, twin->call, object)))
        return false;
    if (object.address != twin->subject.address && survey->searched_twins++ < SEARCHED_TWINS_MAX)
        return false;
    if (twin->call != thread->call || twin->call == CP_CALL_READER_WRITER) {
        thread->call = twin->call;
        thread->wait.kind = twin->wait.kind;
    }
    return choose(thread, (struct cp_held){object, slot});
}

void cp_survey_find_subject(struct cp_survey *survey, struct cp_surveyed *thread)
{
    if (thread->call == CP_CALL_HANDLES && survey->ops->sleeps_on)
        find_single_handle(survey, thread);
    if (thread->subject.shape || thread->call == CP_CALL_HANDLES ||
        thread->call == CP_CALL_OLD_READER_WRITER)
        return;
    uint64_t hash = hash_frames(thread);
    const struct cp_surveyed *twin = cp_map_get(&survey->twins, hash);
    if (twin && are_twins(twin, thread) && copy_twin(survey, thread, twin))
        return;
    search_stack(survey, thread);
    if (thread->subject_slot >= top_of(thread) && thread->subject_slot < thread->call_end)
        cp_survey_check(survey, cp_map_put(&survey->twins, hash, thread));
}
