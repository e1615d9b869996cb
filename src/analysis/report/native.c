/* Memory outside the collector's heap, by its owner: malloc, the runtime's loader and compiler, or
 * nobody that we know. */
#include "analysis/report/malloc.h"
#include "analysis/report/vitals.h"
#include "base/compare.h"
#include "runtime/vitals.h"

enum {
    SIZES_LISTED = 16
};

struct measure {
    const struct cp_heap *heap;
    const cp_mapping_usages *mappings;
    struct clrpeek_native *native;
    struct cp_malloc malloc;
    cp_range_set known; /* what has an owner that is no chunk with a mapping of its own */
    uint64_t owned;     /* of the footprint's native bytes */
};

static void measure_deinit(struct measure *measure)
{
    cp_malloc_deinit(&measure->malloc);
    cp_vector_deinit(&measure->known);
}

static uint64_t in_use(const struct cp_mapping_usage *mapping)
{
    return mapping->resident + mapping->swapped;
}

/* The kernel counts by mapping, so a part of one gets its share. */
static uint64_t resident_in(const cp_mapping_usages *mappings, struct cp_range range)
{
    double sum = 0;
    for (size_t i = cp_ranges_search(mappings->items, mappings->count, sizeof(*mappings->items),
                                     range.start);
         i < mappings->count && mappings->items[i].range.start < range.end; i++) {
        const struct cp_mapping_usage *mapping = &mappings->items[i];
        uint64_t shared =
            cp_min(range.end, mapping->range.end) - cp_max(range.start, mapping->range.start);
        sum += (double)in_use(mapping) * (double)shared / (double)cp_range_size(mapping->range);
    }
    return (uint64_t)sum;
}

/* Free space that malloc has given back to the kernel costs nothing. */
static bool list_arenas(struct measure *measure, struct cp_arena *memory)
{
    struct clrpeek_native *native = measure->native;
    size_t count = measure->malloc.arenas.count;
    struct clrpeek_arena *arenas = cp_arena_new(memory, struct clrpeek_arena, count);
    const struct clrpeek_arena **list = cp_arena_alloc(memory, count, sizeof(*list));
    if (!arenas || !list)
        return false;
    CP_FOR_EACH(heap, &measure->malloc.heaps) {
        uint64_t resident = resident_in(measure->mappings, heap->range);
        uint64_t kept = cp_min(heap->free, resident - cp_min(resident, heap->used));
        arenas[heap->arena].used_bytes += heap->used;
        arenas[heap->arena].free_bytes += kept;
        native->malloc_used += heap->used;
        native->malloc_free += kept;
        measure->owned += resident;
        if (!cp_range_set_add(&measure->known, heap->range))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        arenas[i].address = measure->malloc.arenas.items[i];
        list[i] = &arenas[i];
    }
    native->arenas = list;
    native->arena_count = count;
    return true;
}

/* Reading a page that was never touched would have the kernel map one. */
static void count_mapped_chunks(struct measure *measure, const struct cp_mapping_usage *mapping)
{
    CP_AUTO_RANGE_SET cp_range_set parts = {0};
    if (!in_use(mapping) || (mapping->flags & (CP_MAPPING_USERFAULT | CP_MAPPING_DEVICE)) ||
        !cp_range_set_add(&parts, mapping->range) ||
        !cp_range_set_subtract(&parts, &measure->known))
        return;
    CP_FOR_EACH(part, &parts) {
        uint64_t size = cp_malloc_count_mapped(&measure->malloc, *part);
        measure->native->malloc_used += size;
        measure->native->malloc_mapped += size;
        measure->owned +=
            resident_in(measure->mappings, (struct cp_range){part->start, part->start + size});
    }
}

static void account_for(struct measure *measure, const struct cp_mapping_usage *mapping)
{
    struct cp_runtime *runtime = measure->heap->runtime;
    const struct cp_region *region = cp_source_find_region(runtime->source, mapping->range.start);
    const struct cp_vital_ops *ops = runtime->backend->vitals;
    if (!region)
        return;
    bool is_loaders = ops->is_loader_memory && ops->is_loader_memory(runtime, region);
    if ((is_loaders || !region->path) && (region->flags & CP_REGION_EXECUTE)) {
        measure->native->compiled_bytes += in_use(mapping);
    } else if (is_loaders) {
        measure->native->loader_bytes += in_use(mapping);
        measure->owned += region->path ? 0 : in_use(mapping);
    } else if (!region->path && (region->flags & CP_REGION_WRITE) && measure->native->has_malloc) {
        count_mapped_chunks(measure, mapping);
    }
}

static int compare_sizes(const void *a, const void *b)
{
    const struct clrpeek_block_size *left = a, *right = b;
    return cp_compare_numbers(right->bytes, left->bytes)
               ?: cp_compare_numbers(right->count, left->count);
}

static bool list_sizes(struct measure *measure, struct cp_arena *memory)
{
    qsort(measure->malloc.sizes, CP_SIZE_CLASSES, sizeof(*measure->malloc.sizes), compare_sizes);
    struct clrpeek_block_size *sizes =
        cp_arena_copy(memory, measure->malloc.sizes, SIZES_LISTED * sizeof(*sizes));
    const struct clrpeek_block_size **list = cp_arena_alloc(memory, SIZES_LISTED, sizeof(*list));
    measure->native->sizes = list;
    for (size_t i = 0; sizes && list && i < SIZES_LISTED && sizes[i].count; i++) {
        sizes[i].size = sizes[i].bytes / sizes[i].count;
        list[measure->native->size_count++] = &sizes[i];
    }
    return sizes && list;
}

static cp_status measure_all(const struct cp_heap *heap, const struct clrpeek_footprint *footprint,
                             const cp_mapping_usages *mappings, struct clrpeek_native *native,
                             uint64_t *hole, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = heap->runtime;
    CP_CLEANUP(measure_deinit)
    struct measure measure = {heap, mappings, native, .malloc.snapshot = runtime->snapshot};
    CP_DEFER_HOLES(hole);
    cp_status status = cp_malloc_walk_arenas(&measure.malloc, error);
    if (status)
        return status;
    native->has_malloc = measure.malloc.arenas.count != 0;
    if (!list_arenas(&measure, runtime->arena) ||
        !cp_range_set_add_all(&measure.known, &heap->reserved) ||
        !cp_range_set_add(&measure.known, heap->bookkeeping) ||
        !cp_range_set_normalise(&measure.known))
        return cp_fail_no_memory(error);
    CP_FOR_EACH(mapping, mappings)
        account_for(&measure, mapping);
    native->is_partial = measure.malloc.is_partial;
    /* In a running process, a walk may well meet a chunk that is being split. */
    if (native->is_partial && !runtime->source->live)
        cp_note_gap(runtime->notes, CP_VALUES_MISSING, "some of malloc's blocks cannot be read");
    native->other_bytes = footprint->native - cp_min(footprint->native, measure.owned);
    return list_sizes(&measure, runtime->arena) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

cp_status cp_native_memory_measure(const struct cp_heap *heap,
                                   const struct clrpeek_footprint *footprint,
                                   const cp_mapping_usages *mappings, struct clrpeek_native *native,
                                   struct clrpeek_error *error)
{
    uint64_t hole = 0;
    cp_status status = measure_all(heap, footprint, mappings, native, &hole, error);
    cp_hole_met_in_own_core(heap->runtime, hole);
    return status;
}
