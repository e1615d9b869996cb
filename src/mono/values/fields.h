/* The fields of a MonoClass, and what a MonoType holds. */
#pragma once

#include "mono/state.h"
#include "runtime/values.h"

/* A struct need not have a vtable, so a type id is also a MonoClass with this bit added. */
enum {
    CP_MONO_TYPE_IS_CLASS = 1
};

enum cp_mono_field_storage {
    CP_MONO_FIELD_INSTANCE,  /* the offset counts from the object, or from a struct's box */
    CP_MONO_FIELD_STATIC,    /* it counts from the start of the class's statics */
    CP_MONO_FIELD_ELSEWHERE, /* a constant, or a thread or context static */
};

struct cp_mono_field {
    uint64_t owner, type, name; /* a MonoClass, a MonoType and a C string */
    uint32_t offset;
    enum cp_mono_field_storage storage;
};

/* Of the fields that the class itself declares, if the runtime has laid them out. */
uint32_t cp_mono_field_count(struct cp_layout_reader *reader, uint64_t klass);
struct cp_mono_field cp_mono_field_at(struct cp_layout_reader *reader, uint64_t klass,
                                      uint32_t index);

/* From a MonoClassField. */
struct cp_mono_field cp_mono_field_read(struct cp_layout_reader *reader, uint64_t address);

/* NULL if it cannot be read. */
const char *cp_mono_field_name(struct cp_mono *mono, const struct cp_mono_field *field);

/* What a field or variable of this MonoType holds. Its kind is unknown if that cannot be read. The
 * first leaves out the name, and what a byref points to. */
struct cp_slot cp_mono_storage_of_type(struct cp_mono *mono, uint64_t type);
struct cp_slot cp_mono_slot_of_type(struct cp_mono *mono, uint64_t type);

/* Whether a reference starts `offset` bytes into the slot. */
bool cp_mono_holds_reference(struct cp_mono *mono, struct cp_slot slot, uint64_t offset);
