/* Reading objects by the names of their fields, on any runtime. It needs a held target or a core.
 *
 *     struct cp_datum task = cp_object_at(runtime, address);
 *     uint64_t flags = cp_datum_bits(cp_datum_field(task, "m_stateFlags"));
 *
 * Failure passes from step to step: what is reached through a null, unreadable or absent datum is
 * absent too, and reads as zero. Check cp_datum_exists() where zero would mislead. */
#pragma once

#include "runtime/values.h"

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

/* The object that a reference refers to. An object is itself. */
struct cp_datum cp_datum_object(struct cp_datum datum);

/* A field of a struct, of an object, or of what a reference refers to. Where a derived class hides
 * a name, its field is the one. `names` are alternatives, as in "_items|items". */
struct cp_datum cp_datum_field(struct cp_datum datum, const char *names);

/* The same field as a record of its type, or NULL. */
const struct cp_field *cp_shape_field(const struct cp_shape *shape, const char *names);

/* Of an array or string, or a reference to one. The index is flat, and is checked. */
uint32_t cp_datum_length(struct cp_datum datum);
struct cp_datum cp_datum_element(struct cp_datum datum, uint64_t index);

/* A number, sign-extended if it is signed, or the address in a reference or pointer. */
uint64_t cp_datum_bits(struct cp_datum datum);

/* Sign-extends the low bytes of `bits` if the slot is signed, and zero-extends them otherwise. */
uint64_t cp_slot_extend(const struct cp_slot *slot, uint64_t bits);

/* A string, or a reference to one, as UTF-8 in the snapshot's arena; otherwise NULL. No more than
 * `limit` UTF-16 units are read. */
const char *cp_datum_string(struct cp_datum datum, uint32_t limit);

/* The first of `shape` and its ancestors that has this name in the metadata, or NULL. */
const struct cp_shape *cp_shape_ancestor(struct cp_runtime *runtime, const struct cp_shape *shape,
                                         const char *name_space, const char *definition);
