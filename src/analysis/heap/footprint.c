/* What a process's memory is used for, mapping by mapping. */
#include "analysis/heap/questions.h"
#include "target/cgroup.h"
#include "target/ranges.h"
#include "target/usage.h"

enum {
    /* Below this, the runtime's own needs explain the native part. */
    NOTEWORTHY_NATIVE_BYTES = 128 << 20,
};

static uint64_t overlap(struct cp_range a, struct cp_range b)
{
    uint64_t start = cp_max(a.start, b.start), end = cp_min(a.end, b.end);
    return start < end ? end - start : 0;
}

/* The kernel merges neighbouring mappings, so one may be the collector's only in part. */
static uint64_t collector_share(const struct cp_heap *heap, struct cp_range mapping, uint64_t used)
{
    uint64_t owned = overlap(mapping, heap->bookkeeping);
    for (size_t i = cp_ranges_search(heap->reserved.items, heap->reserved.count,
                                     sizeof(struct cp_range), mapping.start);
         i < heap->reserved.count && heap->reserved.items[i].start < mapping.end; i++)
        owned += overlap(mapping, heap->reserved.items[i]);
    if (owned >= cp_range_size(mapping))
        return used;
    return (uint64_t)((double)used * (double)owned / (double)cp_range_size(mapping));
}

/* Keys are the addresses of regions and of paths, both of which a source keeps unique. */
static bool mark(struct cp_map *marks, const void *item)
{
    return !item || cp_map_put(marks, (uintptr_t)item, marks);
}

static bool is_marked(const struct cp_map *marks, const void *item)
{
    return item && cp_map_get(marks, (uintptr_t)item);
}

static bool is_named_as_code(const char *path)
{
    const char *extension = strrchr(path, '.');
    return strstr(path, ".so.") ||
           (extension && (strcmp(extension, ".dll") == 0 || strcmp(extension, ".exe") == 0 ||
                          strcmp(extension, ".so") == 0));
}

/* A sparse core has the unused part of a stack as segments of their own, down to the guard page. */
static bool mark_stack(const struct cp_source *source, uint64_t sp, struct cp_map *marks)
{
    const struct cp_region *region = cp_source_find_region(source, sp);
    while (region && !is_marked(marks, region)) {
        if (!mark(marks, region))
            return false;
        const struct cp_region *below = cp_source_find_region(source, region->range.start - 1);
        bool goes_on = !source->live && below && !below->path && below->flags == region->flags;
        region = goes_on ? below : NULL;
    }
    return true;
}

/* Marks the regions that are stacks, and the paths of files that hold code. */
static bool mark_stacks_and_code(const struct cp_runtime *runtime, struct cp_map *marks)
{
    const struct cp_source *source = runtime->source;
    CP_FOR_EACH(thread, &runtime->snapshot->threads) {
        if (!mark_stack(source, thread->registers.value[source->cpu->sp], marks))
            return false;
    }
    CP_FOR_EACH(region, &source->regions) {
        if (region->path && (region->flags & CP_REGION_EXECUTE || is_named_as_code(region->path)) &&
            !mark(marks, region->path))
            return false;
    }
    return true;
}

static uint64_t *account_for(struct clrpeek_footprint *footprint, const struct cp_map *marks,
                             const struct cp_region *region)
{
    if (!region)
        return &footprint->native;
    if (is_marked(marks, region))
        return &footprint->stacks;
    if (region->flags & CP_REGION_EXECUTE || is_marked(marks, region->path))
        return &footprint->code;
    return region->path && region->path[0] == '/' ? &footprint->files : &footprint->native;
}

static cp_status list_mappings(struct cp_usage_reading *reading, struct clrpeek_error *error)
{
    const struct cp_source *source = reading->source;
    if (source->live)
        return cp_usage_finish(reading, error);
    CP_FOR_EACH(region, &source->regions) {
        struct cp_mapping_usage whole = {region->range, .resident = cp_range_size(region->range)};
        if (region->flags & CP_REGION_READ && !cp_vector_push(&reading->mappings, whole))
            return cp_fail_no_memory(error);
    }
    return CLRPEEK_OK;
}

cp_status cp_footprint_measure(const struct cp_heap *heap, struct cp_usage_reading *reading,
                               const struct clrpeek_footprint **footprint,
                               struct clrpeek_error *error)
{
    struct cp_source *source = heap->runtime->source;
    struct clrpeek_footprint *sums =
        cp_arena_new(heap->runtime->arena, struct clrpeek_footprint, 1);
    CP_CLEANUP(cp_map_deinit) struct cp_map marks = {0};
    if (!sums || !mark_stacks_and_code(heap->runtime, &marks))
        return cp_fail_no_memory(error);

    cp_status status = list_mappings(reading, error);
    CP_FOR_EACH(mapping, &reading->mappings) {
        uint64_t used = mapping->resident + mapping->swapped;
        uint64_t managed = collector_share(heap, mapping->range, used);
        sums->total += used;
        sums->swapped += mapping->swapped;
        sums->gc_heap += managed;
        /* A stack grows downwards, so it is its end that stays put. */
        *account_for(sums, &marks, cp_source_find_region(source, mapping->range.end - 1)) +=
            used - managed;
    }

    if (source->live) {
        struct cp_cgroup_memory cgroup = cp_cgroup_memory_of(source->pid);
        sums->is_resident = true;
        sums->is_mostly_native =
            sums->native >= NOTEWORTHY_NATIVE_BYTES && sums->native > sums->total / 2;
        sums->cgroup_limit = cgroup.limit;
        sums->cgroup_usage = cgroup.usage;
    }
    if (!status)
        *footprint = sums;
    return status;
}
