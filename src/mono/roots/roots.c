#include "mono/roots/roots.h"

#include "base/allocation.h"
#include "mono/heap/words.h"
#include "mono/roots/statics.h"

cp_status cp_mono_report_root(void *context, uint64_t slot, uint64_t value)
{
    struct cp_mono_root_walk *walk = context;
    walk->like.slot = slot;
    walk->like.value = value;
    return value ? walk->visit(walk->context, &walk->like) : CLRPEEK_OK;
}

bool cp_mono_points_into_object(struct cp_heap *heap, uint64_t value)
{
    struct cp_heap_object object;
    return cp_heap_range_at(heap, value) &&
           cp_heap_find_object(heap, value, &object, NULL) == CLRPEEK_OK;
}

cp_status cp_mono_report_guess(void *context, uint64_t slot, uint64_t value)
{
    struct cp_mono_root_walk *walk = context;
    return !walk->only_reads && cp_mono_points_into_object(walk->heap, value)
               ? cp_mono_report_root(walk, slot, value)
               : CLRPEEK_OK;
}

static cp_status begin_walk(struct cp_runtime *runtime, struct cp_mono_root_walk *walk,
                            struct clrpeek_error *error)
{
    walk->mono = mono_of(runtime);
    cp_status status = cp_heap_get(runtime, &walk->heap, error);
    walk->collector = walk->mono->collector;
    return status;
}

static cp_status end_walk(cp_status status, struct clrpeek_error *error)
{
    return status ? cp_fail(error, status, "the walk of the roots was cut short") : CLRPEEK_OK;
}

static cp_status visit_thread(struct cp_mono_root_walk *walk, const struct cp_mono_thread *thread)
{
    cp_status status = cp_mono_visit_stack(walk, thread);
    uint64_t chunks = cp_mono_thread_statics(walk->mono, thread);
    walk->like = (struct cp_root){.kind = CLRPEEK_ROOT_THREAD_STATIC, .thread = thread->os};
    return status || !chunks ? status : cp_mono_visit_special_statics(walk, chunks, false);
}

static cp_status thread_roots(struct cp_runtime *runtime, const struct cp_os_thread *os_thread,
                              cp_root_visitor *visit, void *context, struct clrpeek_error *error)
{
    const struct cp_mono_thread *thread = mono_thread_of(mono_of(runtime), os_thread);
    if (!thread || thread->os != os_thread)
        return CLRPEEK_OK;
    struct cp_mono_root_walk walk = {.visit = visit, .context = context};
    return begin_walk(runtime, &walk, error) ?: end_walk(visit_thread(&walk, thread), error);
}

static cp_status visit_finalizer_queue(struct cp_mono_root_walk *walk, uint64_t queue)
{
    if (!cp_mono_collector_has(walk->mono, queue, "finalizer queue"))
        return CLRPEEK_OK;
    struct cp_layout_reader reader = mono_reader(walk->mono);
    uint64_t count = layout_read(&reader, queue, MONO_PointerQueue_Count);
    if (count > layout_read(&reader, queue, MONO_PointerQueue_Capacity))
        layout_reject(&reader, queue);
    walk->like = (struct cp_root){.kind = CLRPEEK_ROOT_FINALIZER};
    cp_status status =
        cp_mono_words_visit(&reader, layout_read(&reader, queue, MONO_PointerQueue_Items), count,
                            cp_mono_report_root, walk);
    mono_check(walk->mono, &reader, CP_ROOTS_MISSING, "the finalizer queue");
    return status;
}

static cp_status visit_globals(struct cp_mono_root_walk *walk)
{
    cp_status status = cp_mono_visit_registered(walk) ?: cp_mono_visit_handles(walk) ?: cp_mono_visit_toggle_refs(walk) ?: cp_mono_visit_ephemerons(walk);
    for (size_t i = 0; i < CP_COUNT_OF(walk->collector->finalizer_queues) && !status; i++)
        status = visit_finalizer_queue(walk, walk->collector->finalizer_queues[i]);
    return status;
}

static cp_status global_roots(struct cp_runtime *runtime, cp_root_visitor *visit, void *context,
                              struct clrpeek_error *error)
{
    struct cp_mono_root_walk walk = {.visit = visit, .context = context};
    return begin_walk(runtime, &walk, error) ?: end_walk(visit_globals(&walk), error);
}

static cp_status pass_over(CP_UNUSED void *context, CP_UNUSED const struct cp_root *root)
{
    return CLRPEEK_OK;
}

static void retain(struct cp_runtime *runtime, cp_range_set *holders)
{
    /* Whoever asks for the roots will meet the same damage, and note it. */
    CP_NOTES_SCOPE(scope, runtime);
    struct cp_mono_root_walk walk = {.visit = pass_over, .only_reads = true, .holders = holders};
    cp_status status = begin_walk(runtime, &walk, NULL);
    CP_FOR_EACH(thread, &walk.mono->learnt.threads) {
        if (!status && (*thread)->os)
            status = visit_thread(&walk, *thread);
    }
    if (status || visit_globals(&walk))
        cp_allocation_failed();
    cp_notes_deinit(&scope.notes);
}

const struct cp_root_ops cp_mono_root_ops = {
    .thread_roots = thread_roots,
    .global_roots = global_roots,
    .retain = retain,
    .find_static = cp_mono_find_static,
};
