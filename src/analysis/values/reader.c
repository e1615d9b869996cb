#include "analysis/values/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "analysis/values/spelling.h"
#include "analysis/values/views.h"

enum {
    NESTING_MAX = 200,
    VALUES_PER_POLL = 4096,
    SHORT_TEXT_SIZE = 640,
    BYTES_PER_VALUE = 128,
};

/* ---- Making records ---- */

static void *require(struct cp_value_reader *reader, void *allocation)
{
    if (!allocation && !reader->status)
        reader->status = cp_fail_no_memory(&reader->error);
    return allocation;
}

void cp_value_reader_forget(struct cp_value_reader *reader)
{
    cp_map_deinit(&reader->opened);
}

void cp_value_reader_deinit(struct cp_value_reader *reader)
{
    cp_value_reader_forget(reader);
}

bool cp_value_reader_is_spent(struct cp_value_reader *reader)
{
    if (reader->spent >= CP_VALUES_MAX)
        cp_note_gap(reader->runtime->notes, CP_LIMIT_REACHED,
                    "the answer stops at its limit of %d values", CP_VALUES_MAX);
    return reader->status || reader->spent >= CP_VALUES_MAX;
}

void cp_value_reader_spend(struct cp_value_reader *reader, const char *text)
{
    reader->spent += strlen(text) / BYTES_PER_VALUE;
}

cp_status cp_value_reader_check(const struct cp_value_reader *reader, struct clrpeek_error *error)
{
    if (reader->status && error)
        *error = reader->error;
    return reader->status;
}

struct clrpeek_value *cp_value_new(struct cp_value_reader *reader, enum clrpeek_value_kind kind)
{
    struct cp_runtime *runtime = reader->runtime;
    if (++reader->spent % VALUES_PER_POLL == 0 && !reader->status)
        reader->status =
            cp_snapshot_poll(runtime->snapshot, "reading values", 0, 0, &reader->error);
    struct clrpeek_value *value =
        require(reader, cp_arena_new(runtime->arena, struct clrpeek_value, 1));
    if (!value)
        value = &reader->spare;
    value->kind = kind;
    return value;
}

const char *cp_value_text(struct cp_value_reader *reader, const char *format, ...)
{
    char text[SHORT_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    return require(reader, cp_arena_strdup(reader->runtime->arena, text));
}

static const char *keep_text(struct cp_value_reader *reader, const struct cp_text *text)
{
    return text->length ? cp_text_keep(text, reader->runtime->arena) : NULL;
}

void cp_value_list_add(struct cp_value_reader *reader, struct cp_value_list *list,
                       const struct clrpeek_value *value)
{
    if (!cp_vector_push(&list->values, value))
        require(reader, NULL);
}

void cp_value_list_finish(struct cp_value_reader *reader, struct cp_value_list *list,
                          const struct clrpeek_value *const **values, size_t *count)
{
    *values = require(reader, cp_arena_copy(reader->runtime->arena, list->values.items,
                                            list->values.count * sizeof(**values)));
    *count = *values ? list->values.count : 0;
    cp_vector_deinit(&list->values);
}

bool cp_value_list_has_room(struct cp_value_reader *reader, const struct cp_value_list *items)
{
    bool is_outermost = reader->nesting <= 1;
    return items->values.count <
               (is_outermost ? reader->limits.max_items : reader->limits.max_nested_items) &&
           !cp_value_reader_is_spent(reader);
}

void cp_value_set_items(struct cp_value_reader *reader, struct clrpeek_value *value,
                        struct cp_value_list *items)
{
    cp_value_list_finish(reader, items, &value->items, &value->item_count);
    if (value->item_count < value->length)
        value->flags |= CLRPEEK_VALUE_CUT;
}

struct clrpeek_value *cp_value_unreadable(struct cp_value_reader *reader, const char *reason)
{
    struct clrpeek_value *value = cp_value_new(reader, CLRPEEK_VALUE_UNREADABLE);
    value->text = cp_value_text(reader, "%s", reason);
    cp_note_gap(reader->runtime->notes, CP_VALUES_MISSING, "some values cannot be read");
    return value;
}

/* ---- Places ---- */

static struct cp_place in_memory(uint64_t address)
{
    return (struct cp_place){.kind = CP_PLACE_MEMORY, .address = address};
}

static struct cp_place inside(struct cp_place place, uint64_t offset)
{
    place.address += offset;
    if (place.kind == CP_PLACE_REGISTER && offset >= sizeof(place.bits))
        place.kind = CP_PLACE_NONE;
    else if (place.kind == CP_PLACE_REGISTER)
        place.bits >>= 8 * offset;
    return place;
}

static cp_status read_place(struct cp_value_reader *reader, struct cp_place place, void *bytes,
                            size_t size, struct clrpeek_error *error)
{
    if (place.kind == CP_PLACE_REGISTER && size <= sizeof(place.bits)) {
        memcpy(bytes, &place.bits, size);
        return CLRPEEK_OK;
    }
    if (place.kind != CP_PLACE_MEMORY)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "it does not fit its register");
    struct cp_reader memory = cp_reader_over(&reader->runtime->snapshot->memory);
    cp_read_bytes(&memory, place.address, bytes, size);
    return cp_reader_check(&memory, "memory", error);
}

