#include "analysis/values/views.h"

#include <inttypes.h>

enum {
    TRACE_MAX = 10 * 1000
};

static int64_t number_in(struct cp_datum object, enum cp_field_id id)
{
    return (int64_t)cp_datum_bits(cp_datum_field(object, id));
}

static bool has_field(struct cp_datum object, enum cp_field_id id)
{
    return cp_datum_exists(cp_datum_field(object, id));
}

/* ---- Arrays ---- */

static const char *index_name(struct cp_value_reader *reader, const struct cp_dimension *dimensions,
                              uint32_t rank, uint64_t flat)
{
    int64_t indexes[CP_RANK_MAX];
    for (uint32_t i = rank; i-- > 0;) {
        uint64_t length = cp_max(dimensions[i].length, 1);
        indexes[i] = (int64_t)(flat % length) + dimensions[i].lower_bound;
        flat /= length;
    }
    CP_AUTO_TEXT struct cp_text text = {0};
    for (uint32_t i = 0; i < rank; i++)
        cp_text_printf(&text, "%s%" PRId64, i ? "," : "", indexes[i]);
    return text.data ? cp_value_text(reader, "[%s]", text.data) : NULL;
}

static void open_array(struct cp_value_reader *reader, struct cp_datum array,
                       struct clrpeek_value *value, struct cp_value_list *fields CP_UNUSED)
{
    const struct cp_shape *shape = array.shape;
    struct cp_dimension dimensions[CP_RANK_MAX] = {0};
    bool has_bounds = array.runtime->backend->values->dimensions(
                          array.runtime, array.address, shape, dimensions, NULL) == CLRPEEK_OK &&
                      (shape->rank > 1 || dimensions[0].lower_bound);
    struct cp_value_list items = {0};
    /* It ends with the first item that is missing, or a damaged length would give millions. */
    struct cp_reader memory = cp_reader_over(&array.runtime->snapshot->memory);
    for (uint64_t i = 0;
         i < value->length && !memory.status && cp_value_list_has_room(reader, &items); i++) {
        struct cp_place place = {CP_PLACE_MEMORY, .address = array.address + shape->data_offset +
                                                             i * shape->element.size};
        cp_read_u8(&memory, place.address);
        struct clrpeek_value *item = cp_value_at(reader, &shape->element, place);
        item->name = has_bounds ? index_name(reader, dimensions, shape->rank, i) : NULL;
        cp_value_list_add(reader, &items, item);
    }
    cp_value_set_items(reader, value, &items);
}

/* ---- Lists, queues and stacks ---- */

static struct cp_datum storage_of(struct cp_datum list)
{
    return cp_datum_follow(list, CP_FIELD_LIST_ITEMS);
}

/* Each `measure` fails if the fields are not as expected, and the object is then shown raw. */
static bool measure_list(struct cp_value_reader *reader CP_UNUSED, struct cp_datum list,
                         struct clrpeek_value *value)
{
    value->length = (uint64_t)number_in(list, CP_FIELD_LIST_SIZE);
    return has_field(list, CP_FIELD_LIST_SIZE) &&
           value->length <= cp_datum_length(storage_of(list));
}

static void add_run(struct cp_value_reader *reader, struct cp_datum list, uint64_t first,
                    bool backwards, struct clrpeek_value *value)
{
    struct cp_datum storage = storage_of(list);
    uint64_t capacity = cp_max(cp_datum_length(storage), 1);
    struct cp_value_list items = {0};
    for (uint64_t i = 0; i < value->length && cp_value_list_has_room(reader, &items); i++) {
        uint64_t index = (backwards ? first - i : first + i) % capacity;
        cp_value_list_add(reader, &items,
                          cp_value_of_datum(reader, cp_datum_element(storage, index)));
    }
    cp_value_set_items(reader, value, &items);
}

static void open_list(struct cp_value_reader *reader, struct cp_datum list,
                      struct clrpeek_value *value, struct cp_value_list *fields CP_UNUSED)
{
    add_run(reader, list, 0, false, value);
}

