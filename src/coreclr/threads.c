#include "coreclr/threads.h"

#include "coreclr/fields.h"
#include "coreclr/managed_strings.h"

enum {
    NAME_MAX_LENGTH = 1024,
};

static uint64_t thread_of_link(struct cp_layout_reader *reader, uint64_t link)
{
    if (!link || layout_value(reader, CLR_ThreadLinkIsThread))
        return link;
    return link - layout_value(reader, CLR_Thread_LinkNext);
}

uint64_t cp_clr_first_thread(struct cp_layout_reader *reader)
{
    layout_require(reader, CLR_CONTRACT_Thread);
    uint64_t store = clr_global(reader, CLR_ThreadStore);
    return thread_of_link(reader, layout_read(reader, store, CLR_ThreadStore_FirstThreadLink));
}

uint64_t cp_clr_next_thread(struct cp_layout_reader *reader, uint64_t thread)
{
    return thread_of_link(reader, layout_read(reader, thread, CLR_Thread_LinkNext));
}

static struct cp_clr_thread read_thread(struct cp_layout_reader *reader, uint64_t address)
{
    uint64_t state = layout_read(reader, address, CLR_Thread_State);
    struct cp_clr_thread thread = {.address = address};
    thread.managed_id = (uint32_t)layout_read(reader, address, CLR_Thread_Id);
    thread.is_cooperative = layout_read(reader, address, CLR_Thread_PreemptiveGCDisabled);
    thread.stack.start = layout_read(reader, address, CLR_Thread_StackLimit);
    thread.stack.end = layout_read(reader, address, CLR_Thread_StackBase);
    thread.first_transition = layout_read(reader, address, CLR_Thread_Frame);
    thread.tracker = layout_read(reader, address, CLR_Thread_ExceptionTracker);
    thread.object_handle = layout_read(reader, address, CLR_Thread_GCHandle);
    thread.is_background = state & layout_value(reader, CLR_ThreadStateBackground);
    thread.is_hijacked = state & layout_value(reader, CLR_ThreadStateHijacked);
    thread.hijacked_slot = layout_read(reader, address, CLR_Thread_HijackedSlot);
    thread.hijacked_return = layout_read(reader, address, CLR_Thread_HijackedReturnAddress);
    return thread;
}

/* 0 for a thread that has not started, or has ended. */
static uint64_t active_tid(struct cp_layout_reader *reader, uint64_t address)
{
    uint64_t state = layout_read(reader, address, CLR_Thread_State);
    uint64_t tid = layout_read(reader, address, CLR_Thread_OSId);
    uint64_t inactive =
        layout_value(reader, CLR_ThreadStateUnstarted) | layout_value(reader, CLR_ThreadStateDead);
    return state & inactive ? 0 : tid;
}

static cp_status capture_thread(struct cp_clr *clr, struct cp_layout_reader *reader,
                                uint64_t address)
{
    uint64_t tid = active_tid(reader, address);
    if (!tid)
        return CLRPEEK_OK;

    struct cp_clr_thread thread = read_thread(reader, address);
    if (!layout_ok(reader))
        return CLRPEEK_OK;
    if (thread.tracker && !clr->runtime.snapshot->is_batched)
        thread.exception = cp_clr_exception_capture(clr, thread.tracker);
    return clr_remember(clr, &clr->threads, tid, &thread, sizeof(thread)) ? CLRPEEK_OK
                                                                          : CLRPEEK_NO_MEMORY;
}

cp_status cp_clr_threads_capture(struct cp_clr *clr, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t thread = cp_clr_first_thread(&reader);
    for (struct cp_list_guard guard = {0};
         layout_list_continues(&reader, &guard, thread, CP_THREAD_MAX);
         thread = cp_clr_next_thread(&reader, thread)) {
        if (capture_thread(clr, &reader, thread))
            return cp_fail_no_memory(error);
    }

    clr->lacks_threads = !layout_ok(&reader);
    clr_check(clr, &reader, CP_THREADS_MISSING, "the runtime's list of threads");
    return CLRPEEK_OK;
}

void cp_clr_threads_capture_batch(struct cp_clr *clr)
{
    CP_FOR_EACH(os, &clr->runtime.snapshot->threads) {
        struct cp_clr_thread *thread = cp_map_get(&clr->threads, (uint64_t)os->namespace_tid);
        if (!thread)
            continue;
        struct cp_layout_reader reader = clr_reader(clr);
        bool is_its_own = active_tid(&reader, thread->address) == (uint64_t)os->namespace_tid;
        *thread = read_thread(&reader, thread->address);
        if (!is_its_own || !layout_ok(&reader))
            *thread = (struct cp_clr_thread){0};
        if (thread->tracker)
            thread->exception = cp_clr_exception_capture(clr, thread->tracker);
    }
}