/* ---- Numbers and structs ---- */

static const struct cp_shape *shape_of_slot(struct cp_value_reader *reader,
                                            const struct cp_slot *slot)
{
    const struct cp_shape *shape;
    struct cp_runtime *runtime = reader->runtime;
    if (!slot->type || runtime->backend->values->shape(runtime, slot->type, &shape, NULL))
        return NULL;
    return shape;
}

static struct clrpeek_value *read_number(struct cp_value_reader *reader, const struct cp_slot *slot,
                                         uint64_t bits)
{
    static const enum clrpeek_value_kind kinds[] = {
        [CP_SLOT_BOOLEAN] = CLRPEEK_VALUE_BOOLEAN, [CP_SLOT_CHARACTER] = CLRPEEK_VALUE_CHARACTER,
        [CP_SLOT_SIGNED] = CLRPEEK_VALUE_SIGNED,   [CP_SLOT_UNSIGNED] = CLRPEEK_VALUE_UNSIGNED,
        [CP_SLOT_FLOAT] = CLRPEEK_VALUE_FLOAT,     [CP_SLOT_POINTER] = CLRPEEK_VALUE_POINTER,
        [CP_SLOT_BYREF] = CLRPEEK_VALUE_POINTER,
    };
    struct clrpeek_value *value = cp_value_new(reader, kinds[slot->kind]);
    value->bits = cp_slot_extend(slot, bits);
    const struct cp_shape *shape = shape_of_slot(reader, slot);
    CP_AUTO_TEXT struct cp_text text = {0};
    if (slot->kind == CP_SLOT_FLOAT)
        value->real = cp_spell_float(&text, bits, slot->size);
    else if (slot->kind == CP_SLOT_CHARACTER)
        cp_text_append_utf16(&text, (struct cp_span){(const uint8_t *)&bits, sizeof(uint16_t)});
    else if (shape && shape->is_enum)
        cp_spell_enum(&text, shape, bits);
    value->text = keep_text(reader, &text);
    return value;
}

static struct clrpeek_value *read_field(struct cp_value_reader *reader,
                                        const struct cp_field *field, struct cp_place owner)
{
    struct clrpeek_value *value = cp_value_at(reader, &field->slot, inside(owner, field->offset));
    value->name = field->name;
    value->declared_by = field->declared_by;
    if (strpbrk(field->name, "<@")) {
        CP_AUTO_TEXT struct cp_text name = {0};
        cp_append_field_name(&name, field->name);
        const char *written = keep_text(reader, &name);
        value->name = written ? written : field->name;
    }
    return value;
}

static void read_inline_array(struct cp_value_reader *reader, const struct cp_shape *shape,
                              struct cp_place place, struct clrpeek_value *value)
{
    const struct cp_slot *slot = &shape->fields[0].slot;
    struct cp_value_list items = {0};
    value->kind = CLRPEEK_VALUE_SEQUENCE;
    value->length = shape->repeats;
    for (uint64_t i = 0; i < shape->repeats && cp_value_list_has_room(reader, &items); i++)
        cp_value_list_add(reader, &items, cp_value_at(reader, slot, inside(place, i * slot->size)));
    cp_value_set_items(reader, value, &items);
}

/* For the few structs that mean more as text than as fields. */
static const char *spell_struct(struct cp_value_reader *reader, const struct cp_shape *shape,
                                struct cp_place place)
{
    uint8_t bytes[CP_SPELT_STRUCT_MAX];
    CP_AUTO_TEXT struct cp_text text = {0};
    size_t size = shape->element.size;
    if (size <= sizeof(bytes) && read_place(reader, place, bytes, size, NULL) == CLRPEEK_OK)
        cp_spell_struct(&text, shape, (struct cp_span){bytes, size});
    return keep_text(reader, &text);
}

static struct clrpeek_value *read_nullable(struct cp_value_reader *reader,
                                           const struct cp_shape *shape, struct cp_place place)
{
    bool flag_is_first = shape->fields[0].offset < shape->fields[1].offset;
    struct clrpeek_value *flag = read_field(reader, &shape->fields[!flag_is_first], place);
    if (flag->kind == CLRPEEK_VALUE_BOOLEAN && flag->bits)
        return read_field(reader, &shape->fields[flag_is_first], place);
    return flag->kind == CLRPEEK_VALUE_BOOLEAN ? cp_value_new(reader, CLRPEEK_VALUE_NULL) : flag;
}