static void open_queue(struct cp_value_reader *reader, struct cp_datum queue,
                       struct clrpeek_value *value, struct cp_value_list *fields CP_UNUSED)
{
    add_run(reader, queue, (uint64_t)number_in(queue, CP_FIELD_QUEUE_HEAD), false, value);
}

static void open_stack(struct cp_value_reader *reader, struct cp_datum stack,
                       struct clrpeek_value *value, struct cp_value_list *fields CP_UNUSED)
{
    add_run(reader, stack, value->length - 1, true, value);
}

/* ---- Dictionaries and sets ---- */

static bool measure_table(struct cp_value_reader *reader CP_UNUSED, struct cp_datum table,
                          struct clrpeek_value *value)
{
    struct cp_datum entries = cp_datum_field(table, CP_FIELD_TABLE_ENTRIES);
    value->length = (uint64_t)(number_in(table, CP_FIELD_TABLE_COUNT) -
                               number_in(table, CP_FIELD_TABLE_FREE_COUNT));
    return has_field(table, CP_FIELD_TABLE_COUNT) && cp_datum_exists(entries) &&
           value->length <= cp_datum_length(entries);
}

/* A library marks a free entry in one of the two. */
static bool is_free(struct cp_datum entry)
{
    return number_in(entry, CP_FIELD_ENTRY_LINK) < -1 || number_in(entry, CP_FIELD_ENTRY_HASH) < 0;
}

static void add_entry(struct cp_value_reader *reader, struct cp_datum entry, bool has_key,
                      struct cp_value_list *items)
{
    const struct clrpeek_value *key =
        has_key ? cp_value_of_datum(reader, cp_datum_field(entry, CP_FIELD_ENTRY_KEY)) : NULL;
    struct clrpeek_value *item =
        cp_value_of_datum(reader, cp_datum_field(entry, CP_FIELD_ENTRY_VALUE));
    item->key = key;
    cp_value_list_add(reader, items, item);
}

static void open_table(struct cp_value_reader *reader, struct cp_datum table,
                       struct clrpeek_value *value, struct cp_value_list *fields CP_UNUSED)
{
    struct cp_datum entries = cp_datum_object(cp_datum_field(table, CP_FIELD_TABLE_ENTRIES));
    struct cp_value_list items = {0};
    for (uint64_t i = 0;
         items.values.count < value->length && cp_value_list_has_room(reader, &items); i++) {
        struct cp_datum entry = cp_datum_element(entries, i);
        if (!is_free(entry))
            add_entry(reader, entry, value->kind == CLRPEEK_VALUE_DICTIONARY, &items);
        if (!cp_datum_exists(entry))
            break;
    }
    cp_value_set_items(reader, value, &items);
}

static bool measure_concurrent(struct cp_value_reader *reader CP_UNUSED, struct cp_datum dictionary,
                               struct clrpeek_value *value)
{
    struct cp_datum counts = cp_datum_field(cp_datum_field(dictionary, CP_FIELD_CONCURRENT_TABLES),
                                            CP_FIELD_CONCURRENT_COUNTS);
    uint32_t i = 0;
    for (struct cp_datum each; cp_datum_exists(each = cp_datum_element(counts, i)); i++)
        value->length += cp_datum_bits(each);
    return i && i == cp_datum_length(counts);
}

static void open_concurrent(struct cp_value_reader *reader, struct cp_datum dictionary,
                            struct clrpeek_value *value, struct cp_value_list *fields CP_UNUSED)
{
    struct cp_datum buckets = cp_datum_object(cp_datum_field(
        cp_datum_field(dictionary, CP_FIELD_CONCURRENT_TABLES), CP_FIELD_CONCURRENT_BUCKETS));
    struct cp_datum node = {.runtime = reader->runtime};
    struct cp_value_list items = {0};
    uint64_t next_bucket = 0;
    while (items.values.count < value->length && cp_value_list_has_room(reader, &items)) {
        if (cp_datum_bits(node)) {
            add_entry(reader, node, true, &items);
            node = cp_datum_field(node, CP_FIELD_CONCURRENT_NEXT);
            continue;
        }
        node = cp_datum_element(buckets, next_bucket++);
        if (!node.slot)
            break;
        if (node.slot->kind == CP_SLOT_STRUCT)
            node = cp_datum_field(node, CP_FIELD_CONCURRENT_FIRST);
    }
    cp_value_set_items(reader, value, &items);
}

