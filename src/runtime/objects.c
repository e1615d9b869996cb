#include "runtime/objects.h"

#include "base/unicode.h"
#include <stdio.h>

#include "base/holes.h"
#include "runtime/heap.h"
#include "runtime/roots.h"

enum {
    FIELD_NAME_SIZE = 64,
};

static struct cp_reader reader_of(struct cp_datum datum)
{
    return cp_reader_over(cp_object_memory(datum.runtime));
}

static struct cp_datum absent(struct cp_runtime *runtime)
{
    return (struct cp_datum){.runtime = runtime};
}

/* Of up to 8 bytes. The bits above them may be anything. */
static inline bool read_bits(struct cp_runtime *runtime, uint64_t address, size_t size,
                             uint64_t *bits)
{
    if (cp_window_word(runtime->window, address, bits))
        return true;
    struct cp_reader reader = cp_reader_over(cp_object_memory(runtime));
    *bits = cp_read_uint(&reader, address, size);
    return !reader.status;
}

/* Memory that a core lacks must not pass for a zero. */
static inline bool can_read(struct cp_runtime *runtime, uint64_t address,
                            const struct cp_slot *slot)
{
    uint64_t bits;
    return read_bits(runtime, address, cp_max(cp_min(slot->size, sizeof(bits)), 1), &bits);
}

static inline struct cp_datum slot_at(struct cp_runtime *runtime, uint64_t address,
                                      const struct cp_slot *slot)
{
    return can_read(runtime, address, slot) ? (struct cp_datum){runtime, address, NULL, slot}
                                            : absent(runtime);
}

struct cp_datum cp_object_at(struct cp_runtime *runtime, uint64_t address)
{
    const struct cp_value_ops *ops = runtime->backend->values;
    const struct cp_shape *shape;
    uint64_t type;
    if (!address || ops->type_of(runtime, address, &type, NULL) != CLRPEEK_OK ||
        ops->shape(runtime, type, &shape, NULL) != CLRPEEK_OK)
        return absent(runtime);
    return (struct cp_datum){runtime, address, shape, NULL};
}

static struct cp_datum try_object_at(struct cp_runtime *runtime, uint64_t word, uint64_t *hole)
{
    CP_DEFER_HOLES(hole);
    return cp_object_at(runtime, word);
}

static bool may_be_in_heap(struct cp_runtime *runtime, uint64_t address)
{
    struct cp_heap *heap;
    return cp_heap_get(runtime, &heap, NULL) != CLRPEEK_OK || heap->lacks_ranges ||
           cp_heap_range_at(heap, address);
}

struct cp_datum cp_object_guess(struct cp_runtime *runtime, uint64_t word)
{
    uint64_t hole = 0;
    struct cp_datum object = try_object_at(runtime, word, &hole);
    if (hole && (object.shape || may_be_in_heap(runtime, word)))
        cp_hole_met(hole);
    return object;
}

struct cp_datum cp_datum_object(struct cp_datum datum)
{
    if (datum.shape)
        return datum;
    bool refers = datum.slot && datum.slot->kind == CP_SLOT_REFERENCE;
    return cp_object_at(datum.runtime, refers ? cp_datum_bits(datum) : 0);
}

const struct cp_shape *cp_slot_shape(struct cp_runtime *runtime, const struct cp_slot *slot)
{
    const struct cp_shape *shape;
    bool is_struct = slot->kind == CP_SLOT_STRUCT;
    return is_struct && !runtime->backend->values->shape(runtime, slot->type, &shape, NULL) ? shape
                                                                                            : NULL;
}

const struct cp_field *cp_shape_field_named(const struct cp_shape *shape, const char *name)
{
    for (size_t i = shape->field_count; i-- > 0;) {
        if (strcmp(shape->fields[i].name, name) == 0)
            return &shape->fields[i];
    }
    return NULL;
}

