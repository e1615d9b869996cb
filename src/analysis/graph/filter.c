#include "analysis/graph/filter.h"

#include "runtime/objects.h"

struct cp_verdict {
    bool is_known, is_wanted;
    const struct cp_field *field; /* NULL unless it is to be tested */
};

bool cp_filter_has_type(const struct cp_object_filter *filter, const char *name)
{
    for (size_t i = 0; i < filter->type_count; i++) {
        if (strcmp(filter->types[i], name) == 0)
            return true;
    }
    return false;
}

/* The bytes that a scan sees of a running program are not held against those of its stop. */
static const struct cp_field *field_to_test(const struct cp_object_filter *filter,
                                            struct cp_heap *heap, uint32_t type)
{
    struct cp_runtime *runtime = heap->runtime;
    const struct cp_shape *shape;
    if (!filter->field || heap->later.is_surveyed ||
        runtime->backend->values->shape(runtime, heap->types.items[type]->id, &shape, NULL) ||
        shape->kind != CP_SHAPE_CLASS)
        return NULL;
    const struct cp_field *field = cp_shape_field_written(shape, filter->field);
    return field && cp_slot_is_plain_integer(&field->slot) ? field : NULL;
}

/* Names and shapes come from the runtime, which the heap's lock gives to one worker at a time. */
static bool judge(struct cp_sieve *sieve, const struct cp_object_filter *filter,
                  struct cp_heap *heap, uint32_t type)
{
    while (sieve->verdicts.count <= type) {
        if (!cp_vector_push(&sieve->verdicts, (struct cp_verdict){0}))
            return false;
    }
    struct cp_verdict *verdict = &sieve->verdicts.items[type];
    pthread_mutex_lock(&heap->lock);
    verdict->is_known = true;
    verdict->is_wanted = cp_filter_has_type(filter, cp_heap_type_name(heap, type));
    verdict->field = verdict->is_wanted ? field_to_test(filter, heap, type) : NULL;
    pthread_mutex_unlock(&heap->lock);
    return true;
}

static bool may_be_in_range(const struct cp_object_filter *filter,
                            const struct cp_heap_batch *batch, uint64_t object,
                            const struct cp_field *field)
{
    uint64_t offset = object + field->offset - batch->window_address, bits;
    if (!cp_fits(offset, sizeof(bits), batch->window.size))
        return true;
    memcpy(&bits, batch->window.data + offset, sizeof(bits));
    int64_t number = (int64_t)cp_slot_extend(&field->slot, bits);
    bool is_too_large = field->slot.kind == CP_SLOT_UNSIGNED && number < 0;
    return is_too_large || (number >= filter->least && number <= filter->most);
}

bool cp_sieve_apply(struct cp_sieve *sieve, const struct cp_object_filter *filter,
                    struct cp_heap *heap, struct cp_heap_batch *batch)
{
    if (!cp_vector_reserve(&sieve->kept, batch->object_count))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < batch->object_count; i++) {
        const struct cp_heap_object *object = &batch->objects[i];
        uint32_t type = object->type;
        bool is_known = type < sieve->verdicts.count && sieve->verdicts.items[type].is_known;
        if (!is_known && !judge(sieve, filter, heap, type))
            return false;
        const struct cp_verdict *verdict = &sieve->verdicts.items[type];
        if (verdict->is_wanted &&
            (!verdict->field || may_be_in_range(filter, batch, object->address, verdict->field)))
            sieve->kept.items[count++] = *object;
    }
    batch->objects = sieve->kept.items;
    batch->object_count = count;
    return true;
}

void cp_sieve_deinit(struct cp_sieve *sieve)
{
    cp_vector_deinit(&sieve->verdicts);
    cp_vector_deinit(&sieve->kept);
}
