/* SgenThreadInfo's `total_bytes_allocated`. mono/sgen/sgen-alloc.c adds to it what was used of a
 * TLAB when that is retired, and the size of each object that gets its memory elsewhere. */
#include "runtime/allocations.h"

#include "mono/heap/collector.h"
#include "mono/heap/vtables.h"
#include "mono/threads.h"

enum {
    TLAB_SIZE = 4096
};

static cp_status prepare(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_mono_collector *collector;
    if (!mono->thread_list)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "Mono's list of threads was not found");
    return cp_mono_collector_require(mono, &collector, error);
}

struct listing {
    cp_allocator_visitor *visit;
    void *context;
};

static void describe_thread(void *context, struct cp_layout_reader reader, uint64_t info)
{
    const struct listing *listing = context;
    uint64_t pthread = layout_read(&reader, info, MONO_ThreadInfo_Key);
    const struct cp_allocator found = {
        .thread_pointer = pthread,
        .counters[CP_COUNTER_SMALL] = layout_address(&reader, info, MONO_SgenThread_AllocatedBytes),
        .cursor = layout_address(&reader, info, MONO_SgenThread_TlabCursor),
        .seal = layout_address(&reader, info, MONO_ThreadInfo_Key),
        .seal_value = pthread};
    if (pthread && layout_ok(&reader))
        listing->visit(listing->context, &found);
}

static void list_allocators(struct cp_runtime *runtime, cp_allocator_visitor *visit, void *context)
{
    cp_mono_thread_infos_visit(mono_of(runtime), describe_thread,
                               &(struct listing){visit, context});
}

static bool may_be_unloaded(struct cp_runtime *runtime, const struct cp_heap_type *type)
{
    return !(type->flags & CP_HEAP_TYPE_FREE) && !cp_mono_vtable_lasts(mono_of(runtime), type->id);
}

static const char *const WRAPPERS[] = {"Alloc(nint", "AllocSmall(nint", "AllocVector(nint",
                                       "AllocString(nint", NULL};

const struct cp_allocation_ops cp_mono_allocation_ops = {
    .buffer_size = TLAB_SIZE,
    .depth = 1,
    .wrappers = WRAPPERS,
    .prepare = prepare,
    .list_allocators = list_allocators,
    .may_be_unloaded = may_be_unloaded,
};
