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

struct lister {
    struct cp_clr *clr;
    struct cp_heap *heap;
    struct cp_layout_reader reader;
    const struct cp_clr_collector *collector;
    bool is_closed_off, out_of_memory;
    bool has_oldest; /* the regions of generation 2 are listed already */
    uint64_t segments_left;
};

static uint64_t generation_at(const struct lister *lister, const struct cp_clr_gc_heap *gc_heap,
                              unsigned generation)
{
    return gc_heap->generation_table + generation * lister->collector->generation.size;
}

static void add_range(struct lister *lister, struct cp_range range, unsigned generation)
{
    struct cp_heap_range added = {.range = range, .generation = generation};
    lister->out_of_memory |= !cp_vector_push(&lister->heap->ranges, added);
}

/* Without regions, the two young generations are the end of one segment of the oldest. */
static void split_ephemeral(struct lister *lister, const struct cp_clr_gc_heap *gc_heap,
                            struct cp_range rest)
{
    for (unsigned generation = CLR_GENERATION_0; generation < CLR_GENERATION_2; generation++) {
        uint64_t field =
            generation_at(lister, gc_heap, generation) + lister->collector->generation.start;
        uint64_t start = layout_pointer(&lister->reader, field);
        if (start < rest.start || start > rest.end)
            break;
        add_range(lister, (struct cp_range){start, rest.end}, generation);
        rest.end = start;
    }
    add_range(lister, rest, CLR_GENERATION_2);
}

static bool is_frozen(struct cp_layout_reader *reader, uint64_t segment)
{
    return layout_read(reader, segment, CLR_HeapSegment_Flags) &
           layout_value(reader, CLR_HeapSegmentFrozen);
}

static void add_segment(struct lister *lister, const struct cp_clr_gc_heap *gc_heap,
                        uint64_t segment, unsigned generation)
{
    struct cp_layout_reader *reader = &lister->reader;
    bool is_ephemeral = segment == gc_heap->ephemeral_segment;
    struct cp_range objects = {layout_read(reader, segment, CLR_HeapSegment_Mem),
                               layout_read(reader, segment, CLR_HeapSegment_Allocated)};
    if (is_ephemeral && !lister->is_closed_off)
        objects.end = gc_heap->ephemeral_end;
    struct cp_range whole = {objects.start, layout_read(reader, segment, CLR_HeapSegment_Reserved)};
    if (is_frozen(reader, segment))
        generation = CLR_GENERATION_FROZEN;
    if (objects.start > objects.end || objects.end > whole.end || whole.end > INT64_MAX ||
        (objects.start | objects.end) % CP_OBJECT_ALIGNMENT)
        layout_reject(reader, segment);
    if (!layout_ok(reader))
        return;

    whole.start = cp_align_down(whole.start, SEGMENT_ALIGNMENT);
    lister->out_of_memory |= !cp_vector_push(&lister->heap->reserved, whole);
    if (is_ephemeral && !lister->collector->has_regions)
        split_ephemeral(lister, gc_heap, objects);
    else
        add_range(lister, objects, generation);
}

static void note_failure(struct lister *lister, const char *what)
{
    clr_check(lister->clr, &lister->reader, CP_HEAP_DAMAGED, what);
    lister->reader = clr_reader(lister->clr);
}

static void add_generation(struct lister *lister, const struct cp_clr_gc_heap *gc_heap,
                           unsigned generation)
{
    struct cp_layout_reader *reader = &lister->reader;
    uint64_t segment = layout_pointer(reader, generation_at(lister, gc_heap, generation) +
                                                  lister->collector->generation.first_segment);
    struct cp_list_guard guard = {0};
    while (layout_list_continues(reader, &guard, segment, lister->segments_left)) {
        if (generation == CLR_GENERATION_2 && lister->has_oldest && !is_frozen(reader, segment))
            break;
        add_segment(lister, gc_heap, segment, generation);
        segment = layout_read(reader, segment, CLR_HeapSegment_Next);
    }
    lister->segments_left -= cp_min(guard.count, lister->segments_left);
    note_failure(lister, "the list of the heap's regions");
}

/* Most regions are of generation 2, and only a collection changes those. Frozen segments grow at
 * any time, but they come first in its list; see insert_ro_segment in gc.cpp. */
static void take_oldest(struct lister *lister, const struct cp_heap *precedent)
{
    struct cp_heap *heap = lister->heap;
    lister->has_oldest = true;
    lister->out_of_memory |= !cp_range_set_add_all(&heap->reserved, &precedent->reserved);
    CP_FOR_EACH(range, &precedent->ranges) {
        if (range->generation == CLR_GENERATION_2)
            add_range(lister, range->range, CLR_GENERATION_2);
    }
}

