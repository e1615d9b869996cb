/* A snapshot's heap: its ranges and its table of types. */
#include "runtime/heap.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "target/ranges.h"

enum {
    /* A thread is not worth starting for less. */
    BYTES_PER_WORKER = 1 << 20,
};

static void release(void *data)
{
    struct cp_heap *heap = data;
    cp_vector_deinit(&heap->ranges);
    cp_vector_deinit(&heap->reserved);
    cp_vector_deinit(&heap->unused);
    cp_vector_deinit(&heap->types);
    cp_vector_deinit(&heap->damage);
    for (size_t i = 0; i < CP_GENERATION_MAX; i++)
        cp_vector_deinit(&heap->census[i]);
    cp_map_deinit(&heap->types_by_id);
    cp_map_deinit(&heap->types_by_name);
    cp_notes_deinit(&heap->census_notes);
    pthread_mutex_destroy(&heap->lock);
}

static void sort_ranges(struct cp_heap *heap)
{
    cp_vector_sort(&heap->ranges, cp_ranges_compare);
    size_t kept = 0;
    CP_FOR_EACH(range, &heap->ranges) {
        if (range->range.start >= range->range.end)
            continue;
        if (kept && range->range.start < heap->ranges.items[kept - 1].range.end)
            cp_note_gap(heap->runtime->notes, CP_HEAP_DAMAGED,
                        "the collector's records are damaged: ranges overlap at 0x%" PRIx64,
                        range->range.start);
        else
            heap->ranges.items[kept++] = *range;
    }
    heap->ranges.count = kept;
}

static unsigned count_workers(const struct cp_heap *heap)
{
    uint64_t bytes = 0;
    CP_FOR_EACH(range, &heap->ranges)
        bytes += cp_range_size(range->range);
    uint64_t usable = cp_usable_cpus();
    uint64_t worthwhile = cp_min(heap->ranges.count, bytes / BYTES_PER_WORKER);
    return (unsigned)cp_max(cp_min(cp_min(usable, CP_WORKER_MAX), worthwhile), 1);
}

static cp_status list_ranges(struct cp_heap *heap, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = heap->runtime;
    heap->ranges.count = heap->reserved.count = heap->unused.count = 0;
    heap->state = runtime->backend->heap->state(runtime);
    cp_status status = runtime->backend->heap->open(runtime, heap, error);
    if (status)
        return status;
    sort_ranges(heap);
    return cp_range_set_normalise(&heap->reserved) && cp_range_set_normalise(&heap->unused)
               ? CLRPEEK_OK
               : cp_fail_no_memory(error);
}

static cp_status open_heap(struct cp_runtime *runtime, const struct cp_heap *precedent,
                           struct clrpeek_error *error)
{
    CP_CACHE_SCOPE(scope, runtime);
    struct cp_heap *heap = cp_arena_new(runtime->arena, struct cp_heap, 1);
    if (!heap)
        return cp_fail_no_memory(error);
    *heap = (struct cp_heap){.runtime = runtime, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!cp_arena_defer(runtime->arena, release, heap))
        return cp_fail_no_memory(error);

    heap->precedent = precedent;
    cp_status status = list_ranges(heap, error);
    heap->precedent = NULL;
    if (status)
        return cp_cache_abandon(&scope, status);
    heap->lacks_ranges = scope.notes.gaps || scope.notes.hole || cp_ran_out_of_memory();
    if (heap->state == CP_HEAP_COLLECTING)
        cp_note_gap(runtime->notes, CP_HEAP_BUSY,
                    "a collection was in progress, so objects may be missing, or counted twice");
    if (heap->state == CP_HEAP_SUSPENDED)
        cp_note_warning(runtime->notes, CP_HEAP_BUSY,
                        "the runtime was stopping or holding its threads, as it "
                        "does for a collection; no object was being moved");
    heap->worker_count = count_workers(heap);
    heap->notes = cp_cache_keep_notes(&scope);
    runtime->heap = heap;
    return CLRPEEK_OK;
}

cp_status cp_heap_get(struct cp_runtime *runtime, struct cp_heap **heap,
                      struct clrpeek_error *error)
{
    return cp_heap_get_like(runtime, NULL, heap, error);
}

cp_status cp_heap_get_like(struct cp_runtime *runtime, const struct cp_heap *precedent,
                           struct cp_heap **heap, struct clrpeek_error *error)
{
    cp_status status = cp_runtime_check_limit(runtime, error);
    if (runtime->heap)
        cp_cache_replay(runtime, runtime->heap->notes);
    else if (!status && !(status = cp_snapshot_require_frozen(runtime->snapshot, error)))
        status = open_heap(runtime, precedent, error);
    *heap = runtime->heap;
    return status;
}

