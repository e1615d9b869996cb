#include "analysis/instances.h"

#include "runtime/values.h"

struct search {
    const uint8_t *marks;
    size_t type_count;
    uint64_t limit;
    cp_addresses *by_range;
};

cp_status cp_instances_prepare(struct cp_heap *heap, uint8_t **marks, size_t *type_count,
                               struct clrpeek_error *error)
{
    const struct cp_scan scan = {CP_SCAN_CENSUS, .activity = "reading the heap"};
    cp_status status = heap->has_census ? CLRPEEK_OK : cp_heap_scan(heap, &scan, error);
    if (status)
        return status;
    *type_count = heap->types.count;
    *marks = cp_arena_new(heap->runtime->arena, uint8_t, *type_count);
    return *marks ? CLRPEEK_OK : cp_fail_no_memory(error);
}

uint64_t cp_instances_count(const struct cp_heap *heap, uint32_t type)
{
    uint64_t count = 0;
    for (size_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
        if (type < heap->census[generation].count)
            count += heap->census[generation].items[type].count;
    }
    return count;
}

static cp_status collect(void *context, const struct cp_heap_batch *batch,
                         struct clrpeek_error *error CP_UNUSED)
{
    const struct search *search = context;
    cp_addresses *found = &search->by_range[batch->range];
    for (size_t i = 0; i < batch->object_count && found->count < search->limit; i++) {
        const struct cp_heap_object *object = &batch->objects[i];
        if (object->type < search->type_count && search->marks[object->type] &&
            !cp_vector_push(found, object->address))
            return CLRPEEK_NO_MEMORY;
    }
    return CLRPEEK_OK;
}

cp_status cp_instances_list(struct cp_heap *heap, const uint8_t *marks, size_t type_count,
                            uint64_t limit, cp_addresses *found, struct clrpeek_error *error)
{
    cp_addresses *by_range = cp_arena_new(heap->runtime->arena, cp_addresses, heap->ranges.count);
    if (!by_range)
        return cp_fail_no_memory(error);
    struct search search = {marks, type_count, limit, by_range};
    struct cp_scan scan = {CP_SCAN_OBJECTS, "finding the objects", collect, .context = &search};
    cp_status status = cp_heap_scan(heap, &scan, error);
    for (size_t range = 0; range < heap->ranges.count; range++) {
        for (size_t i = 0; i < by_range[range].count && found->count < limit; i++) {
            if (!status && !cp_vector_push(found, by_range[range].items[i]))
                status = cp_fail_no_memory(error);
        }
        cp_vector_deinit(&by_range[range]);
    }
    return status;
}

cp_status cp_instances_by_shape(struct cp_heap *heap,
                                bool (*is_wanted)(struct cp_runtime *runtime,
                                                  const struct cp_shape *shape),
                                cp_addresses *found, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = heap->runtime;
    uint8_t *marks;
    size_t type_count;
    cp_status status = cp_instances_prepare(heap, &marks, &type_count, error);
    for (uint32_t i = 0; !status && i < type_count; i++) {
        const struct cp_heap_type *type = heap->types.items[i];
        if (type->flags || !cp_instances_count(heap, i))
            continue;
        const struct cp_shape *shape;
        struct clrpeek_error reason;
        if (runtime->backend->values->shape(runtime, type->id, &shape, &reason) == CLRPEEK_OK)
            marks[i] = is_wanted(runtime, shape);
        else
            cp_note_gap(runtime->notes, "some objects were passed over: %s", reason.message);
        status = cp_snapshot_poll(runtime->snapshot, "reading types", i, type_count, error);
    }
    return status ? status : cp_instances_list(heap, marks, type_count, UINT64_MAX, found, error);
}