/* ---- Delegates ---- */

/* Absent unless the delegate combines several. */
static struct cp_datum invocation_list(struct cp_datum delegate)
{
    struct cp_datum list = cp_datum_object(cp_datum_field(delegate, CP_FIELD_DELEGATE_LIST));
    return list.shape && list.shape->kind == CP_SHAPE_ARRAY ? list
                                                            : cp_object_at(delegate.runtime, 0);
}

/* From .NET 11, each is the only field of a struct. */
static struct cp_datum listed_delegate(struct cp_datum list, uint64_t index)
{
    struct cp_datum element = cp_datum_element(list, index);
    const struct cp_shape *wrapper = cp_datum_shape(element);
    if (wrapper && wrapper->field_count == 1)
        element = cp_datum_member(element, &wrapper->fields[0]);
    return cp_datum_object(element);
}

static bool measure_delegate(struct cp_value_reader *reader CP_UNUSED, struct cp_datum delegate,
                             struct clrpeek_value *value)
{
    struct cp_datum list = invocation_list(delegate);
    value->length = list.shape ? cp_datum_length(list) : 1;
    if (list.shape && has_field(delegate, CP_FIELD_DELEGATE_COUNT))
        value->length =
            cp_min(value->length, (uint64_t)number_in(delegate, CP_FIELD_DELEGATE_COUNT));
    return true;
}

static struct clrpeek_value *read_call(struct cp_value_reader *reader, struct cp_datum delegate)
{
    if (!delegate.shape)
        return cp_value_of_datum(reader, delegate);
    struct clrpeek_value *call = cp_value_new(reader, CLRPEEK_VALUE_CALL);
    call->text =
        reader->runtime->backend->values->delegate_method(reader->runtime, delegate.address);
    /* In CoreCLR, a delegate to a static method is its own target. */
    struct cp_datum target = cp_datum_field(delegate, CP_FIELD_DELEGATE_TARGET);
    if (cp_datum_bits(target) && cp_datum_bits(target) != delegate.address)
        call->target = cp_value_of_datum(reader, target);
    return call;
}

static void open_delegate(struct cp_value_reader *reader, struct cp_datum delegate,
                          struct clrpeek_value *value, struct cp_value_list *fields CP_UNUSED)
{
    struct cp_datum list = invocation_list(delegate);
    struct cp_value_list items = {0};
    for (uint64_t i = 0; i < value->length && cp_value_list_has_room(reader, &items); i++) {
        struct cp_datum each = list.shape ? listed_delegate(list, i) : delegate;
        cp_value_list_add(reader, &items, read_call(reader, each));
    }
    cp_value_set_items(reader, value, &items);
}

/* ---- Exceptions ---- */

static bool measure_exception(struct cp_value_reader *reader, struct cp_datum exception,
                              struct clrpeek_value *value)
{
    struct cp_datum message = cp_datum_field(exception, CP_FIELD_EXCEPTION_MESSAGE);
    value->text = cp_datum_string(message, reader->limits.max_characters);
    if (cp_datum_length(message) > reader->limits.max_characters)
        value->flags |= CLRPEEK_VALUE_CUT;
    return value->text || (cp_datum_exists(message) && !cp_datum_bits(message));
}

struct trace {
    struct cp_value_reader *reader;
    CP_VECTOR(const struct clrpeek_frame *) frames;
};