struct cp_open_struct {
    const struct cp_shape *shape;
    const struct cp_open_struct *outer;
};

static bool is_open(const struct cp_value_reader *reader, const struct cp_shape *shape)
{
    const struct cp_open_struct *open = reader->structs;
    while (open && open->shape != shape)
        open = open->outer;
    return open;
}

static struct clrpeek_value *read_struct(struct cp_value_reader *reader, const struct cp_slot *slot,
                                         struct cp_place place)
{
    const struct cp_shape *shape = shape_of_slot(reader, slot);
    if (!shape)
        return cp_value_unreadable(reader, "the runtime's record of its type was not found");
    if (is_open(reader, shape))
        return cp_value_unreadable(reader,
                                   "the runtime's record says that its type contains itself");
    struct clrpeek_value *value = cp_value_new(reader, CLRPEEK_VALUE_STRUCT);
    if (reader->nesting >= NESTING_MAX || cp_value_reader_is_spent(reader)) {
        value->flags |= CLRPEEK_VALUE_CLOSED;
        return value;
    }
    bool raw = reader->limits.flags & CLRPEEK_SHOW_RAW;
    value->text = raw ? NULL : spell_struct(reader, shape, place);
    if (value->text)
        return value;

    struct cp_open_struct open = {shape, reader->structs};
    reader->structs = &open;
    reader->nesting++;
    if (shape->repeats) {
        read_inline_array(reader, shape, place, value);
    } else if (!raw && cp_shape_is_nullable(shape)) {
        value = read_nullable(reader, shape, place);
        value->name = NULL;
    } else {
        struct cp_value_list fields = {0};
        for (size_t i = 0; i < shape->field_count; i++)
            cp_value_list_add(reader, &fields, read_field(reader, &shape->fields[i], place));
        cp_value_list_finish(reader, &fields, &value->fields, &value->field_count);
    }
    reader->nesting--;
    reader->structs = open.outer;
    return value;
}

/* ---- Objects ---- */

static struct clrpeek_value *read_string(struct cp_value_reader *reader, struct cp_datum string)
{
    uint32_t limit = cp_value_reader_is_spent(reader) ? 0 : reader->limits.max_characters;
    const char *text = cp_datum_string(string, limit);
    if (!text)
        return cp_value_unreadable(reader, "its characters are missing");
    struct clrpeek_value *value = cp_value_new(reader, CLRPEEK_VALUE_STRING);
    value->text = text;
    value->length = cp_datum_length(string);
    value->flags = value->length > limit ? CLRPEEK_VALUE_CUT : 0;
    cp_value_reader_spend(reader, text);
    return value;
}

/* An object is opened again only where there is room to go deeper into it. */
static bool may_open(struct cp_value_reader *reader, uint64_t address, unsigned depth,
                     struct clrpeek_value *value)
{
    const unsigned *earlier = cp_map_get(&reader->opened, address);
    if (earlier && *earlier <= depth) {
        value->flags |= CLRPEEK_VALUE_REPEATED;
        return false;
    }
    if (depth > reader->limits.depth || reader->nesting >= NESTING_MAX ||
        cp_value_reader_is_spent(reader)) {
        value->flags |= CLRPEEK_VALUE_CLOSED;
        return false;
    }
    void *kept = require(reader, cp_arena_copy(reader->runtime->arena, &depth, sizeof(depth)));
    return kept && require(reader, cp_map_put(&reader->opened, address, kept) ? kept : NULL);
}

static struct clrpeek_value *read_instance(struct cp_value_reader *reader, struct cp_datum object)
{
    struct clrpeek_value *value = cp_value_new(reader, CLRPEEK_VALUE_OBJECT);
    struct cp_view view;
    cp_view_init(&view, reader, object, value);
    if (view.shape == object.shape && !view.open)
        return value;
    /* The cause of an exception that is shown matters as much as the exception itself. */
    unsigned outer_depth = reader->depth;
    bool is_free = value->kind == CLRPEEK_VALUE_EXCEPTION && outer_depth > 0;
    if (!may_open(reader, object.address, outer_depth + !is_free, value))
        return value;

    reader->depth += !is_free;
    reader->nesting++;
    struct cp_value_list fields = {0};
    for (size_t i = view.shape ? view.shape->field_count : 0; i < object.shape->field_count; i++)
        cp_value_list_add(reader, &fields,
                          read_field(reader, &object.shape->fields[i], in_memory(object.address)));
    if (object.shape->unknown_variables) {
        struct clrpeek_value *rest = cp_value_unreadable(reader, object.shape->unknown_variables);
        rest->name = "saved variables";
        cp_value_list_add(reader, &fields, rest);
    }
    if (view.open)
        view.open(reader, &view, value, &fields);
    cp_value_list_finish(reader, &fields, &value->fields, &value->field_count);
    reader->nesting--;
    reader->depth = outer_depth;
    return value;
}

