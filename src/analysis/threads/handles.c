/* Waits on one handle or several. Of what is behind a handle, only a mutex has a holder. A
 * semaphore may serve as a lock too, but nothing records who took it. Any thread may set an event.
 */
#include "analysis/threads/survey.h"

enum {
    CALL_WORDS_MAX = 1024, /* eight times what a wait for the most handles takes */
};

void cp_survey_add_semaphore(struct cp_surveyed *thread, uint64_t id, uint64_t places)
{
    if (thread->has_single_place)
        return;
    thread->semaphore = id;
    thread->has_single_place = places <= 1;
    if (thread->has_single_place)
        thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
}

/* ---- Where the engine keeps no record of the wait ---- */

/* The numbers in SafeWaitHandles. */
struct handles {
    size_t count;
    uint64_t numbers[CP_WAITABLE_MAX];
};

static bool add_handle(struct handles *handles, struct cp_datum wait_handle)
{
    return handles->count < CP_WAITABLE_MAX && cp_is_instance(wait_handle, CP_TYPE_WAIT_HANDLE) &&
           cp_datum_number(cp_safe_handle_of(wait_handle), CP_FIELD_HANDLE,
                           &handles->numbers[handles->count++]);
}

static bool read_array(struct cp_datum object, struct handles *handles)
{
    uint32_t length = cp_datum_length(object);
    handles->count = 0;
    while (handles->count < length &&
           add_handle(handles, cp_datum_object(cp_datum_element(object, handles->count))))
        continue;
    return length && handles->count == length;
}

/* The words of the call's managed frames. Gives how many were read. */
static size_t read_call_frames(struct cp_survey *survey, const struct cp_surveyed *thread,
                               uint64_t words[CALL_WORDS_MAX])
{
    const struct clrpeek_thread *stack = &thread->sketch;
    uint64_t start = thread->call_end;
    for (size_t i = 0; i < stack->frame_count; i++) {
        if (cp_has_role(cp_survey_roles(survey, stack->frames[i]), CP_METHOD_THREADING))
            start = cp_min(start, stack->frames[i]->sp);
    }
    size_t count = cp_min((thread->call_end - start) / sizeof(*words), CALL_WORDS_MAX);
    struct cp_reader reader = cp_reader_over(&survey->runtime->snapshot->memory);
    cp_read_bytes(&reader, start, words, count * sizeof(*words));
    return reader.status ? 0 : count;
}

/* The call's frames have its array, and the row of numbers that it made of that for the engine.
 * They may have other arrays too, but at most a part of the row can match one of those. */
static bool find_handles(struct cp_survey *survey, const struct cp_surveyed *thread,
                         struct handles *best)
{
    uint64_t words[CALL_WORDS_MAX];
    size_t count = read_call_frames(survey, thread, words);
    bool is_tied = false;
    for (size_t i = 0; i < count; i++) {
        struct handles each;
        if (!read_array(cp_survey_object_at(survey, words[i]), &each) || each.count < best->count)
            continue;
        size_t size = each.count * sizeof(*words);
        if (!memmem(words, count * sizeof(*words), each.numbers, size))
            continue;
        bool is_longer = each.count > best->count;
        is_tied = !is_longer && (is_tied || memcmp(each.numbers, best->numbers, size) != 0);
        *best = each;
    }
    return best->count && !is_tied;
}

static bool read_from_stack(struct cp_survey *survey, const struct cp_surveyed *thread,
                            struct cp_handle_wait *wait)
{
    struct handles handles = {0};
    bool is_found = thread->call == CP_CALL_HANDLE ? add_handle(&handles, thread->subject)
                                                   : find_handles(survey, thread, &handles);
    wait->count = handles.count;
    wait->needs_all = thread->needs_all_handles;
    for (size_t i = 0; is_found && i < handles.count; i++)
        wait->waitables[i] = survey->ops->waitable_of(survey->runtime, handles.numbers[i]);
    return is_found;
}

/* ---- For every runtime ---- */

static bool read_wait(struct cp_survey *survey, const struct cp_surveyed *thread,
                      struct cp_handle_wait *wait)
{
    if (survey->has_managed_waits)
        return cp_managed_read_handle_wait(survey, thread, wait);
    if (survey->ops->read_handle_wait)
        return survey->ops->read_handle_wait(survey->runtime, thread->native, wait);
    return read_from_stack(survey, thread, wait);
}

void cp_survey_find_handle_owners(struct cp_survey *survey, struct cp_surveyed *thread)
{
    if (thread->wait.kind == CLRPEEK_WAIT_EVENT)
        return;
    struct cp_handle_wait wait = {0};
    if (!read_wait(survey, thread, &wait)) {
        /* Whoever wakes a thread takes back the record of its wait. */
        if (!cp_survey_is_woken(survey, thread))
            thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
        return;
    }
    if (wait.count == 1)
        thread->wait.kind = wait.waitables[0].kind;
    for (size_t i = 0; i < wait.count; i++) {
        const struct cp_waitable *each = &wait.waitables[i];
        if (each->kind == CLRPEEK_WAIT_MUTEX)
            cp_survey_add_runtime_holder(survey, thread, each->holder);
        else if (each->kind == CLRPEEK_WAIT_SEMAPHORE)
            cp_survey_add_semaphore(thread, each->id, each->places);
        else if (each->kind != CLRPEEK_WAIT_EVENT)
            thread->wait.flags |= CLRPEEK_WAIT_OWNER_UNKNOWN;
        thread->awaits_signal |= !wait.needs_all && !each->holder.managed_id;
    }
    if (wait.count > 1 && !wait.needs_all)
        thread->wait.flags |= CLRPEEK_WAIT_ANY;
}