static cp_status add_frame(void *context, const struct clrpeek_frame *frame)
{
    struct trace *trace = context;
    if (trace->frames.count == TRACE_MAX)
        return CLRPEEK_LIMIT;
    trace->reader->spent++;
    const struct clrpeek_frame *kept =
        cp_arena_copy(trace->reader->runtime->arena, frame, sizeof(*frame));
    return kept && cp_vector_push(&trace->frames, kept) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static void open_exception(struct cp_value_reader *reader, struct cp_datum exception,
                           struct clrpeek_value *value, struct cp_value_list *fields)
{
    struct cp_runtime *runtime = reader->runtime;
    struct trace trace = {.reader = reader};
    struct clrpeek_error error = {.message = "it is too long"};
    if (runtime->backend->values->exception_trace(runtime, exception.address, add_frame, &trace,
                                                  &error) != CLRPEEK_OK)
        cp_note_gap(runtime->notes, CP_VALUES_MISSING, "an exception's trace is partial: %s",
                    error.message);
    value->trace = cp_arena_copy(runtime->arena, trace.frames.items,
                                 trace.frames.count * sizeof(*trace.frames.items));
    value->trace_count = value->trace ? trace.frames.count : 0;
    cp_vector_deinit(&trace.frames);

    static const enum cp_field_id worth_showing[] = {CP_FIELD_EXCEPTION_REMOTE_TRACE,
                                                     CP_FIELD_EXCEPTION_INNER};
    for (size_t i = 0; i < CP_COUNT_OF(worth_showing); i++) {
        struct cp_datum field = cp_datum_field(exception, worth_showing[i]);
        if (!cp_datum_bits(field))
            continue;
        struct clrpeek_value *shown = cp_value_of_datum(reader, field);
        shown->name = cp_shape_field(exception.shape, worth_showing[i])->name;
        cp_value_list_add(reader, fields, shown);
    }
}

/* ---- Choosing ---- */

static const struct {
    enum cp_type_id type;
    enum clrpeek_value_kind kind;
    bool (*measure)(struct cp_value_reader *reader, struct cp_datum object,
                    struct clrpeek_value *value);
    __typeof__(open_list) *open;
} views[] = {
    {CP_TYPE_LIST, CLRPEEK_VALUE_SEQUENCE, measure_list, open_list},
    {CP_TYPE_QUEUE, CLRPEEK_VALUE_SEQUENCE, measure_list, open_queue},
    {CP_TYPE_STACK, CLRPEEK_VALUE_SEQUENCE, measure_list, open_stack},
    {CP_TYPE_SET, CLRPEEK_VALUE_SEQUENCE, measure_table, open_table},
    {CP_TYPE_DICTIONARY, CLRPEEK_VALUE_DICTIONARY, measure_table, open_table},
    {CP_TYPE_CONCURRENT_DICTIONARY, CLRPEEK_VALUE_DICTIONARY, measure_concurrent, open_concurrent},
    {CP_TYPE_DELEGATE, CLRPEEK_VALUE_DELEGATE, measure_delegate, open_delegate},
    {CP_TYPE_EXCEPTION, CLRPEEK_VALUE_EXCEPTION, measure_exception, open_exception},
};

struct cp_view cp_view_of(struct cp_value_reader *reader, struct cp_datum object,
                          struct clrpeek_value *value)
{
    if (object.shape->kind == CP_SHAPE_ARRAY) {
        value->kind = CLRPEEK_VALUE_SEQUENCE;
        value->length = cp_datum_length(object);
        return (struct cp_view){object.shape, open_array};
    }
    for (size_t i = 0; i < CP_COUNT_OF(views) && !(reader->limits.flags & CLRPEEK_SHOW_RAW); i++) {
        const struct cp_shape *known =
            cp_shape_ancestor(reader->runtime, object.shape, views[i].type);
        if (!known)
            continue;
        if (!views[i].measure(reader, object, value))
            break;
        value->kind = views[i].kind;
        return (struct cp_view){known, views[i].open};
    }
    value->length = 0;
    return (struct cp_view){0};
}
