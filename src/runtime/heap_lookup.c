/* From an address to its object. Objects can only be found by walking from an earlier one, so each
 * walk leaves landmarks for the next. */
#include <inttypes.h>

#include "base/holes.h"
#include "runtime/heap_later.h"
#include "runtime/heap_worker.h"
#include "target/ranges.h"

enum {
    LANDMARK_SPACING = 4096
};

/* Each starts at an object, and ends at the next landmark; the last one never ends. */
typedef CP_VECTOR(struct cp_range) landmarks;

struct cp_heap_finder {
    struct cp_worker *worker;
    landmarks *landmarks; /* for each range */
    size_t range_count;

    uint64_t wanted;
    struct cp_heap_object found; /* the last object that starts no later */
};

static void release(void *data)
{
    struct cp_heap_finder *finder = data;
    cp_worker_destroy(finder->worker);
    for (size_t i = 0; i < finder->range_count; i++)
        cp_vector_deinit(&finder->landmarks[i]);
}

static struct cp_heap_finder *finder_of(struct cp_heap *heap)
{
    if (heap->finder && heap->finder->range_count == heap->ranges.count)
        return heap->finder;
    /* If there is one, the ranges have since been divided. */
    CP_CACHE_SCOPE(scope, heap->runtime);
    struct cp_arena *arena = heap->runtime->arena;
    struct cp_heap_finder *finder = cp_arena_new(arena, struct cp_heap_finder, 1);
    if (!finder || !(finder->landmarks = cp_arena_new(arena, landmarks, heap->ranges.count)) ||
        !cp_arena_defer(arena, release, finder) || !(finder->worker = cp_worker_create(heap, 0)))
        return NULL;
    finder->range_count = heap->ranges.count;
    return heap->finder = finder;
}

/* Ends the walk by cancelling it. */
static cp_status visit(void *context, const struct cp_heap_batch *batch,
                       struct clrpeek_error *error CP_UNUSED)
{
    struct cp_heap_finder *finder = context;
    landmarks *marks = &finder->landmarks[batch->range];
    for (size_t i = 0; i < batch->object_count; i++) {
        const struct cp_heap_object *object = &batch->objects[i];
        if (object->address > finder->wanted)
            return CLRPEEK_CANCELLED;
        finder->found = *object;
        if (object->address >= marks->items[marks->count - 1].start + LANDMARK_SPACING) {
            if (!cp_vector_push(marks, (struct cp_range){object->address, UINT64_MAX}))
                return CLRPEEK_NO_MEMORY;
            marks->items[marks->count - 2].end = object->address;
        }
    }
    return CLRPEEK_OK;
}

static cp_status fail_between_objects(const struct cp_worker *worker, uint64_t address,
                                      struct clrpeek_error *error)
{
    const char *place = "free space";
    CP_FOR_EACH(damage, &worker->damage) {
        if (!cp_range_contains(damage->range, address))
            continue;
        bool is_missing = damage->kind == CP_DAMAGE_UNREADABLE;
        place =
            is_missing ? "a part of the heap that cannot be read" : "a damaged part of the heap";
        if (is_missing)
            cp_hole_met(address);
    }
    return cp_fail(error, CLRPEEK_NOT_FOUND, "0x%" PRIx64 " is in %s", address, place);
}

cp_status cp_heap_find_object(struct cp_heap *heap, uint64_t address, struct cp_heap_object *object,
                              struct clrpeek_error *error)
{
    cp_status status = cp_heap_require_readable(heap, error);
    if (status)
        return status;
    const struct cp_heap_range *range = cp_heap_range_at(heap, address);
    if (!range)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "0x%" PRIx64 " is not in the managed heap",
                       address);
    struct cp_heap_finder *finder = finder_of(heap);
    landmarks *marks = finder ? &finder->landmarks[range - heap->ranges.items] : NULL;
    if (!marks || (!marks->count &&
                   !cp_vector_push(marks, (struct cp_range){range->range.start, UINT64_MAX})))
        return cp_fail_no_memory(error);

    struct cp_worker *worker = finder->worker;
    const struct cp_scan scan = {.mode = CP_SCAN_OBJECTS, .visit = visit, .context = finder};
    finder->wanted = address;
    finder->found = (struct cp_heap_object){0};
    cp_worker_begin(worker, &scan);
    worker->read_limit = range->range.end;
    size_t nearest = cp_ranges_search(marks->items, marks->count, sizeof(*marks->items), address);
    /* Which types are passed on the way depends on the landmarks, so their notes are dropped. */
    CP_NOTES_SCOPE(scope, heap->runtime);
    status = cp_worker_scan(worker, range, marks->items[nearest].start);
    cp_notes_deinit(&scope.notes);
    if (status == CLRPEEK_CHANGED && heap->guard.count)
        return cp_heap_fail_overtaken(heap, error);
    if (status && status != CLRPEEK_CANCELLED)
        return cp_fail(error, status, "%s", worker->error.message);
    if (address - finder->found.address >= finder->found.size)
        return fail_between_objects(worker, address, error);
    *object = finder->found;
    return CLRPEEK_OK;
}
