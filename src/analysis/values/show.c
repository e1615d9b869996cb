#include "analysis/values/show.h"

#include <inttypes.h>

#include "analysis/type_match.h"
#include "analysis/values/reader.h"

typedef CP_VECTOR(uint64_t) addresses;

static cp_status read_objects(struct cp_runtime *runtime, const uint64_t *chosen, size_t count,
                              const struct clrpeek_show_options *options,
                              struct clrpeek_objects *answer, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_value_reader_deinit)
    struct cp_value_reader reader = {.runtime = runtime, .limits = *options};
    struct cp_value_list objects = {0};
    for (size_t i = 0; i < count && !cp_value_reader_is_spent(&reader); i++)
        cp_value_list_add(&reader, &objects, cp_value_of_object(&reader, chosen[i]));
    cp_value_list_finish(&reader, &objects, &answer->objects, &answer->object_count);
    if (reader.status && error)
        *error = reader.error;
    return reader.status;
}

/* A small core holds a few objects, such as exceptions, without the heap around them. */
static cp_status find_object(struct cp_runtime *runtime, uint64_t address,
                             struct cp_heap_object *object, struct clrpeek_error *error)
{
    struct cp_heap *heap;
    struct clrpeek_error reason;
    cp_status status = cp_heap_get(runtime, &heap, &reason);
    bool may_be_in_heap = status || cp_heap_range_at(heap, address);
    if (!status)
        status = cp_heap_find_object(heap, address, object, &reason);
    if (!status)
        return CLRPEEK_OK;
    if (!may_be_in_heap || !cp_object_at(runtime, address).shape)
        return cp_fail(error, status, "%s", reason.message);
    cp_note_gap(runtime->notes, "%s; what is shown only looks like an object", reason.message);
    object->address = address;
    return CLRPEEK_OK;
}

cp_status cp_show_object(struct cp_runtime *runtime, uint64_t address,
                         const struct clrpeek_show_options *options,
                         const struct clrpeek_objects **objects, struct clrpeek_error *error)
{
    struct cp_heap_object object = {0};
    cp_status status = find_object(runtime, address, &object, error);
    if (status)
        return status;
    if (object.address != address)
        cp_note_warning(runtime->notes, "0x%" PRIx64 " is %" PRIu64 " bytes into the object shown",
                        address, address - object.address);

    struct clrpeek_objects *answer = cp_arena_new(runtime->arena, struct clrpeek_objects, 1);
    if (!answer)
        return cp_fail_no_memory(error);
    answer->total_count = 1;
    *objects = answer;
    return read_objects(runtime, &object.address, 1, options, answer, error);
}

/* ---- Instances ---- */

struct search {
    uint8_t *matches; /* by type index */
    size_t type_count;
    uint64_t limit;
    addresses *by_range;
};

/* Marks the types that fit `wanted` best, and counts their instances. */
static uint64_t match_types(struct cp_heap *heap, const char *wanted, struct search *search)
{
    uint64_t total = 0;
    enum cp_type_match best = CP_TYPE_MATCH_NONE;
    for (uint32_t type = 0; type < search->type_count; type++) {
        uint64_t count = 0;
        for (size_t generation = 0; generation < CP_GENERATION_MAX; generation++) {
            if (type < heap->census[generation].count)
                count += heap->census[generation].items[type].count;
        }
        enum cp_type_match match =
            count ? cp_type_match(cp_heap_type_name(heap, type), wanted) : CP_TYPE_MATCH_NONE;
        search->matches[type] = (uint8_t)match;
        if (match > best) {
            best = match;
            total = 0;
        }
        total += best && match == best ? count : 0;
    }
    for (size_t type = 0; type < search->type_count; type++)
        search->matches[type] = best && search->matches[type] == best;
    return total;
}

static cp_status collect(void *context, const struct cp_heap_batch *batch,
                         struct clrpeek_error *error CP_UNUSED)
{
    const struct search *search = context;
    addresses *found = &search->by_range[batch->range];
    for (size_t i = 0; i < batch->object_count && found->count < search->limit; i++) {
        const struct cp_heap_object *object = &batch->objects[i];
        if (object->type < search->type_count && search->matches[object->type] &&
            !cp_vector_push(found, object->address))
            return CLRPEEK_NO_MEMORY;
    }
    return CLRPEEK_OK;
}

/* Appends the first instances, by address. */
static cp_status find_instances(struct cp_heap *heap, struct search *search, addresses *chosen,
                                struct clrpeek_error *error)
{
    addresses *by_range = cp_arena_new(heap->runtime->arena, addresses, heap->ranges.count);
    if (!by_range)
        return cp_fail_no_memory(error);
    search->by_range = by_range;
    struct cp_scan scan = {CP_SCAN_OBJECTS, "finding the objects", collect, .context = search};
    cp_status status = cp_heap_scan(heap, &scan, error);
    for (size_t range = 0; range < heap->ranges.count; range++) {
        for (size_t i = 0; i < by_range[range].count && chosen->count < search->limit; i++) {
            if (!status && !cp_vector_push(chosen, by_range[range].items[i]))
                status = cp_fail_no_memory(error);
        }
        cp_vector_deinit(&by_range[range]);
    }
    return status;
}

cp_status cp_show_instances(struct cp_runtime *runtime, const char *type,
                            const struct clrpeek_show_options *options,
                            const struct clrpeek_objects **objects, struct clrpeek_error *error)
{
    struct cp_heap *heap;
    cp_status status = cp_heap_get(runtime, &heap, error);
    if (!status)
        status = cp_heap_scan(
            heap, &(struct cp_scan){CP_SCAN_CENSUS, .activity = "reading the heap"}, error);
    if (status)
        return status;

    uint8_t *matches = cp_arena_new(runtime->arena, uint8_t, heap->types.count);
    struct clrpeek_objects *answer = cp_arena_new(runtime->arena, struct clrpeek_objects, 1);
    if (!matches || !answer)
        return cp_fail_no_memory(error);
    struct search search = {.matches = matches, .type_count = heap->types.count};
    answer->total_count = match_types(heap, type, &search);
    search.limit = cp_min(answer->total_count, options->max_objects);
    if (answer->total_count == 0)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "%s holds no object whose type is named %s",
                       runtime->notes->incomplete ? "what can be read of the heap" : "the heap",
                       type);
    if (search.limit > CP_VALUES_MAX)
        return cp_fail(error, CLRPEEK_LIMIT,
                       "%" PRIu64 " objects are more than the %d values that one answer may hold; "
                       "ask for the first few",
                       search.limit, CP_VALUES_MAX);

    addresses chosen = {0};
    status = find_instances(heap, &search, &chosen, error);
    if (!status)
        status = read_objects(runtime, chosen.items, chosen.count, options, answer, error);
    cp_vector_deinit(&chosen);
    *objects = answer;
    return status;
}
