/* In hot code the JIT inlines the methods that tell one wait from another, and frames then show
 * only the monitor or event beneath. The object that is built on that one is still on the stack. */
#include "analysis/threads/survey.h"

enum {
    LIST_MAX = 200 * 1000
};

static bool refers_to(struct cp_datum holder, const char *field, uint64_t object)
{
    return cp_datum_bits(cp_datum_field(holder, field)) == object;
}

static bool is_continued_by(struct cp_datum task, uint64_t event)
{
    if (!task.shape || !cp_async_is_task(task.runtime, task.shape))
        return false;
    struct cp_continuations all =
        cp_async_continuations(cp_datum_object(cp_datum_field(task, "m_continuationObject")));
    for (uint64_t i = 0; i < cp_min(all.count, LIST_MAX); i++) {
        if (cp_async_continuation_at(all, i) == event)
            return true;
    }
    return false;
}

static bool lists_task_continued_by(struct cp_datum list, uint64_t event)
{
    struct cp_datum items = cp_datum_object(cp_datum_field(list, "_items"));
    for (uint32_t i = 0; i < cp_min(cp_datum_length(items), LIST_MAX); i++) {
        if (is_continued_by(cp_datum_object(cp_datum_element(items, i)), event))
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
        const char *event;
        enum clrpeek_wait_kind kind;
    } events[] = {
        {"_readEvent", CLRPEEK_WAIT_READ_LOCK},
        {"_upgradeEvent", CLRPEEK_WAIT_UPGRADEABLE_LOCK},
        {"_writeEvent", CLRPEEK_WAIT_WRITE_LOCK},
        {"_waitUpgradeEvent", CLRPEEK_WAIT_WRITE_LOCK},
    };
    for (size_t i = 0; i < CP_COUNT_OF(events); i++) {
        if (cp_safe_handle_of(cp_datum_field(lock, events[i].event)).address == safe_handle)
            return (struct meaning){CP_CALL_READER_WRITER, events[i].kind};
    }
    return (struct meaning){0};
}

/* What the thread waits for, if `outer` is built on its subject. */
static struct meaning meaning_of(const struct cp_surveyed *thread, struct cp_datum outer)
{
    uint64_t inner = thread->subject.address;
    const char *type = thread->subject.shape->definition;
    bool is_pulse = thread->call == CP_CALL_PULSE, is_event = thread->call == CP_CALL_SLIM_EVENT;
    if (is_pulse && cp_is_instance(outer, CP_THREADING, "ManualResetEventSlim") &&
        refers_to(outer, "m_lock", inner))
        return (struct meaning){CP_CALL_SLIM_EVENT, CLRPEEK_WAIT_EVENT};
    if (is_pulse && cp_is_instance(outer, CP_THREADING, "SemaphoreSlim") &&
        refers_to(outer, "m_lockObjAndDisposed", inner))
        return (struct meaning){CP_CALL_SLIM_SEMAPHORE, CLRPEEK_WAIT_SEMAPHORE};
    if (is_event && strcmp(type, "SetOnInvokeMres") == 0 && is_continued_by(outer, inner))
        return (struct meaning){CP_CALL_TASK, CLRPEEK_WAIT_TASK};
    if (is_event && strcmp(type, "SetOnCountdownMres") == 0 &&
        lists_task_continued_by(outer, inner))
        return (struct meaning){CP_CALL_TASKS, CLRPEEK_WAIT_TASK};
    if (thread->call == CP_CALL_HANDLE &&
        cp_is_instance(outer, CP_THREADING, "ReaderWriterLockSlim"))
        return meaning_of_lock(outer, inner);
    return (struct meaning){0};
}

bool cp_survey_find_outer_subject(struct cp_surveyed *thread)
{
    for (size_t i = 0; thread->subject.shape && i < thread->held.count; i++) {
        struct cp_held held = thread->held.items[i];
        struct meaning meaning = meaning_of(thread, held.object);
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
