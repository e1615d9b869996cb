/* Reading objects by the rows of the class library's table, on any runtime. It needs a held target
 * or a core.
 *
 *     struct cp_datum task = cp_object_at(runtime, address);
 *     uint64_t flags = cp_datum_bits(cp_datum_field(task, CP_FIELD_TASK_FLAGS));
 *
 * Failure passes from step to step: what is reached through a null, unreadable or absent datum is
 * absent too. A field that its type must have, but that is missing or unreadable, is noted as a gap
 * that names it. Use cp_datum_number() where a zero in its place would lead to a finding. */
#pragma once

#include "runtime/values.h"
#include "runtime/window.h"

/* An object, or a field, element or struct inside one. */
struct cp_datum {
    struct cp_runtime *runtime;
    uint64_t address;
    const struct cp_shape *shape; /* set for an object, and for nothing else */
    const struct cp_slot *slot;   /* set for the rest */
};

static inline bool cp_datum_exists(struct cp_datum datum)
{
    return datum.shape || datum.slot;
}

struct cp_datum cp_object_at(struct cp_runtime *runtime, uint64_t address);

/* The same for a word that may be anything, as on a stack without exact roots. What a core lacks on
 * the way is a gap only if the word points into the heap. */
struct cp_datum cp_object_guess(struct cp_runtime *runtime, uint64_t word);

/* The object that a reference refers to. An object is itself. */
struct cp_datum cp_datum_object(struct cp_datum datum);

/* Whether `shape`, which may be NULL, is of this type or derives from it. */
static inline bool cp_shape_is(const struct cp_shape *shape, enum cp_type_id type)
{
    return shape && cp_id_set_has(shape->known_types, type);
}

static inline bool cp_is_instance(struct cp_datum object, enum cp_type_id type)
{
    return cp_shape_is(object.shape, type);
}

/* Of its two fields, the flag lies before the value. */
static inline bool cp_shape_is_nullable(const struct cp_shape *shape)
{
    return shape->field_count == 2 && strcmp(shape->definition, "Nullable`1") == 0 &&
           strcmp(shape->name_space, "System") == 0;
}

/* The shape of an object or a struct; NULL for anything else. */
const struct cp_shape *cp_slot_shape(struct cp_runtime *runtime, const struct cp_slot *slot);

static inline const struct cp_shape *cp_datum_shape(struct cp_datum datum)
{
    return datum.slot ? cp_slot_shape(datum.runtime, datum.slot) : datum.shape;
}

/* A field of a struct, of an object, or of what a reference refers to. It is absent, with no gap,
 * if that is of a type that has no such row. */
struct cp_datum cp_datum_field(struct cp_datum datum, enum cp_field_id id);

/* The object that such a field refers to. */
struct cp_datum cp_datum_follow(struct cp_datum datum, enum cp_field_id id);

/* By a record among the fields of cp_datum_shape(), for the types that a program or its compiler
 * declares. `field` may be NULL. */
struct cp_datum cp_datum_member(struct cp_datum datum, const struct cp_field *field);

/* Each gives NULL if there is none. A derived class's name hides that of its base. */
static inline const struct cp_field *cp_shape_field(const struct cp_shape *shape,
                                                    enum cp_field_id id)
{
    for (size_t i = 0; i < shape->field_count; i++) {
        if (shape->fields[i].id == id)
            return &shape->fields[i];
    }
    return NULL;
}

const struct cp_field *cp_shape_field_named(const struct cp_shape *shape, const char *name);

/* The same, and also by the name that cp_append_field_name() gives. */
const struct cp_field *cp_shape_field_written(const struct cp_shape *shape, const char *name);

/* Finds the object in a static field, or with `thread` in a thread static. False if the field has
 * no storage, which is so both before its first use and if the library lacks it. */
bool cp_static_read(struct cp_runtime *runtime, enum cp_field_id id,
                    const struct cp_os_thread *thread, struct cp_datum *object);

/* Notes a gap that names a field or a static. */
void cp_note_missing_row(struct cp_runtime *runtime, const struct cp_classlib_row *row);

/* The same for a field that `shape` lacks, if it must have it. */
void cp_note_missing_field(struct cp_runtime *runtime, const struct cp_shape *shape,
                           enum cp_field_id id);

/* For a caller that knows that the static must be in use. */
void cp_note_missing_static(struct cp_runtime *runtime, enum cp_field_id id);

/* Of an array or string, or a reference to one. The index is flat, and is checked. */
uint32_t cp_datum_length(struct cp_datum datum);
struct cp_datum cp_datum_element(struct cp_datum datum, uint64_t index);

/* A number, sign-extended if it is signed, or the address in a reference or pointer. */
uint64_t cp_slot_bits(struct cp_runtime *runtime, uint64_t address, const struct cp_slot *slot);

static inline uint64_t cp_datum_bits(struct cp_datum datum)
{
    if (datum.shape)
        return datum.address;
    return datum.slot ? cp_slot_bits(datum.runtime, datum.address, datum.slot) : 0;
}

/* Sign-extends the low bytes of `bits` if the slot is signed, and zero-extends them otherwise. */
static inline uint64_t cp_slot_extend(const struct cp_slot *slot, uint64_t bits)
{
    if (slot->size == 0 || slot->size >= sizeof(bits))
        return bits;
    uint64_t sign = UINT64_C(1) << (8 * slot->size - 1);
    bits &= 2 * sign - 1;
    return slot->kind == CP_SLOT_SIGNED ? (bits ^ sign) - sign : bits;
}

static inline bool cp_slot_is_number(const struct cp_slot *slot)
{
    return slot->size && slot->size <= sizeof(uint64_t);
}

/* And no enum. */
static inline bool cp_slot_is_plain_integer(const struct cp_slot *slot)
{
    return (slot->kind == CP_SLOT_SIGNED || slot->kind == CP_SLOT_UNSIGNED) && !slot->type &&
           cp_slot_is_number(slot);
}

/* The bits in what cp_datum_field() gives. False if that is absent. The second takes a short cut
 * for an object in the window, since a sweep asks this of millions. */
CP_CHECKED bool cp_datum_read_number(struct cp_datum datum, enum cp_field_id id, uint64_t *number);

CP_CHECKED static inline bool cp_datum_number(struct cp_datum datum, enum cp_field_id id,
                                              uint64_t *number)
{
    bool is_class = datum.shape && datum.shape->kind == CP_SHAPE_CLASS;
    const struct cp_field *field = is_class ? cp_shape_field(datum.shape, id) : NULL;
    if (!field || !cp_slot_is_number(&field->slot) ||
        !cp_window_word(datum.runtime->window, datum.address + field->offset, number))
        return cp_datum_read_number(datum, id, number);
    *number = cp_slot_extend(&field->slot, *number);
    return true;
}

static inline uint64_t cp_datum_number_or_zero(struct cp_datum datum, enum cp_field_id id)
{
    uint64_t number;
    return cp_datum_number(datum, id, &number) ? number : 0;
}

/* A string, or a reference to one, as UTF-8 in the snapshot's arena; otherwise NULL. No more than
 * `limit` UTF-16 units are read. */
const char *cp_datum_string(struct cp_datum datum, uint32_t limit);

/* The library's own class among `shape` and its ancestors, or NULL if it is not of this type. */
const struct cp_shape *cp_shape_ancestor(struct cp_runtime *runtime, const struct cp_shape *shape,
                                         enum cp_type_id type);