/* Past its limit, a context has room for the free object that will close it. */
static void add_context(struct lister *lister, uint64_t context)
{
    struct cp_layout_reader *reader = &lister->reader;
    struct cp_range unused = {
        layout_read(reader, context, CLR_GCAllocContext_Pointer),
        layout_read(reader, context, CLR_GCAllocContext_Limit) +
            layout_value(reader, CLR_ObjectMinimumSize),
    };
    if (unused.start && unused.start < unused.end && layout_ok(reader))
        lister->out_of_memory |= !cp_vector_push(&lister->heap->unused, unused);
}

static uint64_t context_of_thread(struct lister *lister, uint64_t thread)
{
    struct cp_layout_reader *reader = &lister->reader;
    if (clr_has(lister->clr, CLR_Thread_InlineAllocContext))
        return layout_address(reader, thread, CLR_Thread_InlineAllocContext);
    uint64_t locals = layout_read(reader, thread, CLR_Thread_RuntimeThreadLocals);
    return locals ? layout_address(reader, locals, CLR_RuntimeThreadLocals_AllocContext) : 0;
}

static void add_runtime_contexts(struct lister *lister)
{
    struct cp_layout_reader *reader = &lister->reader;
    uint64_t inner = layout_value(reader, CLR_EEAllocContext_GCAllocationContext);
    const struct cp_map *threads = &lister->clr->threads;
    lister->clr->heap->lacks_unused = lister->clr->lacks_threads;
    for (size_t i = 0; i < threads->capacity; i++) {
        const struct cp_clr_thread *thread = threads->entries[i].value;
        uint64_t context = thread ? context_of_thread(lister, thread->address) : 0;
        if (context)
            add_context(lister, context + inner);
        lister->clr->heap->lacks_unused |= !layout_ok(reader);
        note_failure(lister, "a thread's allocation context");
    }
    add_context(lister, layout_value(reader, CLR_GlobalAllocContext) + inner);
    lister->clr->heap->lacks_unused |= !layout_ok(reader);
    note_failure(lister, "the shared allocation context");
}

/* Regions are cut from one reservation, and free ones are on no generation's list. This only adds
 * to the account of the process's memory, so a failure is no gap. */
static void add_reservations(struct lister *lister)
{
    struct cp_layout_reader reader = clr_reader(lister->clr);
    uint64_t info = layout_pointer(&reader, cp_clr_collector_variable(&reader, CLR_BookkeepingStart,
                                                                      CLR_GcDacVars_Bookkeeping));
    struct cp_range tables = {info, info + layout_read(&reader, info, CLR_CardTableInfo_Size)};
    struct cp_range covered = {layout_read(&reader, info, CLR_CardTableInfo_LowestAddress),
                               layout_read(&reader, info, CLR_CardTableInfo_HighestAddress)};
    uint64_t segment = lister->collector->heaps[0].ephemeral_segment;
    if (!cp_range_contains(covered, layout_read(&reader, segment, CLR_HeapSegment_Mem)) ||
        !layout_ok(&reader))
        return;
    lister->heap->bookkeeping = tables;
    if (lister->collector->has_regions)
        lister->out_of_memory |= !cp_vector_push(&lister->heap->reserved, covered);
}

cp_status cp_clr_heap_open(struct cp_runtime *runtime, struct cp_heap *heap,
                           struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_collector *collector;
    cp_status status = clr_require(clr, CLR_CONTRACT_Object, "objects", error);
    /* A target that runs is listed more than once, and its allocator moves on. */
    if (runtime->heap == heap)
        clr->heap = NULL;
    if (!status)
        status = cp_clr_collector_get(clr, &collector, error);
    if (status)
        return status;

    struct lister lister = {.clr = clr,
                            .heap = heap,
                            .collector = collector,
                            .reader = clr_reader(clr),
                            .segments_left = SEGMENT_MAX};

    /* A collection takes back every allocation context and writes the end of allocation into its
     * segment. The heap's own copy of that end is then stale until the collection is over. */
    add_runtime_contexts(&lister);
    lister.is_closed_off =
        heap->state != CP_HEAP_AT_REST && heap->state != CP_HEAP_ALLOCATING && !heap->unused.count;
    if (heap->precedent && collector->has_regions)
        take_oldest(&lister, heap->precedent);
    /* The records of regions lie in one table. */
    runtime->snapshot->is_sweeping = true;
    for (size_t i = 0; i < collector->heap_count; i++) {
        const struct cp_clr_gc_heap *gc_heap = &collector->heaps[i];
        unsigned first = collector->has_regions ? CLR_GENERATION_0 : CLR_GENERATION_2;
        add_context(&lister, generation_at(&lister, gc_heap, CLR_GENERATION_0) +
                                 collector->generation.alloc_context);
        for (unsigned generation = first; generation < CLR_GENERATION_FROZEN; generation++)
            add_generation(&lister, gc_heap, generation);
    }
    runtime->snapshot->is_sweeping = false;
    add_reservations(&lister);
    heap->collector =
        cp_arena_printf(runtime->arena, "%s, %s", collector->is_server ? "server" : "workstation",
                        collector->has_regions ? "regions" : "segments");
    return lister.out_of_memory ? cp_fail_no_memory(error) : CLRPEEK_OK;
}
