#include "mono/threads.h"

#include "mono/interpreter.h"
#include "mono/unwind/cpu.h"
#include "mono/unwind/lmf.h"
#include "target/ranges.h"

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

/* Where a fault's made-up frame does not say which instruction faulted, the context of a later
 * fault could pass for its own. So the contexts are read in the pause, and thereby remembered. */
static void capture_contexts(struct cp_mono *mono, const struct cp_mono_thread *thread)
{
    const struct cp_cpu *cpu = mono->runtime.source->cpu;
    if (cp_mono_cpu_of(cpu)->fault_frame_returns || !mono->runtime.source->live ||
        !thread->jit_data)
        return;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t fault = layout_address(&reader, thread->jit_data, MONO_JitTlsData_FaultContext);
    if (!layout_read(&reader, fault, MONO_Context_Sp))
        return;
    struct cp_registers unused = {0};
    cp_mono_context_load(cpu, &reader, fault, &unused);
    cp_mono_context_load(cpu, &reader,
                         layout_address(&reader, thread->jit_data, MONO_JitTlsData_ThrowContext),
                         &unused);
}

struct stack {
    struct cp_range range;
    struct cp_mono_thread *owner;
};

static int compare_tops(const void *a, const void *b)
{
    const struct stack *left = a, *right = b;
    return (left->range.end > right->range.end) - (left->range.end < right->range.end);
}

/* A thread that was not stopped has no thread pointer, and is known by its stack. The main thread's
 * may claim room where others lie, so it goes first, and the nearest top decides. */
static bool match_by_stack(struct cp_mono *mono)
{
    CP_VECTOR(struct stack) stacks = {0};
    if (!cp_vector_reserve(&stacks, mono->learnt.threads.count))
        return false;
    CP_FOR_EACH(thread, &mono->learnt.threads)
        stacks.items[stacks.count++] = (struct stack){(*thread)->stack, *thread};
    cp_vector_sort(&stacks, compare_tops);

    CP_FOR_EACH(os, &mono->runtime.snapshot->threads) {
        uint64_t sp = os->registers.value[mono->runtime.source->cpu->sp];
        const struct stack *stack = os->thread_pointer ? NULL : cp_ranges_from(&stacks, sp);
        if (stack && cp_range_contains(stack->range, sp) && !stack->owner->os) {
            stack->owner->os = os;
            os->thread_pointer = stack->owner->pthread;
        }
    }
    cp_vector_deinit(&stacks);
    return true;
}

static bool match_threads(struct cp_mono *mono)
{
    CP_FOR_EACH(os, &mono->runtime.snapshot->threads) {
        struct cp_mono_thread *thread = mono_thread_of(mono, os);
        if (thread)
            thread->os = os;
    }
    return match_by_stack(mono);
}

