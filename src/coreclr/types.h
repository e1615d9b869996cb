/* The runtime's loaded types. A handle is a MethodTable, or with a tag bit a TypeDesc. */
#pragma once

#include "coreclr/state.h"
#include "format/signature.h"
#include "runtime/type_names.h"

/* In a MethodTable's flags. */
enum {
    CLR_TYPE_GENERICS_MASK = 0x30, /* the low 16 bits are flags only without a component size */
    CLR_TYPE_IS_BYREF_LIKE = 0x1000,
    CLR_TYPE_IS_VECTOR = 0x20000,
    CLR_TYPE_CATEGORY_MASK = 0xc0000,
    CLR_TYPE_CATEGORY_VALUE = 0x40000,
    CLR_TYPE_CATEGORY_ARRAY = 0x80000,
    CLR_TYPE_HAS_REFERENCES = 0x1000000,
};
static const uint32_t CLR_TYPE_HAS_COMPONENT_SIZE = 0x80000000;

struct cp_clr_type {
    uint64_t handle;
    /* CLASS, VALUETYPE, SZARRAY or ARRAY; for a TypeDesc PTR, BYREF, FNPTR, VAR or MVAR. */
    enum cp_element_type element;
    uint64_t module;
    uint32_t token; /* a TypeDef, or for a generic variable a GenericParam */
    uint64_t inner; /* what an array holds, or a pointer points to */
    uint32_t rank;
    /* An array of handles: generic arguments, or a function's result and then its parameters. */
    uint64_t arguments;
    uint32_t argument_count;

    /* The rest is for a MethodTable. */
    uint32_t flags; /* without the component size */
    uint32_t base_size, component_size;
    uint64_t parent, ee_class;
    bool is_continuation; /* the runtime made it, with no metadata */

    /* Of a variant; see continuations/variants.h. The last two are 0 if the first is damaged. */
    uint64_t resume_info, suspended_at, method;

    /* Kept by names.c. */
    struct cp_type_name name;
};

/* Fails unless `handle` really is a type. */
CP_CHECKED cp_status cp_clr_type_get(struct cp_clr *clr, uint64_t handle, struct cp_clr_type **type,
                                     struct clrpeek_error *error);

/* The MethodTable of an object, without the collector's marks. */
uint64_t cp_clr_object_type(struct cp_layout_reader *reader, uint64_t object);

/* Whether `handle` is `ancestor` or derives from it. */
bool cp_clr_type_derives_from(struct cp_layout_reader *reader, uint64_t handle, uint64_t ancestor);
