#include "coreclr/heap/parts.h"

enum {
    HEAP_MAX = 4096,
};

static uint64_t variable(struct cp_layout_reader *reader, uint64_t variables, enum cp_clr_item item)
{
    return layout_pointer(reader, layout_read(reader, variables, item));
}

static struct cp_clr_gc_heap read_workstation_heap(struct cp_layout_reader *reader,
                                                   uint64_t variables)
{
    return (struct cp_clr_gc_heap){
        .generation_table = layout_read(reader, variables, CLR_GcDacVars_GenerationTable),
        .ephemeral_segment = variable(reader, variables, CLR_GcDacVars_EphemeralSegment),
        .ephemeral_end = variable(reader, variables, CLR_GcDacVars_EphemeralEnd),
        .finalize_queue = variable(reader, variables, CLR_GcDacVars_FinalizeQueue),
    };
}

static struct cp_clr_gc_heap read_server_heap(struct cp_layout_reader *reader, uint64_t variables,
                                              size_t index)
{
    uint64_t heap =
        layout_pointer_at(reader, variable(reader, variables, CLR_GcDacVars_Heaps), index);
    uint64_t offsets = layout_read(reader, variables, CLR_GcDacVars_HeapOffsets);
    uint64_t segment = heap + layout_read(reader, offsets, CLR_GcHeapOffsets_EphemeralSegment);
    uint64_t end = heap + layout_read(reader, offsets, CLR_GcHeapOffsets_EphemeralEnd);
    uint64_t queue = heap + layout_read(reader, offsets, CLR_GcHeapOffsets_FinalizeQueue);
    return (struct cp_clr_gc_heap){
        .generation_table = heap + layout_read(reader, offsets, CLR_GcHeapOffsets_GenerationTable),
        .ephemeral_segment = layout_pointer(reader, segment),
        .ephemeral_end = layout_pointer(reader, end),
        .finalize_queue = layout_pointer(reader, queue),
    };
}

static cp_status read_collector(struct cp_clr *clr, struct cp_clr_collector *collector,
                                struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t variables = clr_global(&reader, CLR_GcVariables);
    bool is_server = cp_read_u32(&reader.bytes, layout_value(&reader, CLR_GcKind)) ==
                     layout_value(&reader, CLR_GcKindServer);
    size_t count = 1;
    if (is_server)
        count =
            cp_read_u32(&reader.bytes, layout_read(&reader, variables, CLR_GcDacVars_HeapCount));
    if (count == 0 || count > HEAP_MAX) {
        layout_reject(&reader, variables);
        count = 1;
    }

    struct cp_clr_gc_heap *heaps = cp_arena_new(clr->runtime.arena, struct cp_clr_gc_heap, count);
    if (!heaps)
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        heaps[i] = is_server ? read_server_heap(&reader, variables, i)
                             : read_workstation_heap(&reader, variables);
    *collector = (struct cp_clr_collector){
        .variables = variables,
        .is_server = is_server,
        .heaps = heaps,
        .heap_count = count,
        .handle_table_map = layout_read(&reader, variables, CLR_GcDacVars_HandleTableMap),
    };
    return layout_check(&reader, "the collector's variables", error);
}

cp_status cp_clr_collector_get(struct cp_clr *clr, const struct cp_clr_collector **collector,
                               struct clrpeek_error *error)
{
    if (!clr->heap) {
        struct cp_clr_heap *heap = cp_arena_new(clr->runtime.arena, struct cp_clr_heap, 1);
        cp_status status =
            heap ? read_collector(clr, &heap->collector, error) : cp_fail_no_memory(error);
        if (status)
            return status;
        clr->heap = heap;
    }
    *collector = &clr->heap->collector;
    return CLRPEEK_OK;
}
