#include "analysis/values/show.h"

#include <inttypes.h>

#include "analysis/instances.h"
#include "analysis/values/kinship.h"
#include "analysis/values/reader.h"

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
    return cp_value_reader_check(&reader, error);
}

cp_status cp_require_in_heap(struct cp_runtime *runtime, uint64_t address,
                             struct clrpeek_error *error)
{
    struct cp_heap *heap;
    cp_status status = cp_heap_get(runtime, &heap, error);
    if (status || heap->lacks_ranges || cp_heap_range_at(heap, address))
        return status;
    return cp_fail(error, CLRPEEK_NOT_FOUND, "0x%" PRIx64 " is outside the heap", address);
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
    cp_note_gap(runtime->notes, CP_UNCERTAIN, "%s; what is shown only looks like an object",
                reason.message);
    object->address = address;
    return CLRPEEK_OK;
}

cp_status cp_show_object(struct cp_runtime *runtime, uint64_t address,
                         const struct clrpeek_show_options *options, struct cp_shown *shown,
                         struct clrpeek_error *error)
{
    struct cp_heap_object object = {.address = address};
    cp_status status = options->flags & CLRPEEK_SHOW_AT_START
                           ? cp_require_in_heap(runtime, address, error)
                           : find_object(runtime, address, &object, error);
    if (status)
        return status;
    if (object.address != address)
        cp_note_warning(runtime->notes, CP_REMARK,
                        "0x%" PRIx64 " is %" PRIu64 " bytes into the object shown", address,
                        address - object.address);

    struct clrpeek_objects *answer = &shown->answer;
    answer->object_total = 1;
    return read_objects(runtime, &object.address, 1, options, answer, error);
}

/* ---- Instances ---- */

/* Marks the types that fit `wanted` best, and counts their instances. */
static uint64_t match_types(struct cp_heap *heap, const char *wanted, bool with_subtypes,
                            uint8_t *matches, size_t type_count)
{
    for (uint32_t type = 0; type < type_count; type++)
        matches[type] = cp_heap_count_of(heap, type) > 0;
    cp_types_choose(heap, wanted, with_subtypes, matches, type_count);
    uint64_t total = 0;
    for (uint32_t type = 0; type < type_count; type++)
        total += matches[type] ? cp_heap_count_of(heap, type) : 0;
    return total;
}

static cp_status fail_absent(struct cp_heap *heap, const char *wanted, size_t type_count,
                             struct clrpeek_error *error)
{
    const char *nearest = NULL;
    for (uint32_t type = 0; type < type_count; type++) {
        if (cp_heap_count_of(heap, type))
            nearest = cp_type_nearer(nearest, cp_heap_type_name(heap, type), wanted);
    }
    bool is_whole = !cp_notes_lack(heap->runtime->notes, CP_DOMAIN_HEAP | CP_DOMAIN_NAMES);
    return cp_type_fail_absent(wanted, nearest, is_whole, error);
}

cp_status cp_show_instances(struct cp_runtime *runtime, const char *type,
                            const struct clrpeek_show_options *options, struct cp_shown *shown,
                            struct clrpeek_error *error)
{
    struct cp_heap *heap;
    uint8_t *matches;
    size_t type_count;
    cp_status status = cp_heap_get(runtime, &heap, error);
    if (!status)
        status = cp_instances_prepare(heap, &matches, &type_count, error);
    if (status)
        return status;

    struct clrpeek_objects *answer = &shown->answer;
    answer->object_total =
        match_types(heap, type, options->flags & CLRPEEK_SHOW_SUBTYPES, matches, type_count);
    uint64_t limit = cp_min(answer->object_total, options->max_objects);
    if (answer->object_total == 0)
        return fail_absent(heap, type, type_count, error);
    shown->types = matches;
    shown->type_count = type_count;
    if (options->flags & CLRPEEK_SHOW_COUNT)
        return CLRPEEK_OK;
    if (limit > CP_VALUES_MAX)
        return cp_fail(error, CLRPEEK_LIMIT,
                       "%" PRIu64 " objects are more than the %d values that one answer may hold; "
                       "ask for the first few",
                       limit, CP_VALUES_MAX);

    cp_addresses chosen = {0};
    status = cp_instances_list(heap, matches, type_count, limit, &chosen, error);
    if (!status)
        status = read_objects(runtime, chosen.items, chosen.count, options, answer, error);
    cp_vector_deinit(&chosen);
    return status;
}
