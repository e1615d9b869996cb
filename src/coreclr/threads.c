#include "coreclr/threads.h"

#include "coreclr/fields.h"
#include "coreclr/managed_strings.h"

enum {
    NAME_MAX_LENGTH = 1024,
};

static struct cp_clr_thread read_thread(struct cp_layout_reader *reader, uint64_t address,
                                        uint64_t state)
{
    struct cp_clr_thread thread = {.address = address};
    thread.managed_id = (uint32_t)layout_read(reader, address, CLR_Thread_Id);
    thread.is_cooperative = layout_read(reader, address, CLR_Thread_PreemptiveGCDisabled);
    thread.stack.start = layout_read(reader, address, CLR_Thread_StackLimit);
    thread.stack.end = layout_read(reader, address, CLR_Thread_StackBase);
    thread.first_transition = layout_read(reader, address, CLR_Thread_Frame);
    thread.tracker = layout_read(reader, address, CLR_Thread_ExceptionTracker);
    thread.object_handle = layout_read(reader, address, CLR_Thread_GCHandle);
    thread.is_hijacked = state & layout_value(reader, CLR_ThreadStateHijacked);
    thread.hijacked_slot = layout_read(reader, address, CLR_Thread_HijackedSlot);
    thread.hijacked_return = layout_read(reader, address, CLR_Thread_HijackedReturnAddress);
    return thread;
}

static cp_status capture_thread(struct cp_clr *clr, struct cp_layout_reader *reader,
                                uint64_t address)
{
    uint64_t state = layout_read(reader, address, CLR_Thread_State);
    uint64_t tid = layout_read(reader, address, CLR_Thread_OSId);
    uint64_t inactive =
        layout_value(reader, CLR_ThreadStateUnstarted) | layout_value(reader, CLR_ThreadStateDead);
    if (!tid || (state & inactive))
        return CLRPEEK_OK;

    struct cp_clr_thread thread = read_thread(reader, address, state);
    if (!layout_ok(reader))
        return CLRPEEK_OK;
    if (thread.tracker)
        thread.exception = cp_clr_exception_capture(clr, thread.tracker);
    return clr_remember(clr, &clr->threads, tid, &thread, sizeof(thread)) ? CLRPEEK_OK
                                                                          : CLRPEEK_NO_MEMORY;
}

cp_status cp_clr_threads_capture(struct cp_clr *clr, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t store = clr_global(&reader, CLR_ThreadStore);
    uint64_t link = layout_read(&reader, store, CLR_ThreadStore_FirstThreadLink);

    struct cp_list_guard guard = {0};
    while (layout_list_continues(&reader, &guard, link, CP_THREAD_MAX)) {
        if (capture_thread(clr, &reader, link - layout_value(&reader, CLR_Thread_LinkNext)))
            return cp_fail_no_memory(error);
        link = layout_pointer(&reader, link);
    }

    clr->lacks_threads = !layout_ok(&reader);
    clr_check(clr, &reader, "the runtime's list of threads");
    return CLRPEEK_OK;
}

uint64_t cp_clr_threads_find_hijacked_return(struct cp_clr *clr, uint64_t slot)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t link =
        layout_read(&reader, clr_global(&reader, CLR_ThreadStore), CLR_ThreadStore_FirstThreadLink);
    for (struct cp_list_guard guard = {0};
         layout_list_continues(&reader, &guard, link, CP_THREAD_MAX);
         link = layout_pointer(&reader, link)) {
        uint64_t thread = link - layout_value(&reader, CLR_Thread_LinkNext);
        if (layout_read(&reader, thread, CLR_Thread_HijackedSlot) == slot)
            return layout_read(&reader, thread, CLR_Thread_HijackedReturnAddress);
    }
    return 0;
}

/* Names are read after the pause, past the snapshot's cache. The collector may have moved things,
 * and the handle may serve another thread by now, so each object has to prove what it is. */
const char *cp_clr_thread_name(struct cp_clr *clr, const struct cp_clr_thread *thread)
{
    struct cp_layout_reader cached = clr_reader(clr);
    uint64_t type = clr_global(&cached, CLR_ThreadMethodTable);
    struct cp_layout_reader reader = clr_reader_over(clr, &clr->runtime.source->memory);
    uint64_t object = layout_pointer(&reader, thread->object_handle);
    if (!object || !type || cp_clr_object_type(&reader, object) != type)
        return NULL;

    uint64_t name, owner;
    if (cp_clr_field_offset(clr, type, "_name", &name, NULL) != CLRPEEK_OK ||
        cp_clr_field_offset(clr, type, "_DONT_USE_InternalThread", &owner, NULL) != CLRPEEK_OK ||
        layout_pointer(&reader, object + owner) != thread->address)
        return NULL;
    return cp_clr_string_read(clr, &reader, layout_pointer(&reader, object + name),
                              NAME_MAX_LENGTH);
}
