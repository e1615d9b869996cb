#include "coreclr/heap/parts.h"

enum {
    HEAP_MAX = 4096,
};

static const uint32_t NO_OFFSET = UINT32_MAX;

static uint64_t listed_value(struct cp_layout_reader *reader, enum cp_clr_item field)
{
    return layout_read(reader, clr_global(reader, CLR_GcVariables), field);
}

uint64_t cp_clr_collector_variable(struct cp_layout_reader *reader, enum cp_clr_item described,
                                   enum cp_clr_item listed)
{
    layout_require(reader, CLR_CONTRACT_GC);
    return layout_has(reader->layout, described) ? layout_value(reader, described)
                                                 : listed_value(reader, listed);
}

/* A small core lacks the table, and a standalone collector has it in a file of its own. */
uint64_t cp_clr_collector_method(struct cp_clr *clr, enum cp_clr_item method)
{
    struct cp_source *source = clr->runtime.source;
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t methods = layout_pointer(&reader, clr_global(&reader, CLR_GcInterface));
    uint64_t slot = layout_address(&reader, methods, method);
    if (!layout_ok(&reader))
        return 0;
    CP_IGNORE_HOLES();
    uint64_t function = layout_pointer(&reader, slot);
    struct cp_elf_image image;
    if (!function && cp_elf_image_containing(source, slot, &image))
        function = cp_elf_image_relocated(source, &image, slot);
    return function;
}

static uint64_t pointer_in(struct cp_layout_reader *reader, enum cp_clr_item described,
                           enum cp_clr_item listed)
{
    return layout_pointer(reader, cp_clr_collector_variable(reader, described, listed));
}

static struct cp_clr_gc_heap read_workstation_heap(struct cp_layout_reader *reader)
{
    return (struct cp_clr_gc_heap){
        .generation_table = cp_clr_collector_variable(reader, CLR_GCHeapGenerationTable,
                                                      CLR_GcDacVars_GenerationTable),
        .ephemeral_segment =
            pointer_in(reader, CLR_GCHeapEphemeralHeapSegment, CLR_GcDacVars_EphemeralSegment),
        .ephemeral_end = pointer_in(reader, CLR_GCHeapAllocAllocated, CLR_GcDacVars_EphemeralEnd),
        .finalize_queue = pointer_in(reader, CLR_GCHeapFinalizeQueue, CLR_GcDacVars_FinalizeQueue),
    };
}

static uint64_t heap_offset(struct cp_layout_reader *reader, enum cp_clr_item described,
                            enum cp_clr_item listed)
{
    if (layout_has(reader->layout, described))
        return layout_value(reader, described);
    return layout_read(reader, listed_value(reader, CLR_GcDacVars_HeapOffsets), listed);
}

static struct cp_clr_gc_heap read_server_heap(struct cp_layout_reader *reader, size_t index)
{
    uint64_t heap =
        layout_pointer_at(reader, pointer_in(reader, CLR_Heaps, CLR_GcDacVars_Heaps), index);
    uint64_t table =
        heap_offset(reader, CLR_GCHeap_GenerationTable, CLR_GcHeapOffsets_GenerationTable);
    uint64_t segment =
        heap_offset(reader, CLR_GCHeap_EphemeralHeapSegment, CLR_GcHeapOffsets_EphemeralSegment);
    uint64_t end = heap_offset(reader, CLR_GCHeap_AllocAllocated, CLR_GcHeapOffsets_EphemeralEnd);
    uint64_t queue = heap_offset(reader, CLR_GCHeap_FinalizeQueue, CLR_GcHeapOffsets_FinalizeQueue);
    return (struct cp_clr_gc_heap){
        .generation_table = heap + table,
        .ephemeral_segment = layout_pointer(reader, heap + segment),
        .ephemeral_end = layout_pointer(reader, heap + end),
        .finalize_queue = layout_pointer(reader, heap + queue),
    };
}

static struct cp_clr_collector described_flavour(struct cp_layout_reader *reader)
{
    bool has_regions = !layout_has(reader->layout, CLR_Generation_AllocationStart);
    return (struct cp_clr_collector){
        .is_server = layout_has(reader->layout, CLR_NumHeaps),
        .has_regions = has_regions,
        .generation =
            {
                .size = layout_value(reader, CLR_SIZEOF_Generation),
                .alloc_context = layout_value(reader, CLR_Generation_AllocationContext),
                .first_segment = layout_value(reader, CLR_Generation_StartSegment),
                .start = has_regions ? 0 : layout_value(reader, CLR_Generation_AllocationStart),
            },
    };
}

static struct cp_clr_collector listed_flavour(struct cp_layout_reader *reader)
{
    uint32_t kind = cp_read_u32(&reader->bytes, layout_value(reader, CLR_GcKind));
    uint64_t offsets = listed_value(reader, CLR_GcDacVars_GenerationOffsets);
    uint64_t start = layout_read(reader, offsets, CLR_GcGenerationOffsets_Start);
    return (struct cp_clr_collector){
        .is_server = kind == layout_value(reader, CLR_GcKindServer),
        .has_regions = start == NO_OFFSET,
        .generation =
            {
                .size = listed_value(reader, CLR_GcDacVars_GenerationSize),
                .alloc_context = layout_read(reader, offsets, CLR_GcGenerationOffsets_AllocContext),
                .first_segment = layout_read(reader, offsets, CLR_GcGenerationOffsets_FirstSegment),
                .start = start,
            },
    };
}

static size_t count_server_heaps(struct cp_layout_reader *reader)
{
    uint64_t variable = cp_clr_collector_variable(reader, CLR_NumHeaps, CLR_GcDacVars_HeapCount);
    size_t count = cp_read_u32(&reader->bytes, variable);
    if (count > 0 && count <= HEAP_MAX)
        return count;
    layout_reject(reader, variable);
    return 1;
}

static cp_status read_collector(struct cp_clr *clr, struct cp_clr_collector *collector,
                                struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    layout_require(&reader, CLR_CONTRACT_GC);
    *collector =
        clr_has(clr, CLR_SIZEOF_Generation) ? described_flavour(&reader) : listed_flavour(&reader);
    size_t count = collector->is_server ? count_server_heaps(&reader) : 1;

    struct cp_clr_gc_heap *heaps = cp_arena_new(clr->runtime.arena, struct cp_clr_gc_heap, count);
    if (!heaps)
        return cp_fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        heaps[i] =
            collector->is_server ? read_server_heap(&reader, i) : read_workstation_heap(&reader);
    collector->heaps = heaps;
    collector->heap_count = count;
    collector->handle_table_map =
        cp_clr_collector_variable(&reader, CLR_HandleTableMap, CLR_GcDacVars_HandleTableMap);
    return layout_check(&reader, "the collector's variables", error);
}

cp_status cp_clr_collector_get(struct cp_clr *clr, const struct cp_clr_collector **collector,
                               struct clrpeek_error *error)
{
    if (!clr->heap) {
        CP_CACHE_SCOPE(scope, &clr->runtime);
        struct cp_clr_heap *heap = cp_arena_new(clr->runtime.arena, struct cp_clr_heap, 1);
        cp_status status =
            heap ? read_collector(clr, &heap->collector, error) : cp_fail_no_memory(error);
        if (status)
            return cp_cache_abandon(&scope, status);
        clr->heap = heap;
    }
    *collector = &clr->heap->collector;
    return CLRPEEK_OK;
}
