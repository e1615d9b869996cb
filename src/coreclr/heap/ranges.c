/* Where the objects are: the regions or segments of each generation, less what threads have yet to
 * allocate from. */
#include "target/ranges.h"
#include "coreclr/heap/parts.h"
#include "coreclr/threads.h"

enum {
    /* A terabyte of the smallest regions. */
    SEGMENT_MAX = 1 << 20,
    SEGMENT_ALIGNMENT = 4096, /* its first object lies within its first page */
};

static const uint32_t NO_OFFSET = UINT32_MAX;

struct survey {
    struct cp_clr *clr;
    struct cp_heap *heap;
    struct cp_layout_reader reader;
    uint64_t generation_size, offsets;
    bool has_regions, is_closed_off, out_of_memory;
    uint64_t segments_left;
    CP_VECTOR(struct cp_range) unused;
};

static uint64_t generation_field(struct survey *survey, const struct cp_clr_gc_heap *gc_heap,
                                 unsigned generation, enum cp_clr_item field)
{
    return gc_heap->generation_table + generation * survey->generation_size +
           layout_read(&survey->reader, survey->offsets, field);
}

static void add_range(struct survey *survey, struct cp_range range, unsigned generation)
{
    struct cp_heap_range added = {.range = range, .generation = generation};
    survey->out_of_memory |= !cp_vector_push(&survey->heap->ranges, added);
}

/* Without regions, the two young generations are the end of one segment of the oldest. */
static void split_ephemeral(struct survey *survey, const struct cp_clr_gc_heap *gc_heap,
                            struct cp_range rest)
{
    for (unsigned generation = CLR_GENERATION_0; generation < CLR_GENERATION_2; generation++) {
        uint64_t field =
            generation_field(survey, gc_heap, generation, CLR_GcGenerationOffsets_Start);
        uint64_t start = layout_pointer(&survey->reader, field);
        if (start < rest.start || start > rest.end)
            break;
        add_range(survey, (struct cp_range){start, rest.end}, generation);
        rest.end = start;
    }
    add_range(survey, rest, CLR_GENERATION_2);
}

static void add_segment(struct survey *survey, const struct cp_clr_gc_heap *gc_heap,
                        uint64_t segment, unsigned generation)
{
    struct cp_layout_reader *reader = &survey->reader;
    bool is_ephemeral = segment == gc_heap->ephemeral_segment;
    struct cp_range objects = {layout_read(reader, segment, CLR_HeapSegment_Mem),
                               layout_read(reader, segment, CLR_HeapSegment_Allocated)};
    if (is_ephemeral && !survey->is_closed_off)
        objects.end = gc_heap->ephemeral_end;
    struct cp_range whole = {objects.start, layout_read(reader, segment, CLR_HeapSegment_Reserved)};
    if (layout_read(reader, segment, CLR_HeapSegment_Flags) &
        layout_value(reader, CLR_HeapSegmentFrozen))
        generation = CLR_GENERATION_FROZEN;
    if (objects.start > objects.end || objects.end > whole.end || whole.end > INT64_MAX ||
        (objects.start | objects.end) % CP_OBJECT_ALIGNMENT)
        layout_reject(reader, segment);
    if (!layout_ok(reader))
        return;

    whole.start = cp_align_down(whole.start, SEGMENT_ALIGNMENT);
    survey->out_of_memory |= !cp_vector_push(&survey->heap->reserved, whole);
    if (is_ephemeral && !survey->has_regions)
        split_ephemeral(survey, gc_heap, objects);
    else
        add_range(survey, objects, generation);
}

static void note_failure(struct survey *survey, const char *what)
{
    clr_check(survey->clr, &survey->reader, what);
    survey->reader = clr_reader(survey->clr);
}

static void add_generation(struct survey *survey, const struct cp_clr_gc_heap *gc_heap,
                           unsigned generation)
{
    struct cp_layout_reader *reader = &survey->reader;
    uint64_t segment =
        layout_pointer(reader, generation_field(survey, gc_heap, generation,
                                                CLR_GcGenerationOffsets_FirstSegment));
    struct cp_list_guard guard = {0};
    while (layout_list_continues(reader, &guard, segment, survey->segments_left)) {
        add_segment(survey, gc_heap, segment, generation);
        segment = layout_read(reader, segment, CLR_HeapSegment_Next);
    }
    survey->segments_left -= cp_min(guard.count, survey->segments_left);
    note_failure(survey, "the list of the heap's regions");
}

/* Past its limit, a context has room for the free object that will close it. */
static void add_context(struct survey *survey, uint64_t context)
{
    struct cp_layout_reader *reader = &survey->reader;
    struct cp_range unused = {
        layout_read(reader, context, CLR_GCAllocContext_Pointer),
        layout_read(reader, context, CLR_GCAllocContext_Limit) +
            layout_value(reader, CLR_ObjectMinimumSize),
    };
    if (unused.start && unused.start < unused.end && layout_ok(reader))
        survey->out_of_memory |= !cp_vector_push(&survey->unused, unused);
}

