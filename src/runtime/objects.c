#include "runtime/objects.h"

enum {
    SURROGATE_MASK = 0xfc00,
    HIGH_SURROGATE = 0xd800,
    UTF8_PER_UNIT = 3,
};

static struct cp_reader reader_of(struct cp_datum datum)
{
    return cp_reader_over(&datum.runtime->snapshot->memory);
}

static struct cp_datum absent(struct cp_runtime *runtime)
{
    return (struct cp_datum){.runtime = runtime};
}

/* Memory that a core lacks must not pass for a zero. */
static struct cp_datum slot_at(struct cp_runtime *runtime, uint64_t address,
                               const struct cp_slot *slot)
{
    struct cp_datum datum = {runtime, address, NULL, slot};
    struct cp_reader reader = reader_of(datum);
    cp_read_uint(&reader, address, cp_max(cp_min(slot->size, sizeof(uint64_t)), 1));
    return reader.status ? absent(runtime) : datum;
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

struct cp_datum cp_datum_object(struct cp_datum datum)
{
    if (datum.shape)
        return datum;
    bool refers = datum.slot && datum.slot->kind == CP_SLOT_REFERENCE;
    return cp_object_at(datum.runtime, refers ? cp_datum_bits(datum) : 0);
}

static bool is_among(const char *name, const char *names)
{
    for (;; names++) {
        const char *rest = name;
        for (; *rest && *rest == *names && *names != '|'; rest++)
            names++;
        if (!*rest && (!*names || *names == '|'))
            return true;
        while (*names && *names != '|')
            names++;
        if (!*names)
            return false;
    }
}

const struct cp_field *cp_shape_field(const struct cp_shape *shape, const char *names)
{
    for (size_t i = shape->field_count; i-- > 0;) {
        if (is_among(shape->fields[i].name, names))
            return &shape->fields[i];
    }
    return NULL;
}

struct cp_datum cp_datum_field(struct cp_datum datum, const char *names)
{
    struct cp_runtime *runtime = datum.runtime;
    const struct cp_shape *shape = NULL;
    if (datum.slot && datum.slot->kind == CP_SLOT_STRUCT) {
        if (runtime->backend->values->shape(runtime, datum.slot->type, &shape, NULL))
            return absent(runtime);
    } else {
        datum = cp_datum_object(datum);
        shape = datum.shape;
        if (shape && shape->kind == CP_SHAPE_STRUCT)
            datum.address += shape->data_offset;
    }
    const struct cp_field *field = shape ? cp_shape_field(shape, names) : NULL;
    return field ? slot_at(runtime, datum.address + field->offset, &field->slot) : absent(runtime);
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

uint64_t cp_slot_extend(const struct cp_slot *slot, uint64_t bits)
{
    if (slot->size == 0 || slot->size >= sizeof(bits))
        return bits;
    uint64_t sign = UINT64_C(1) << (8 * slot->size - 1);
    bits &= 2 * sign - 1;
    return slot->kind == CP_SLOT_SIGNED ? (bits ^ sign) - sign : bits;
}

uint64_t cp_datum_bits(struct cp_datum datum)
{
    if (datum.shape)
        return datum.address;
    if (!datum.slot || datum.slot->size == 0 || datum.slot->size > sizeof(uint64_t))
        return 0;
    struct cp_reader reader = reader_of(datum);
    return cp_slot_extend(datum.slot, cp_read_uint(&reader, datum.address, datum.slot->size));
}

static bool starts_pair(uint16_t unit)
{
    return (unit & SURROGATE_MASK) == HIGH_SURROGATE;
}

/* In pieces, since a string may be longer than a cp_text. */
static char *to_utf8(const uint16_t *units, size_t count, struct cp_arena *arena)
{
    char *whole = cp_arena_alloc(arena, count + 1, UTF8_PER_UNIT), *end = whole;
    for (size_t done = 0, piece; whole && done < count; done += piece) {
        piece = cp_min(count - done, CP_TEXT_MAX / (UTF8_PER_UNIT + 1));
        piece += done + piece < count && starts_pair(units[done + piece - 1]);
        CP_AUTO_TEXT struct cp_text text = {0};
        cp_text_append_utf16(
            &text, (struct cp_span){(const uint8_t *)&units[done], piece * sizeof(*units)});
        if (text.failed)
            return NULL;
        end = mempcpy(end, text.data, text.length);
    }
    return whole;
}

const char *cp_datum_string(struct cp_datum datum, uint32_t limit)
{
    datum = cp_datum_object(datum);
    if (!datum.shape || datum.shape->kind != CP_SHAPE_STRING)
        return NULL;
    uint32_t length = cp_datum_length(datum);
    size_t count = cp_min(length, limit);
    CP_AUTO_FREE uint16_t *units =
        cp_runtime_require(datum.runtime, calloc(count + 1, sizeof(*units)));
    if (!units)
        return NULL;
    struct cp_reader reader = reader_of(datum);
    cp_read_bytes(&reader, datum.address + datum.shape->data_offset, units, count * sizeof(*units));
    if (reader.status)
        return NULL;
    if (count && count < length && starts_pair(units[count - 1]))
        count--;

    return cp_runtime_require(datum.runtime, to_utf8(units, count, datum.runtime->arena));
}

const struct cp_shape *cp_shape_ancestor(struct cp_runtime *runtime, const struct cp_shape *shape,
                                         const char *name_space, const char *definition)
{
    for (unsigned depth = 0; shape && depth < CP_ANCESTOR_MAX; depth++) {
        if (strcmp(shape->definition, definition) == 0 &&
            strcmp(shape->name_space, name_space) == 0)
            return shape;
        if (!shape->parent || runtime->backend->values->shape(runtime, shape->parent, &shape, NULL))
            break;
    }
    return NULL;
}