const struct cp_field *cp_shape_field_written(const struct cp_shape *shape, const char *name)
{
    for (size_t i = shape->field_count; i-- > 0;) {
        CP_AUTO_TEXT struct cp_text written = {0};
        cp_append_field_name(&written, shape->fields[i].name);
        if (strcmp(shape->fields[i].name, name) == 0 ||
            (written.data && strcmp(written.data, name) == 0))
            return &shape->fields[i];
    }
    return NULL;
}

static uint64_t address_of(uint64_t holder, const struct cp_shape *object,
                           const struct cp_field *field)
{
    bool is_boxed = object && object->kind == CP_SHAPE_STRUCT;
    return holder + (is_boxed ? object->data_offset : 0) + field->offset;
}

struct cp_datum cp_datum_member(struct cp_datum datum, const struct cp_field *field)
{
    if (!field)
        return absent(datum.runtime);
    return slot_at(datum.runtime, address_of(datum.address, datum.shape, field), &field->slot);
}

static const char *owner_name(struct cp_runtime *runtime, const struct cp_classlib_row *row)
{
    return cp_classlib_row(cp_classlib_of(runtime), CP_ROW_TYPE, row->owner)->names;
}

void cp_note_missing_row(struct cp_runtime *runtime, const struct cp_classlib_row *row)
{
    cp_note_gap(runtime->notes, CP_FIELD_MISSING, "the %s %s of %s was not found",
                row->kind == CP_ROW_STATIC ? "static field" : "field", row->names,
                owner_name(runtime, row));
}

void cp_note_missing_static(struct cp_runtime *runtime, enum cp_field_id id)
{
    const struct cp_classlib_row *row = cp_classlib_row(cp_classlib_of(runtime), CP_ROW_STATIC, id);
    if (row)
        cp_note_missing_row(runtime, row);
}

void cp_note_missing_field(struct cp_runtime *runtime, const struct cp_shape *shape,
                           enum cp_field_id id)
{
    const struct cp_classlib *library = cp_classlib_of(runtime);
    CP_FOR_EACH_ROW(row, library) {
        if (row->kind == CP_ROW_FIELD && row->id == id && !row->is_optional &&
            cp_shape_is(shape, row->owner))
            cp_note_missing_row(runtime, row);
    }
}

struct cp_datum cp_datum_field(struct cp_datum datum, enum cp_field_id id)
{
    if (datum.slot && datum.slot->kind != CP_SLOT_STRUCT)
        return cp_datum_field(cp_datum_object(datum), id);
    const struct cp_shape *shape = cp_datum_shape(datum);
    const struct cp_field *field = shape ? cp_shape_field(shape, id) : NULL;
    if (field) {
        uint64_t address = address_of(datum.address, datum.shape, field);
        if (can_read(datum.runtime, address, &field->slot))
            return (struct cp_datum){datum.runtime, address, NULL, &field->slot};
        /* A running program changes objects of any type, and their names would tell nothing. */
        if (datum.runtime->source->instant)
            cp_note_gap(datum.runtime->notes, CP_VALUES_MISSING, "some values cannot be read");
        else
            cp_note_gap(datum.runtime->notes, CP_VALUES_MISSING,
                        "the field %s of a %s cannot be read", field->name,
                        shape->name ? shape->name : "type");
    } else if (shape && cp_id_set_has(shape->missing_fields, id)) {
        cp_note_missing_field(datum.runtime, shape, id);
    }
    return absent(datum.runtime);
}

struct cp_datum cp_datum_follow(struct cp_datum datum, enum cp_field_id id)
{
    return cp_datum_object(cp_datum_field(datum, id));
}

bool cp_datum_read_number(struct cp_datum datum, enum cp_field_id id, uint64_t *number)
{
    struct cp_datum field = cp_datum_field(datum, id);
    *number = cp_datum_bits(field);
    return cp_datum_exists(field);
}

