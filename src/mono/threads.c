#include "mono/threads.h"

#include "mono/interpreter.h"

enum {
    LINK_REMOVED = 1, /* in a node's own link */
    LINK_MARKS = 3,
};

static struct cp_mono_thread read_thread(struct cp_layout_reader *reader, uint64_t info)
{
    struct cp_mono_thread thread = {.info = info};
    thread.pthread = layout_read(reader, info, MONO_ThreadInfo_Key);
    thread.state = (uint32_t)layout_read(reader, info, MONO_ThreadInfo_State);
    thread.stack.start = layout_read(reader, info, MONO_ThreadInfo_StackLimit);
    thread.stack.end = layout_read(reader, info, MONO_ThreadInfo_StackEnd);
    thread.jit_data = layout_read(reader, info, MONO_ThreadInfo_JitData);
    if (thread.jit_data) {
        thread.lmf = layout_read(reader, thread.jit_data, MONO_JitTlsData_Lmf);
        thread.first_lmf = layout_read(reader, thread.jit_data, MONO_JitTlsData_FirstLmf);
    }
    return thread;
}

cp_status cp_mono_threads_capture(struct cp_mono *mono, struct clrpeek_error *error)
{
    if (!mono->thread_list) {
        cp_note_gap(mono->runtime.notes, "Mono's list of threads was not found");
        return CLRPEEK_OK;
    }
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_list_guard guard = {0};
    uint64_t info = layout_read(&reader, mono->thread_list, MONO_LinkedListSet_Head);
    while (layout_list_continues(&reader, &guard, info, CP_THREAD_MAX)) {
        uint64_t link = layout_read(&reader, info, MONO_ThreadInfo_Next);
        struct cp_layout_reader own = reader;
        struct cp_mono_thread thread = read_thread(&own, info);
        if (!(link & LINK_REMOVED) && mono_check(mono, &own, "a thread's record")) {
            struct cp_mono_thread *kept = mono_remember(mono, &mono->learnt.threads_by_pthread,
                                                        thread.pthread, &thread, sizeof(thread));
            if (!kept || !cp_vector_push(&mono->learnt.threads, kept) ||
                (mono->interprets && cp_mono_interpreter_capture(mono, kept)))
                return cp_fail_no_memory(error);
        }
        info = link & ~(uint64_t)LINK_MARKS;
    }
    mono_check(mono, &reader, "the runtime's list of threads");

    CP_FOR_EACH(os, &mono->runtime.snapshot->threads) {
        struct cp_mono_thread *thread =
            cp_map_get(&mono->learnt.threads_by_pthread, os->thread_pointer);
        if (thread)
            thread->os = os;
    }
    return CLRPEEK_OK;
}

/* The runtime's table is keyed by pthread_t. */
static void find_objects(struct cp_mono *mono)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t table = layout_pointer(&reader, mono->thread_table);
    uint64_t keys = layout_read(&reader, table, MONO_GHashTable_Keys);
    uint64_t values = layout_read(&reader, table, MONO_GHashTable_Values);
    uint64_t size =
        cp_min(layout_read(&reader, table, MONO_GHashTable_Size), 4 * (uint64_t)CP_THREAD_MAX);
    for (uint64_t i = 0; i < size && layout_ok(&reader); i++) {
        struct cp_mono_thread *thread =
            cp_map_get(&mono->learnt.threads_by_pthread, layout_pointer_at(&reader, keys, i));
        struct cp_layout_reader own = reader;
        uint64_t object = thread ? layout_pointer_at(&own, values, i) : 0;
        if (object && layout_read(&own, object, MONO_InternalThread_ThreadInfo) == thread->info)
            thread->object = object;
    }
    if (!layout_ok(&reader))
        cp_note_warning(mono->runtime.notes, "the threads' managed names and ids cannot be read");
}

uint64_t cp_mono_internal_thread(struct cp_mono *mono, const struct cp_mono_thread *thread)
{
    if (!mono->learnt.has_thread_objects)
        find_objects(mono);
    mono->learnt.has_thread_objects = true;
    return thread->object;
}

uint64_t cp_mono_thread_object(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_thread *attached = mono_thread_of(mono, thread);
    uint64_t object = attached ? cp_mono_internal_thread(mono, attached) : 0;
    struct cp_layout_reader reader = mono_reader(mono);
    return object ? layout_read(&reader, object, MONO_InternalThread_RootDomainThread) : 0;
}
