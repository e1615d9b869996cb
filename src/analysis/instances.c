#include "analysis/instances.h"

#include "analysis/scarce.h"
#include "base/allocation.h"
#include "runtime/heap_later.h"
#include "runtime/values.h"

struct search {
    const uint8_t *marks;
    size_t type_count;
    uint64_t limit;
    bool keeps_types;
    struct cp_instances *by_range;
};

cp_status cp_instances_prepare(struct cp_heap *heap, uint8_t **marks, size_t *type_count,
                               struct clrpeek_error *error)
{
    cp_status status = cp_heap_take_census(heap, "reading the heap", error);
    if (status)
        return status;
    *type_count = heap->types.count;
    *marks = cp_arena_new(heap->runtime->arena, uint8_t, *type_count);
    return *marks ? CLRPEEK_OK : cp_fail_no_memory(error);
}

void cp_instances_suspect(struct cp_heap *heap, const struct cp_instances *instances)
{
    enum {
        SUSPECTED_MAX = 2 << 20
    };
    CP_AUTO_RANGE_SET cp_range_set pages = {0};
    for (size_t i = 0; heap->later.is_surveyed && i < instances->addresses.count; i++) {
        uint64_t start = instances->addresses.items[i];
        uint64_t end = start + instances->shapes[instances->types.items[i]]->base_size;
        if (!cp_range_set_add(&pages, (struct cp_range){cp_align_down(start, CP_WATCHED_PAGE),
                                                        cp_align_up(end, CP_WATCHED_PAGE)}))
            cp_allocation_failed();
    }
    if (pages.count && cp_range_set_bytes(&pages) <= SUSPECTED_MAX)
        cp_page_watch_suspect(&heap->later.instant->pages, &pages);
}

void cp_instances_deinit(struct cp_instances *instances)
{
    cp_vector_deinit(&instances->addresses);
    cp_vector_deinit(&instances->types);
}

static cp_status collect(void *context, const struct cp_heap_batch *batch,
                         struct clrpeek_error *error CP_UNUSED)
{
    const struct search *search = context;
    struct cp_instances *found = &search->by_range[batch->range];
    for (size_t i = 0; i < batch->object_count && found->addresses.count < search->limit; i++) {
        const struct cp_heap_object *object = &batch->objects[i];
        if (object->type >= search->type_count || !search->marks[object->type])
            continue;
        if (!cp_vector_push(&found->addresses, object->address) ||
            (search->keeps_types && !cp_vector_push(&found->types, object->type)))
            return CLRPEEK_NO_MEMORY;
    }
    return CLRPEEK_OK;
}

static bool append(struct cp_instances *all, const struct cp_instances *part, uint64_t limit)
{
    for (size_t i = 0; i < part->addresses.count && all->addresses.count < limit; i++) {
        if (!cp_vector_push(&all->addresses, part->addresses.items[i]) ||
            (part->types.count && !cp_vector_push(&all->types, part->types.items[i])))
            return false;
    }
    return true;
}

static cp_status list(struct cp_heap *heap, struct search search, struct cp_instances *found,
                      struct clrpeek_error *error)
{
    cp_status status = cp_heap_divide(heap, error);
    if (status)
        return status;
    search.by_range = cp_arena_new(heap->runtime->arena, struct cp_instances, heap->ranges.count);
    if (!search.by_range)
        return cp_fail_no_memory(error);
    struct cp_scan scan = {CP_SCAN_OBJECTS, "finding the objects", collect, .context = &search};
    status = cp_heap_scan(heap, &scan, error);
    for (size_t range = 0; range < heap->ranges.count; range++) {
        if (!status && !append(found, &search.by_range[range], search.limit))
            status = cp_fail_no_memory(error);
        cp_instances_deinit(&search.by_range[range]);
    }
    return status;
}

cp_status cp_instances_list(struct cp_heap *heap, const uint8_t *marks, size_t type_count,
                            uint64_t limit, cp_addresses *found, struct clrpeek_error *error)
{
    struct cp_instances all = {.addresses = *found};
    cp_status status = list(heap, (struct search){marks, type_count, .limit = limit}, &all, error);
    *found = all.addresses;
    return status;
}

