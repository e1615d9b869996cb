/* Types and signatures, interned: two are the same exactly if their addresses are.
 *
 * A generic variable is only a number, whose meaning comes from the worker's scope. So a token
 * stands for the same type in every method, and is resolved once. Custom modifiers are dropped. */
#pragma once

#include "ilverify/flags.h"
#include "ilverify/worker.h"

/* How a value is held on the evaluation stack (ECMA-335 III.1.1). */
enum cp_il_kind {
    CP_KIND_ANY, /* its type is not known, so it passes every check */
    CP_KIND_INT32,
    CP_KIND_INT64,
    CP_KIND_NATIVE,
    CP_KIND_FLOAT,
    CP_KIND_OBJECT,
    CP_KIND_ADDRESS,
    CP_KIND_VALUE, /* a struct, or a generic variable */
};

/* A type has the traits of all its parts. */
enum cp_il_trait {
    CP_TRAIT_UNKNOWN = 1 << 0, /* a reference is missing */
    CP_TRAIT_DAMAGED = 1 << 1,
};

/* A signature's `number`: an enum cp_convention, these flags, and its generic arity. */
enum {
    CP_CALL_CONVENTION_MASK = 0xf,
    CP_CALL_HAS_THIS = 0x20,
    CP_CALL_EXPLICIT_THIS = 0x40,
    CP_CALL_ARITY_SHIFT = 8,
};

struct cp_il_types {
    struct cp_il_type **items;
    uint32_t count;
};

struct cp_il_type {
    /* What tells it from others. An instance of a generic type is a CLASS or VALUETYPE with parts,
     * a method's signature is a FNPTR, and a bare list is a SENTINEL. */
    uint8_t element;
    uint32_t number; /* a variable's index, an array's rank, or as above */
    struct cp_definition definition;
    /* Generic arguments; or the element; or the result and then the parameters. */
    struct cp_il_types parts;

    uint8_t kind;   /* enum cp_il_kind */
    uint8_t stored; /* `element`, but an enum's is its number's */
    uint8_t traits, depth;
    uint32_t flags;                            /* of its definition */
    uint32_t arity;                            /* likewise */
    uint32_t type_variables, method_variables; /* how many the scope must have */

    /* Worked out on demand. */
    uint8_t base_state, interface_state, ref_struct_state;
    struct cp_il_type *base, *address;
    struct cp_il_types interfaces;
    uint32_t sound_in, accessible_in; /* the last scope that it passed each check in */
    uint32_t searched_for;            /* the last struct that its fields were searched for */
    const char *name;
    struct cp_il_type *next; /* with the same hash */
};

/* What a worker has resolved in one module. */
struct cp_il_module {
    const struct cp_metadata *metadata;
    void **rows[CP_TABLE_COUNT];
    struct cp_map blobs;
};

void cp_il_types_init(struct cp_il_worker *worker);

/* Where the meaning of a token is kept. The token's row exists. */
void **cp_il_cache_of(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                      uint32_t token);

/* A TypeDef, TypeRef or TypeSpec. A generic definition has no parts. Like the functions below, it
 * never gives NULL: look at the traits. */
struct cp_il_type *cp_il_type_of(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                                 uint32_t token);

/* A TypeDef as its own code sees it, with variables for arguments. */
struct cp_il_type *cp_il_own_type(struct cp_il_worker *worker, struct cp_definition definition);

/* A type of namespace System in the core library. */
struct cp_il_type *cp_il_system_type(struct cp_il_worker *worker, const char *name);

enum cp_il_blob {
    CP_BLOB_METHOD,
    CP_BLOB_FIELD,
    CP_BLOB_TYPE,
    CP_BLOB_LOCALS,
    CP_BLOB_ARGUMENTS,
};

struct cp_il_type *cp_il_signature(struct cp_il_worker *worker, const struct cp_metadata *metadata,
                                   enum cp_column column, uint32_t row, enum cp_il_blob form);

/* What a MemberRef or stand-alone signature holds, going by its first byte. */
enum cp_il_blob cp_il_blob_form(const struct cp_metadata *metadata, enum cp_column column,
                                uint32_t row);

struct cp_il_type *cp_il_compose(struct cp_il_worker *worker, enum cp_element_type element,
                                 uint32_t number, struct cp_il_types parts);
struct cp_il_type *cp_il_address_of(struct cp_il_worker *worker, struct cp_il_type *type);
struct cp_il_type *cp_il_array_of(struct cp_il_worker *worker, struct cp_il_type *type);

/* Variables that have no argument stay as they are. */
struct cp_il_type *cp_il_substitute(struct cp_il_worker *worker, struct cp_il_type *type,
                                    struct cp_il_types type_arguments,
                                    struct cp_il_types method_arguments);

/* A type or signature that `owner`'s definition holds, as that instance has it. */
struct cp_il_type *cp_il_as_seen_by(struct cp_il_worker *worker, struct cp_il_type *type,
                                    const struct cp_il_type *owner);

/* As ILAsm spells it, without assemblies. */
const char *cp_il_type_name(struct cp_il_worker *worker, struct cp_il_type *type);

bool cp_il_is_system(const struct cp_il_type *type, const char *name);

static inline struct cp_il_type *cp_il_inner(const struct cp_il_type *type)
{
    return type->parts.items[0];
}

static inline bool cp_il_is_variable(const struct cp_il_type *type)
{
    return type->element == CP_ELEMENT_VAR || type->element == CP_ELEMENT_MVAR;
}

static inline bool cp_il_is_array(const struct cp_il_type *type)
{
    return type->element == CP_ELEMENT_SZARRAY || type->element == CP_ELEMENT_ARRAY;
}

static inline bool cp_il_is_pointer(const struct cp_il_type *type)
{
    return type->element == CP_ELEMENT_PTR || type->element == CP_ELEMENT_FNPTR;
}

static inline bool cp_il_is_value_type(const struct cp_il_type *type)
{
    return type->kind != CP_KIND_ANY && type->kind != CP_KIND_OBJECT &&
           type->kind != CP_KIND_ADDRESS && !cp_il_is_variable(type) && !cp_il_is_pointer(type);
}

static inline bool cp_il_same_definition(const struct cp_il_type *a, const struct cp_il_type *b)
{
    return a->definition.token && a->definition.token == b->definition.token &&
           a->definition.metadata == b->definition.metadata;
}

/* Whether nothing can be said of the type. A check that asks this then passes. */
static inline bool cp_il_is_unknown(struct cp_il_worker *worker, const struct cp_il_type *type)
{
    if (type->traits)
        worker->met_unknown = true;
    return type->traits;
}
