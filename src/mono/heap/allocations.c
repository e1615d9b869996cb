/* SgenThreadInfo's `total_bytes_allocated`. mono/sgen/sgen-alloc.c adds to it what was used of a
 * TLAB when that is retired, and the size of each object that gets its memory elsewhere. */
#include "runtime/allocations.h"

#include "mono/globals.h"
#include "mono/heap/collector.h"
#include "mono/heap/heap.h"
#include "mono/heap/vtables.h"
#include "mono/threads.h"

enum {
    TLAB_SIZE = 4096,
    MAX_SMALL_OBJECT_SIZE = 8000,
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

struct usage_search {
    const struct cp_mono *mono;
    bool is_past_nursery;
};

/* sgen_gc_get_used_size adds up the nursery, the large objects and the major heap, in that order.
 */
static bool follows_nursery(void *context, uint64_t address)
{
    struct usage_search *search = context;
    if (search->is_past_nursery)
        return cp_range_contains(mono_data_range(search->mono), address);
    search->is_past_nursery = address == search->mono->collector->nursery;
    return false;
}

static struct cp_large_space find_large_space(struct cp_runtime *runtime)
{
    struct cp_mono *mono = mono_of(runtime);
    struct usage_search search = {mono, false};
    const struct cp_mono_clues clues = {NULL, "mono_gc_get_used_size", 1, .test = follows_nursery,
                                        .context = &search};
    uint64_t stats = cp_mono_find_gc_stats(mono);
    struct cp_layout_reader reader = mono_reader(mono);
    return (struct cp_large_space){stats ? cp_mono_find_global(mono, &clues) : 0,
                                   layout_address(&reader, stats, MONO_GcStats_MajorTime),
                                   MAX_SMALL_OBJECT_SIZE + 1};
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
    .find_large_space = find_large_space,
    .may_be_unloaded = may_be_unloaded,
};
