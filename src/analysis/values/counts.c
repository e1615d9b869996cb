#include "analysis/values/counts.h"

/* A failure latches. */
struct counting {
    int64_t total;
    bool has_failed;
};

static int32_t number_in(struct counting *counting, struct cp_datum holder, enum cp_field_id id)
{
    uint64_t number;
    counting->has_failed |= !cp_datum_number(holder, id, &number);
    return (int32_t)number;
}

/* Absent for a null. */
static struct cp_datum part_of(struct counting *counting, struct cp_datum holder,
                               enum cp_field_id id)
{
    struct cp_datum field = cp_datum_field(holder, id);
    uint64_t address = cp_datum_bits(field);
    struct cp_datum part = cp_object_at(holder.runtime, address);
    counting->has_failed |= !cp_datum_exists(field) || (address && !part.shape);
    return part;
}

static void count_list(struct counting *counting, struct cp_datum list)
{
    counting->total = number_in(counting, list, CP_FIELD_LIST_SIZE);
}

static void count_table(struct counting *counting, struct cp_datum table)
{
    counting->total = number_in(counting, table, CP_FIELD_TABLE_COUNT);
    if (cp_shape_field(table.shape, CP_FIELD_TABLE_FREE_COUNT))
        counting->total -= number_in(counting, table, CP_FIELD_TABLE_FREE_COUNT);
}

static void count_by_lock(struct counting *counting, struct cp_datum dictionary)
{
    struct cp_datum tables = part_of(counting, dictionary, CP_FIELD_CONCURRENT_TABLES);
    struct cp_datum counts = part_of(counting, tables, CP_FIELD_CONCURRENT_COUNTS);
    uint32_t length = cp_datum_length(counts);
    counting->has_failed |= !length || length > CP_COLLECTION_PARTS_MAX;
    for (uint32_t i = 0; i < length && !counting->has_failed; i++) {
        struct cp_datum each = cp_datum_element(counts, i);
        counting->has_failed = !cp_datum_exists(each);
        counting->total += (int32_t)cp_datum_bits(each);
    }
}

/* The indexes wrap around, and a segment that takes no more has twice its size added to its tail.
 */
static int64_t count_segment(struct counting *counting, struct cp_datum segment)
{
    struct cp_datum ends = cp_datum_field(segment, CP_FIELD_SEGMENT_ENDS);
    int64_t size = cp_datum_length(part_of(counting, segment, CP_FIELD_SEGMENT_SLOTS));
    uint32_t head = (uint32_t)number_in(counting, ends, CP_FIELD_SEGMENT_HEAD);
    int64_t count = (uint32_t)number_in(counting, ends, CP_FIELD_SEGMENT_TAIL) - head;
    count -= count >= 2 * size ? 2 * size : 0;
    counting->has_failed |= count > size;
    return count;
}

static int64_t count_share(struct counting *counting, struct cp_datum share)
{
    return (int32_t)((uint32_t)number_in(counting, share, CP_FIELD_BAG_ADDED) -
                     (uint32_t)number_in(counting, share, CP_FIELD_BAG_STOLEN));
}

static void count_chain(struct counting *counting, struct cp_datum collection,
                        int64_t (*count_part)(struct counting *, struct cp_datum))
{
    struct cp_datum part = part_of(counting, collection, CP_FIELD_FIRST_SEGMENT);
    for (unsigned i = 0; part.shape && !counting->has_failed; i++) {
        counting->total += count_part(counting, part);
        counting->has_failed |= i == CP_COLLECTION_PARTS_MAX;
        part = part_of(counting, part, CP_FIELD_SEGMENT_NEXT);
    }
}

static void count_queue(struct counting *counting, struct cp_datum queue)
{
    count_chain(counting, queue, count_segment);
}

static void count_bag(struct counting *counting, struct cp_datum bag)
{
    count_chain(counting, bag, count_share);
}

static const struct kind {
    enum cp_type_id type;
    void (*count)(struct counting *counting, struct cp_datum collection);
} KINDS[] = {
    {CP_TYPE_LIST, count_list},
    {CP_TYPE_QUEUE, count_list},
    {CP_TYPE_STACK, count_list},
    {CP_TYPE_SET, count_table},
    {CP_TYPE_DICTIONARY, count_table},
    {CP_TYPE_COUNTED, count_table},
    {CP_TYPE_CONCURRENT_DICTIONARY, count_by_lock},
    {CP_TYPE_CONCURRENT_QUEUE, count_queue},
    {CP_TYPE_BAG, count_bag},
};

static const struct kind *kind_of(const struct cp_shape *shape)
{
    for (const struct kind *kind = KINDS; kind < KINDS + CP_COUNT_OF(KINDS); kind++) {
        if (cp_shape_is(shape, kind->type))
            return kind;
    }
    return NULL;
}

bool cp_is_collection(const struct cp_shape *shape)
{
    return kind_of(shape);
}

bool cp_collection_count(struct cp_datum collection, uint64_t *count)
{
    const struct kind *kind = kind_of(collection.shape);
    struct counting counting = {.has_failed = !kind};
    if (kind)
        kind->count(&counting, collection);
    *count = (uint64_t)counting.total;
    return !counting.has_failed && counting.total >= 0;
}

bool cp_collection_part_count(struct cp_datum part, uint64_t *count)
{
    struct counting counting = {0};
    int64_t total = cp_is_instance(part, CP_TYPE_BAG_SHARE) ? count_share(&counting, part)
                                                            : count_segment(&counting, part);
    *count = (uint64_t)total;
    return !counting.has_failed && total >= 0;
}