/* Tries each of the row's names. */
static cp_status find_static(struct cp_runtime *runtime, const struct cp_classlib_row *row,
                             const struct cp_os_thread *thread, uint64_t *address,
                             struct clrpeek_error *error)
{
    char name[FIELD_NAME_SIZE];
    struct cp_static_query query = {owner_name(runtime, row), name, thread};
    for (const char *rest = row->names;; rest++) {
        int length = (int)strcspn(rest, "|");
        snprintf(name, sizeof(name), "%.*s", length, rest);
        cp_status status = runtime->backend->roots->find_static(runtime, &query, address, error);
        rest += length;
        if (status != CLRPEEK_NOT_FOUND || !*rest)
            return status;
    }
}

bool cp_static_read(struct cp_runtime *runtime, enum cp_field_id id,
                    const struct cp_os_thread *thread, struct cp_datum *object)
{
    const struct cp_classlib_row *row = cp_classlib_row(cp_classlib_of(runtime), CP_ROW_STATIC, id);
    struct clrpeek_error error;
    uint64_t address;
    cp_status status =
        row ? find_static(runtime, row, thread, &address, &error) : CLRPEEK_NOT_FOUND;
    if (status && status != CLRPEEK_NOT_FOUND)
        cp_note_failure(runtime->notes, CP_VALUES_MISSING, &error);
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    *object = cp_object_at(runtime, status ? 0 : cp_read_pointer(&reader, address));
    return !status && !reader.status;
}

uint32_t cp_datum_length(struct cp_datum datum)
{
    datum = cp_datum_object(datum);
    if (!datum.shape ||
        (datum.shape->kind != CP_SHAPE_ARRAY && datum.shape->kind != CP_SHAPE_STRING))
        return 0;
    struct cp_reader reader = reader_of(datum);
    return cp_read_u32(&reader, datum.address + datum.shape->length_offset);
}

struct cp_datum cp_datum_element(struct cp_datum datum, uint64_t index)
{
    datum = cp_datum_object(datum);
    if (!datum.shape || index >= cp_datum_length(datum))
        return absent(datum.runtime);
    const struct cp_shape *shape = datum.shape;
    return slot_at(datum.runtime, datum.address + shape->data_offset + index * shape->element.size,
                   &shape->element);
}

uint64_t cp_slot_bits(struct cp_runtime *runtime, uint64_t address, const struct cp_slot *slot)
{
    uint64_t bits;
    return cp_slot_is_number(slot) && read_bits(runtime, address, slot->size, &bits)
               ? cp_slot_extend(slot, bits)
               : 0;
}

const char *cp_datum_string(struct cp_datum datum, uint32_t limit)
{
    datum = cp_datum_object(datum);
    if (!datum.shape || datum.shape->kind != CP_SHAPE_STRING)
        return NULL;
    uint32_t length = cp_datum_length(datum);
    size_t count = cp_min(length, limit);
    CP_AUTO_FREE uint16_t *units = cp_allocated(calloc(count + 1, sizeof(*units)));
    if (!units)
        return NULL;
    struct cp_reader reader = reader_of(datum);
    cp_read_bytes(&reader, datum.address + datum.shape->data_offset, units, count * sizeof(*units));
    if (reader.status)
        return NULL;
    if (count && count < length && cp_utf16_starts_pair(units[count - 1]))
        count--;

    char *text = cp_arena_alloc(datum.runtime->arena, count + 1, CP_UTF8_PER_UNIT);
    if (text)
        cp_utf16_to_utf8(units, count, text);
    return text;
}

const struct cp_shape *cp_shape_ancestor(struct cp_runtime *runtime, const struct cp_shape *shape,
                                         enum cp_type_id type)
{
    const struct cp_shape *found = NULL;
    for (unsigned depth = 0; cp_shape_is(shape, type) && depth < CP_ANCESTOR_MAX; depth++) {
        found = shape;
        if (!shape->parent || runtime->backend->values->shape(runtime, shape->parent, &shape, NULL))
            break;
    }
    return found;
}