static struct clrpeek_value *read_box(struct cp_value_reader *reader, struct cp_datum box)
{
    if (box.shape->element.kind == CP_SLOT_STRUCT && reader->depth >= reader->limits.depth &&
        !spell_struct(reader, box.shape, in_memory(box.address + box.shape->data_offset))) {
        struct clrpeek_value *value = cp_value_new(reader, CLRPEEK_VALUE_STRUCT);
        value->flags = CLRPEEK_VALUE_CLOSED;
        return value;
    }
    reader->depth++;
    struct clrpeek_value *value =
        cp_value_at(reader, &box.shape->element, in_memory(box.address + box.shape->data_offset));
    reader->depth--;
    return value;
}

static struct clrpeek_value *read_reference(struct cp_value_reader *reader, uint64_t address)
{
    if (!address)
        return cp_value_new(reader, CLRPEEK_VALUE_NULL);
    struct cp_runtime *runtime = reader->runtime;
    struct cp_datum object = {.runtime = runtime, .address = address};
    struct clrpeek_error error;
    struct clrpeek_value *value;
    uint64_t type;
    if (runtime->backend->values->type_of(runtime, address, &type, &error) ||
        runtime->backend->values->shape(runtime, type, &object.shape, &error)) {
        value = cp_value_unreadable(reader, error.message);
        value->object = address;
        return value;
    }

    const struct cp_shape *shape = object.shape;
    const struct cp_open_struct *outer = reader->structs;
    reader->structs = NULL;
    if (shape->kind == CP_SHAPE_STRING)
        value = read_string(reader, object);
    else if (shape->kind == CP_SHAPE_STRUCT && shape->element.kind != CP_SLOT_REFERENCE)
        value = read_box(reader, object);
    else
        value = read_instance(reader, object);
    reader->structs = outer;
    value->object = address;
    value->type = shape->name;
    value->size = shape->base_size + (uint64_t)cp_datum_length(object) * shape->element.size;
    return value;
}

static struct clrpeek_value *read_slot(struct cp_value_reader *reader, const struct cp_slot *slot,
                                       struct cp_place place)
{
    if (place.kind == CP_PLACE_NONE)
        return cp_value_new(reader, CLRPEEK_VALUE_OPTIMISED_AWAY);
    if (place.kind == CP_PLACE_UNREADABLE) {
        struct clrpeek_value *value = cp_value_new(reader, CLRPEEK_VALUE_UNREADABLE);
        value->text = "in a register that is not read";
        return value;
    }
    if (slot->kind == CP_SLOT_STRUCT)
        return read_struct(reader, slot, place);

    uint64_t bits = 0;
    struct clrpeek_error error;
    if (slot->kind == CP_SLOT_UNKNOWN || slot->size > sizeof(bits))
        return cp_value_unreadable(reader, "its type is not known");
    if (read_place(reader, place, &bits, slot->size, &error) != CLRPEEK_OK)
        return cp_value_unreadable(reader, error.message);
    bool is_reference = slot->kind == CP_SLOT_REFERENCE || slot->kind == CP_SLOT_BYREF;
    if (is_reference && bits && place.references_are_stale && !cp_range_contains(place.stack, bits))
        return cp_value_new(reader, CLRPEEK_VALUE_OPTIMISED_AWAY);
    if (slot->kind == CP_SLOT_BYREF && slot->target)
        return bits ? cp_value_at(reader, slot->target, in_memory(bits))
                    : cp_value_new(reader, CLRPEEK_VALUE_NULL);
    return slot->kind == CP_SLOT_REFERENCE ? read_reference(reader, bits)
                                           : read_number(reader, slot, bits);
}

struct clrpeek_value *cp_value_at(struct cp_value_reader *reader, const struct cp_slot *slot,
                                  struct cp_place place)
{
    struct clrpeek_value *value = read_slot(reader, slot, place);
    if (!value->type || (!value->object && slot->kind == CP_SLOT_STRUCT))
        value->type = slot->type_name;
    return value;
}

struct clrpeek_value *cp_value_of_datum(struct cp_value_reader *reader, struct cp_datum datum)
{
    if (datum.shape)
        return read_reference(reader, datum.address);
    if (!datum.slot)
        return cp_value_unreadable(reader, "it is missing from its collection");
    return cp_value_at(reader, datum.slot, in_memory(datum.address));
}

struct clrpeek_value *cp_value_of_object(struct cp_value_reader *reader, uint64_t address)
{
    cp_value_reader_forget(reader);
    return read_reference(reader, address);
}