static bool has_record(CP_UNUSED void *context, CP_UNUSED uint64_t tid, const void *record)
{
    const struct cp_clr_thread *thread = record;
    return thread->address;
}

bool cp_clr_threads_confirm_batches(struct cp_runtime *runtime)
{
    struct cp_clr *clr = clr_of(runtime);
    cp_map_retain(&clr->threads, has_record, NULL);
    CP_CLEANUP(cp_map_deinit) struct cp_map strangers = {0};
    CP_FOR_EACH(os, &runtime->snapshot->threads) {
        if (!clr_thread_of(clr, os) && !cp_map_put(&strangers, (uint64_t)os->namespace_tid, os))
            return false;
    }
    struct cp_layout_reader reader = clr_reader_over(clr, &runtime->source->memory);
    uint64_t thread = cp_clr_first_thread(&reader);
    for (struct cp_list_guard guard = {0};
         layout_list_continues(&reader, &guard, thread, CP_THREAD_MAX);
         thread = cp_clr_next_thread(&reader, thread)) {
        if (cp_map_get(&strangers, layout_read(&reader, thread, CLR_Thread_OSId)) &&
            active_tid(&reader, thread))
            return false;
    }
    return layout_ok(&reader);
}

void cp_clr_threads_visit(struct cp_clr *clr,
                          void (*visit)(void *context, struct cp_layout_reader reader,
                                        uint64_t thread, uint64_t tid),
                          void *context)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t thread = cp_clr_first_thread(&reader);
    for (struct cp_list_guard guard = {0};
         layout_list_continues(&reader, &guard, thread, CP_THREAD_MAX);
         thread = cp_clr_next_thread(&reader, thread)) {
        uint64_t tid = active_tid(&reader, thread);
        if (tid && layout_ok(&reader))
            visit(context, reader, thread, tid);
    }
}

uint64_t cp_clr_threads_find_hijacked_return(struct cp_clr *clr, struct cp_range slots)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t thread = cp_clr_first_thread(&reader);
    for (struct cp_list_guard guard = {0};
         layout_list_continues(&reader, &guard, thread, CP_THREAD_MAX);
         thread = cp_clr_next_thread(&reader, thread)) {
        if (cp_range_contains(slots, layout_read(&reader, thread, CLR_Thread_HijackedSlot)))
            return layout_read(&reader, thread, CLR_Thread_HijackedReturnAddress);
    }
    return 0;
}

/* Names are read after the pause, past the snapshot's cache. The collector may have moved things,
 * and the handle may serve another thread by now, so each object has to prove what it is. */
static const char *read_name(struct cp_clr *clr, struct cp_layout_reader *reader,
                             const struct cp_clr_thread *thread)
{
    struct cp_layout_reader cached = clr_reader(clr);
    uint64_t type = clr_global(&cached, CLR_ThreadMethodTable);
    uint64_t object = layout_pointer(reader, thread->object_handle);
    if (!object || !type || cp_clr_object_type(reader, object) != type)
        return NULL;

    uint64_t name, owner;
    if (cp_clr_field_offset(clr, type, CP_FIELD_THREAD_NAME, &name, NULL) != CLRPEEK_OK ||
        cp_clr_field_offset(clr, type, CP_FIELD_THREAD_RECORD, &owner, NULL) != CLRPEEK_OK ||
        layout_pointer(reader, object + owner) != thread->address)
        return NULL;
    return cp_clr_string_read(clr, reader, layout_pointer(reader, object + name), NAME_MAX_LENGTH);
}

const char *cp_clr_thread_name(struct cp_clr *clr, const struct cp_clr_thread *thread)
{
    struct cp_layout_reader reader = clr_reader_over(clr, &clr->runtime.source->memory);
    /* A name in a page that has changed since the stop is no loss: the kernel has one too. */
    uint64_t hole = 0;
    const char *name;
    {
        CP_DEFER_HOLES(&hole);
        name = read_name(clr, &reader, thread);
    }
    if (!clr->runtime.source->live)
        cp_hole_met(hole);
    if (reader.bytes.status == CLRPEEK_NOT_DUMPED)
        cp_note_gap(clr->runtime.notes, CP_NAMES_MISSING,
                    "the core leaves out the objects that hold threads' names");
    if (reader.missing_item)
        clr_check(clr, &reader, CP_NAMES_MISSING, "threads' names");
    return name;
}