cp_status cp_mono_threads_capture(struct cp_mono *mono, struct clrpeek_error *error)
{
    if (!mono->thread_list) {
        cp_note_gap(mono->runtime.notes, CP_THREADS_MISSING,
                    "Mono's list of threads was not found");
        return CLRPEEK_OK;
    }
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_list_guard guard = {0};
    uint64_t info = layout_read(&reader, mono->thread_list, MONO_LinkedListSet_Head);
    while (layout_list_continues(&reader, &guard, info, CP_THREAD_MAX)) {
        uint64_t link = layout_read(&reader, info, MONO_ThreadInfo_Next);
        struct cp_layout_reader own = reader;
        struct cp_mono_thread thread = read_thread(&own, info);
        if (!(link & LINK_REMOVED) &&
            mono_check(mono, &own, CP_THREADS_MISSING, "a thread's record")) {
            struct cp_mono_thread *kept = mono_remember(mono, &mono->learnt.threads_by_pthread,
                                                        thread.pthread, &thread, sizeof(thread));
            bool interprets = mono->interprets && !mono->runtime.snapshot->is_batched;
            if (!kept || !cp_vector_push(&mono->learnt.threads, kept) ||
                (interprets && cp_mono_interpreter_capture(mono, kept)))
                return cp_fail_no_memory(error);
            if (!mono->runtime.snapshot->is_batched)
                capture_contexts(mono, kept);
        }
        info = link & ~(uint64_t)LINK_MARKS;
    }
    mono_check(mono, &reader, CP_THREADS_MISSING, "the runtime's list of threads");
    return match_threads(mono) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

void cp_mono_thread_infos_visit(struct cp_mono *mono,
                                void (*visit)(void *context, struct cp_layout_reader reader,
                                              uint64_t info),
                                void *context)
{
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_list_guard guard = {0};
    uint64_t info =
        mono->thread_list ? layout_read(&reader, mono->thread_list, MONO_LinkedListSet_Head) : 0;
    while (layout_list_continues(&reader, &guard, info, CP_THREAD_MAX)) {
        uint64_t link = layout_read(&reader, info, MONO_ThreadInfo_Next);
        if (!(link & LINK_REMOVED) && layout_ok(&reader))
            visit(context, reader, info);
        info = link & ~(uint64_t)LINK_MARKS;
    }
}

cp_status cp_mono_threads_capture_batch(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    CP_FOR_EACH(os, &runtime->snapshot->threads) {
        struct cp_mono_thread *thread = mono_thread_of(mono, os);
        if (!thread)
            continue;
        struct cp_layout_reader reader = mono_reader(mono);
        bool is_removed = layout_read(&reader, thread->info, MONO_ThreadInfo_Next) & LINK_REMOVED;
        uint64_t pthread = thread->pthread;
        *thread = read_thread(&reader, thread->info);
        if (is_removed || thread->pthread != pthread || !layout_ok(&reader))
            *thread = (struct cp_mono_thread){0};
        else if (mono->interprets && cp_mono_interpreter_capture(mono, thread))
            return cp_fail_no_memory(error);
        capture_contexts(mono, thread);
    }
    return CLRPEEK_OK;
}

static bool has_record(CP_UNUSED void *context, CP_UNUSED uint64_t pthread, const void *record)
{
    const struct cp_mono_thread *thread = record;
    return thread->info;
}

static bool has_thread(const struct cp_mono *mono, const struct cp_map *by_thread_pointer,
                       uint64_t pthread)
{
    unsigned reach = mono->runtime.source->cpu->pthread_reach;
    for (unsigned distance = 0; distance <= reach; distance += CP_POINTER_SIZE) {
        if (cp_map_get(by_thread_pointer, pthread + distance))
            return true;
    }
    return false;
}

bool cp_mono_threads_confirm_batches(struct cp_runtime *runtime)
{
    struct cp_mono *mono = mono_of(runtime);
    cp_map_retain(&mono->learnt.threads_by_pthread, has_record, NULL);
    size_t kept = 0;
    CP_FOR_EACH(thread, &mono->learnt.threads) {
        (*thread)->os = NULL;
        if ((*thread)->info)
            mono->learnt.threads.items[kept++] = *thread;
    }
    mono->learnt.threads.count = kept;
    CP_CLEANUP(cp_map_deinit) struct cp_map strangers = {0};
    bool is_sound = match_threads(mono);
    CP_FOR_EACH(os, &runtime->snapshot->threads)
        is_sound &= mono_thread_of(mono, os) || cp_map_put(&strangers, os->thread_pointer, os);

    struct cp_layout_reader reader = layout_reader(&mono->layout, &runtime->source->memory);
    struct cp_list_guard guard = {0};
    uint64_t info = layout_read(&reader, mono->thread_list, MONO_LinkedListSet_Head);
    while (is_sound && layout_list_continues(&reader, &guard, info, CP_THREAD_MAX)) {
        uint64_t link = layout_read(&reader, info, MONO_ThreadInfo_Next);
        is_sound = (link & LINK_REMOVED) ||
                   !has_thread(mono, &strangers, layout_read(&reader, info, MONO_ThreadInfo_Key));
        info = link & ~(uint64_t)LINK_MARKS;
    }
    return is_sound && layout_ok(&reader);
}

/* The runtime's table is keyed by pthread_t. */
static void find_objects(struct cp_mono *mono)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t table = layout_pointer(&reader, mono->thread_table);
    uint64_t keys = layout_read(&reader, table, MONO_GHashTable_Keys);
    uint64_t values = layout_read(&reader, table, MONO_GHashTable_Values);
    uint64_t size = layout_read(&reader, table, MONO_GHashTable_Size);
    if (size > 4 * (uint64_t)CP_THREAD_MAX)
        layout_reject(&reader, table);
    for (uint64_t i = 0; i < size && layout_ok(&reader); i++) {
        struct cp_mono_thread *thread =
            cp_map_get(&mono->learnt.threads_by_pthread, layout_pointer_at(&reader, keys, i));
        struct cp_layout_reader own = reader;
        uint64_t object = thread ? layout_pointer_at(&own, values, i) : 0;
        if (object && layout_read(&own, object, MONO_InternalThread_ThreadInfo) == thread->info)
            thread->object = object;
    }
    if (!layout_ok(&reader))
        cp_note_warning(mono->runtime.notes, CP_NAMES_MISSING,
                        "the threads' managed names and ids cannot be read");
}

uint64_t cp_mono_internal_thread(struct cp_mono *mono, const struct cp_mono_thread *thread)
{
    if (!cp_cache_is_done(&mono->runtime, &mono->learnt.finding_thread_objects)) {
        CP_CACHE_ONCE(&mono->runtime, &mono->learnt.finding_thread_objects);
        find_objects(mono);
    }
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