cp_status cp_instances_shapes(struct cp_heap *heap, const struct cp_shape ***shapes, size_t *count,
                              struct clrpeek_error *error)
{
    struct cp_runtime *runtime = heap->runtime;
    cp_status status = cp_heap_take_census(heap, "reading the heap", error);
    if (status)
        return status;
    *count = heap->types.count;
    if (!(*shapes = cp_arena_new(runtime->arena, const struct cp_shape *, *count)))
        return cp_fail_no_memory(error);
    for (uint32_t i = 0; !status && i < *count; i++) {
        const struct cp_heap_type *type = heap->types.items[i];
        if (type->flags || !cp_heap_count_of(heap, i))
            continue;
        struct clrpeek_error reason;
        if (runtime->backend->values->shape(runtime, type->id, &(*shapes)[i], &reason)) {
            (*shapes)[i] = NULL;
            cp_note_gap(runtime->notes, CP_HEAP_DAMAGED, "some objects were passed over: %s",
                        reason.message);
        }
        status = cp_snapshot_poll(runtime->snapshot, "reading types", i, *count, error);
    }
    return status;
}

static bool add_scarce(struct cp_scarce *scarce, const struct cp_instances *from)
{
    for (size_t i = 0; i < from->addresses.count; i++) {
        struct cp_scarce_object object = {from->addresses.items[i], from->types.items[i]};
        if (scarce->marks[object.type] && !cp_vector_push(&scarce->objects, object))
            return false;
    }
    return true;
}

static bool take_from_scarce(const struct cp_scarce *scarce, const uint8_t *wanted,
                             struct cp_instances *found)
{
    CP_FOR_EACH(object, &scarce->objects) {
        if (wanted[object->type] && !(cp_vector_push(&found->addresses, object->address) &&
                                      cp_vector_push(&found->types, object->type)))
            return false;
    }
    return true;
}

static void keep_marked(struct cp_instances *all, const uint8_t *marks)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->addresses.count; i++) {
        all->addresses.items[kept] = all->addresses.items[i];
        all->types.items[kept] = all->types.items[i];
        kept += marks[all->types.items[i]];
    }
    all->addresses.count = all->types.count = kept;
}

/* The heap's first search lists the scarce types in the same scan. */
static cp_status list_with_scarce(struct cp_heap *heap, const uint8_t *wanted,
                                  struct cp_instances *found, struct clrpeek_error *error)
{
    size_t type_count = found->shape_count;
    struct cp_scarce *scarce = cp_scarce_choose(heap);
    uint8_t *both = cp_arena_new(heap->runtime->arena, uint8_t, type_count);
    if (!scarce || !both)
        return cp_fail_no_memory(error);
    heap->scarce = scarce;
    for (size_t i = 0; i < type_count; i++)
        both[i] = wanted[i] | scarce->marks[i];
    struct search search = {both, type_count, UINT64_MAX, .keeps_types = true};
    cp_status status = list(heap, search, found, error);
    if (status)
        return status;
    if (!add_scarce(scarce, found))
        return cp_fail_no_memory(error);
    /* Each search has to be told of damage, and so has to meet it. */
    scarce->type_count = heap->damage.count ? 0 : type_count;
    keep_marked(found, wanted);
    return CLRPEEK_OK;
}

static cp_status list_wanted(struct cp_heap *heap, const uint8_t *wanted,
                             struct cp_instances *found, struct clrpeek_error *error)
{
    size_t type_count = found->shape_count;
    if (!heap->scarce)
        return list_with_scarce(heap, wanted, found, error);
    if (!cp_scarce_covers(heap->scarce, wanted, type_count))
        return list(heap, (struct search){wanted, type_count, UINT64_MAX, .keeps_types = true},
                    found, error);
    cp_status status = cp_heap_require_readable(heap, error);
    return status || take_from_scarce(heap->scarce, wanted, found) ? status
                                                                   : cp_fail_no_memory(error);
}

cp_status cp_instances_with_shapes(struct cp_heap *heap, cp_shape_filter *is_wanted,
                                   struct cp_instances *found, struct clrpeek_error *error)
{
    cp_status status = cp_instances_shapes(heap, &found->shapes, &found->shape_count, error);
    if (status)
        return status;
    uint8_t *marks = cp_arena_new(heap->runtime->arena, uint8_t, found->shape_count);
    if (!marks)
        return cp_fail_no_memory(error);
    bool has_any = false;
    for (size_t i = 0; i < found->shape_count; i++)
        has_any |= marks[i] = found->shapes[i] && is_wanted(heap->runtime, found->shapes[i]);
    return has_any ? list_wanted(heap, marks, found, error) : cp_heap_require_readable(heap, error);
}

cp_status cp_instances_by_shape(struct cp_heap *heap, cp_shape_filter *is_wanted,
                                cp_addresses *found, struct clrpeek_error *error)
{
    struct cp_instances all = {0};
    cp_status status = cp_instances_with_shapes(heap, is_wanted, &all, error);
    *found = all.addresses;
    cp_vector_deinit(&all.types);
    return status;
}
