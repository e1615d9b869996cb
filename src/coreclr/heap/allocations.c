/* Each thread's gc_alloc_context. gc_heap::adjust_limit_clr adds each new buffer to `alloc_bytes`,
 * after it has taken back what was left of the old one, unless the two adjoin. Large and pinned
 * objects have the next word. The callers are the Allocate functions of vm/gchelpers.cpp. */
#include "runtime/allocations.h"

#include "coreclr/threads.h"

enum {
    ALLOCATION_QUANTUM = 8192
};

static cp_status prepare(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    layout_require(&reader, CLR_CONTRACT_Thread);
    layout_require(&reader, CLR_CONTRACT_Object);
    layout_value(&reader, CLR_GCAllocContext_AllocBytes);
    layout_value(&reader, CLR_GCAllocContext_AllocBytesLoh);
    return layout_check(&reader, "the counts of allocated bytes", error);
}

struct listing {
    cp_allocator_visitor *visit;
    void *context;
};

static void describe_thread(void *context, struct cp_layout_reader reader, uint64_t thread,
                            uint64_t tid)
{
    const struct listing *listing = context;
    bool is_inline = layout_has(reader.layout, CLR_Thread_InlineAllocContext);
    unsigned seal = is_inline ? CLR_Thread_OSId : CLR_Thread_RuntimeThreadLocals;
    struct cp_allocator found = {(int32_t)tid, .seal = layout_address(&reader, thread, seal),
                                 .seal_value = layout_read(&reader, thread, seal)};
    uint64_t outer =
        is_inline ? layout_address(&reader, thread, CLR_Thread_InlineAllocContext)
                  : layout_address(&reader, found.seal_value, CLR_RuntimeThreadLocals_AllocContext);
    uint64_t inner = layout_address(&reader, outer, CLR_EEAllocContext_GCAllocationContext);
    found.cursor = layout_address(&reader, inner, CLR_GCAllocContext_Pointer);
    found.counters[CP_COUNTER_SMALL] =
        layout_address(&reader, inner, CLR_GCAllocContext_AllocBytes);
    found.counters[CP_COUNTER_LARGE] =
        layout_address(&reader, inner, CLR_GCAllocContext_AllocBytesLoh);
    if (found.seal_value && layout_ok(&reader))
        listing->visit(listing->context, &found);
}

static void list_allocators(struct cp_runtime *runtime, cp_allocator_visitor *visit, void *context)
{
    cp_clr_threads_visit(clr_of(runtime), describe_thread, &(struct listing){visit, context});
}

/* AllocateString takes the type from its global once it has the memory. */
static uint64_t string_type_variable(struct cp_runtime *runtime)
{
    return clr_of(runtime)->layout.value[CLR_StringMethodTable];
}

static bool may_be_unloaded(CP_UNUSED struct cp_runtime *runtime, const struct cp_heap_type *type)
{
    return type->loader_object;
}

const struct cp_allocation_ops cp_clr_allocation_ops = {
    .buffer_size = ALLOCATION_QUANTUM,
    .has_refunds = true,
    .depth = 12,
    .knows_tids = true,
    .prepare = prepare,
    .list_allocators = list_allocators,
    .string_type_variable = string_type_variable,
    .may_be_unloaded = may_be_unloaded,
};