static uint64_t context_of_thread(struct survey *survey, uint64_t thread)
{
    struct cp_layout_reader *reader = &survey->reader;
    if (clr_has(survey->clr, CLR_Thread_InlineAllocContext))
        return layout_address(reader, thread, CLR_Thread_InlineAllocContext);
    uint64_t locals = layout_read(reader, thread, CLR_Thread_RuntimeThreadLocals);
    return locals ? layout_address(reader, locals, CLR_RuntimeThreadLocals_AllocContext) : 0;
}

static void add_runtime_contexts(struct survey *survey)
{
    struct cp_layout_reader *reader = &survey->reader;
    uint64_t inner = layout_value(reader, CLR_EEAllocContext_GCAllocationContext);
    const struct cp_map *threads = &survey->clr->threads;
    survey->clr->heap->lacks_unused = survey->clr->lacks_threads;
    for (size_t i = 0; i < threads->capacity; i++) {
        const struct cp_clr_thread *thread = threads->entries[i].value;
        uint64_t context = thread ? context_of_thread(survey, thread->address) : 0;
        if (context)
            add_context(survey, context + inner);
        survey->clr->heap->lacks_unused |= !layout_ok(reader);
        note_failure(survey, "a thread's allocation context");
    }
    add_context(survey, layout_value(reader, CLR_GlobalAllocContext) + inner);
    survey->clr->heap->lacks_unused |= !layout_ok(reader);
    note_failure(survey, "the shared allocation context");
}

/* Regions are cut from one reservation, and free ones are on no generation's list. This only adds
 * to the account of the process's memory, so a failure is no gap. */
static void add_reservations(struct survey *survey, uint64_t variables)
{
    struct cp_layout_reader reader = clr_reader(survey->clr);
    uint64_t info =
        layout_pointer(&reader, layout_read(&reader, variables, CLR_GcDacVars_Bookkeeping));
    struct cp_range tables = {info, info + layout_read(&reader, info, CLR_CardTableInfo_Size)};
    struct cp_range covered = {layout_read(&reader, info, CLR_CardTableInfo_LowestAddress),
                               layout_read(&reader, info, CLR_CardTableInfo_HighestAddress)};
    uint64_t segment = survey->clr->heap->collector.heaps[0].ephemeral_segment;
    if (!cp_range_contains(covered, layout_read(&reader, segment, CLR_HeapSegment_Mem)) ||
        !layout_ok(&reader))
        return;
    survey->heap->bookkeeping = tables;
    if (survey->has_regions)
        survey->out_of_memory |= !cp_vector_push(&survey->heap->reserved, covered);
}

static cp_status keep_unused(struct survey *survey, struct clrpeek_error *error)
{
    struct cp_clr_heap *state = survey->clr->heap;
    struct cp_range *kept =
        cp_arena_new(survey->clr->runtime.arena, struct cp_range, survey->unused.count + 1);
    if (!kept || survey->out_of_memory)
        return cp_fail_no_memory(error);
    cp_vector_sort(&survey->unused, cp_ranges_compare);
    size_t count = 0;
    CP_FOR_EACH(unused, &survey->unused) {
        if (!count || unused->start >= kept[count - 1].end)
            kept[count++] = *unused;
    }
    state->unused = kept;
    state->unused_count = count;
    return CLRPEEK_OK;
}

cp_status cp_clr_heap_open(struct cp_runtime *runtime, struct cp_heap *heap,
                           struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_collector *collector;
    cp_status status = cp_clr_collector_get(clr, &collector, error);
    if (status)
        return status;

    struct survey survey = {
        .clr = clr, .heap = heap, .reader = clr_reader(clr), .segments_left = SEGMENT_MAX};
    struct cp_layout_reader *reader = &survey.reader;
    survey.generation_size =
        layout_read(reader, collector->variables, CLR_GcDacVars_GenerationSize);
    survey.offsets = layout_read(reader, collector->variables, CLR_GcDacVars_GenerationOffsets);
    survey.has_regions =
        layout_read(reader, survey.offsets, CLR_GcGenerationOffsets_Start) == NO_OFFSET;
    if ((status = layout_check(reader, "the collector's generations", error)))
        return status;

    /* A collection takes back every allocation context and writes the end of allocation into its
     * segment. The heap's own copy of that end is then stale until the collection is over. */
    add_runtime_contexts(&survey);
    survey.is_closed_off =
        heap->state != CP_HEAP_AT_REST && heap->state != CP_HEAP_ALLOCATING && !survey.unused.count;
    for (size_t i = 0; i < collector->heap_count; i++) {
        const struct cp_clr_gc_heap *gc_heap = &collector->heaps[i];
        unsigned first = survey.has_regions ? CLR_GENERATION_0 : CLR_GENERATION_2;
        add_context(&survey, generation_field(&survey, gc_heap, CLR_GENERATION_0,
                                              CLR_GcGenerationOffsets_AllocContext));
        for (unsigned generation = first; generation < CLR_GENERATION_FROZEN; generation++)
            add_generation(&survey, gc_heap, generation);
    }
    add_reservations(&survey, collector->variables);
    heap->collector =
        cp_arena_printf(runtime->arena, "%s, %s", collector->is_server ? "server" : "workstation",
                        survey.has_regions ? "regions" : "segments");
    status = keep_unused(&survey, error);
    cp_vector_deinit(&survey.unused);
    return status;
}
