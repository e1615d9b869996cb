#include "mono/threads.h"

enum {
    THREAD_MAX = 200 * 1000,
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
    if (thread.jit_data)
        thread.lmf = layout_read(reader, thread.jit_data, MONO_JitTlsData_Lmf);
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
    while (layout_list_continues(&reader, &guard, info, THREAD_MAX)) {
        uint64_t link = layout_read(&reader, info, MONO_ThreadInfo_Next);
        struct cp_layout_reader own = reader;
        struct cp_mono_thread thread = read_thread(&own, info);
        if (!(link & LINK_REMOVED) && mono_check(mono, &own, "a thread's record")) {
            struct cp_mono_thread *kept = mono_remember(mono, &mono->learnt.threads_by_pthread,
                                                        thread.pthread, &thread, sizeof(thread));
            if (!kept || !cp_vector_push(&mono->learnt.threads, kept))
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