cp_status cp_heap_list_again(struct cp_runtime *runtime, struct clrpeek_error *error)
{
    return runtime->heap ? list_ranges(runtime->heap, error) : open_heap(runtime, NULL, error);
}

struct cp_memory *cp_heap_lasting_memory(const struct cp_heap *heap)
{
    return heap->later.instant ? &heap->later.instant->unchecked : &heap->runtime->source->memory;
}

bool cp_heap_extend_census(struct cp_heap *heap)
{
    for (size_t i = 0; i < CP_GENERATION_MAX; i++) {
        while (heap->census[i].count < heap->types.count) {
            if (!cp_vector_push(&heap->census[i], (struct cp_tally){0}))
                return false;
        }
    }
    return true;
}

bool cp_heap_add_ranges(cp_range_set *set, const struct cp_heap *heap, uint32_t generations)
{
    CP_FOR_EACH(range, &heap->ranges) {
        if (generations >> range->generation & 1 && !cp_range_set_add(set, range->range))
            return false;
    }
    return true;
}

const struct cp_heap_range *cp_heap_range_at(const struct cp_heap *heap, uint64_t address)
{
    const struct cp_heap_range *range = cp_ranges_from(&heap->ranges, address);
    return range && range->range.start <= address ? range : NULL;
}

static const struct cp_heap_type *add_type(struct cp_heap *heap, uint64_t id)
{
    struct cp_runtime *runtime = heap->runtime;
    CP_CACHE_SCOPE(scope, runtime);
    struct cp_heap_type found = {.id = id};
    cp_status status = runtime->backend->heap->read_type(runtime, &found, NULL);
    if (status) {
        cp_cache_abandon(&scope, status);
        return NULL;
    }
    found.index = (uint32_t)heap->types.count;
    found.lowest_id = found.shared_id ? 0 : id;
    if (!cp_vector_reserve(&heap->types, heap->types.count + 1))
        return NULL;
    struct cp_heap_type *type = cp_cache_put(&scope, &heap->types_by_id, id, &found, sizeof(found));
    if (type)
        heap->types.items[heap->types.count++] = type;
    return type;
}

const struct cp_heap_type *cp_heap_type_of(struct cp_heap *heap, uint64_t id)
{
    if (!id)
        return NULL;
    pthread_mutex_lock(&heap->lock);
    const struct cp_heap_type *type = cp_cache_get(heap->runtime, &heap->types_by_id, id);
    if (!type)
        type = add_type(heap, id);
    pthread_mutex_unlock(&heap->lock);
    return type;
}

const struct cp_heap_type *cp_heap_variant_of(struct cp_heap *heap, const struct cp_heap_type *type,
                                              uint64_t word)
{
    pthread_mutex_lock(&heap->lock);
    uint64_t id = heap->runtime->backend->heap->variant_of(heap->runtime, type->id, word);
    pthread_mutex_unlock(&heap->lock);
    struct cp_heap_type *variant = (struct cp_heap_type *)cp_heap_type_of(heap, id);
    pthread_mutex_lock(&heap->lock);
    if (variant && variant->shared_id)
        variant->variant_word = word;
    pthread_mutex_unlock(&heap->lock);
    return variant;
}

const char *cp_heap_type_name(struct cp_heap *heap, uint32_t index)
{
    struct cp_runtime *runtime = heap->runtime;
    struct cp_heap_type *type = heap->types.items[index];
    if (type->flags & CP_HEAP_TYPE_FREE)
        return "free space";
    if (!cp_cache_is_done(runtime, &type->naming)) {
        CP_CACHE_ONCE(runtime, &type->naming);
        type->name = runtime->backend->heap->type_name(runtime, type->id);
        if (!type->name)
            type->name = cp_arena_printf(runtime->arena, "<type 0x%" PRIx64 ">", type->id);
    }
    return type->name ? type->name : "<type>";
}

uint32_t cp_heap_namesake(struct cp_heap *heap, uint32_t index)
{
    const char *name = cp_heap_type_name(heap, index);
    uint64_t key = cp_hash_bytes(name, strlen(name));
    struct cp_heap_type *first = cp_map_get(&heap->types_by_name, key);
    if (!first && !cp_map_put(&heap->types_by_name, key, heap->types.items[index]))
        cp_allocation_failed();
    if (!first || !first->name || strcmp(first->name, name) != 0)
        return index;
    first->lowest_id = cp_min(first->lowest_id, heap->types.items[index]->id);
    return first->index;
}

uint64_t cp_heap_count_of(const struct cp_heap *heap, uint32_t type)
{
    uint64_t count = 0;
    for (size_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
        if (type < heap->census[generation].count)
            count += heap->census[generation].items[type].count;
    }
    return count;
}
