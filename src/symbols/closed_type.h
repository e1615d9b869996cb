/* Types with their generic arguments filled in, and only as much detail as decides how a value is
 * stored: every class and array is CP_ELEMENT_OBJECT, and needs no definition. */
#pragma once

#include "format/signature.h"
#include "symbols/references.h"

struct cp_closed_types {
    const struct cp_closed_type *items;
    uint32_t count;
};

struct cp_closed_type {
    /* A number, VOID, OBJECT, BYREF or VALUETYPE. A pointer is CP_ELEMENT_I, and an enum is still a
     * VALUETYPE. */
    enum cp_element_type element;
    bool mentions_reference; /* it is one, or has one among its generic arguments, however deep */
    struct cp_definition definition; /* of a VALUETYPE */
    struct cp_closed_types arguments;
};

#define CP_CLOSED_REFERENCE                                                                        \
    ((struct cp_closed_type){.element = CP_ELEMENT_OBJECT, .mentions_reference = true})

/* What the tokens and variables in a signature stand for. */
struct cp_type_context {
    const struct cp_metadata *metadata;
    struct cp_closed_types type_arguments, method_arguments;
};

struct cp_type_resolver {
    struct cp_references *references;
    struct cp_arena *arena; /* holds the results */
    struct clrpeek_error *error;
};

CP_CHECKED cp_status cp_close_type(const struct cp_type_resolver *resolver,
                                   const struct cp_type_context *context,
                                   const struct cp_sig_type *type, struct cp_closed_type *closed);

/* A class or value type, given its definition. */
struct cp_closed_type cp_close_definition(struct cp_definition definition,
                                          struct cp_closed_types arguments);

bool cp_definition_is(struct cp_definition definition, const char *name_space, const char *name);
bool cp_definition_is_enum(struct cp_definition definition);

/* Parses a list such as "int, Shop.Point, KeyValuePair<string, long?>". A name may leave out its
 * namespace. It is looked for in `home` and what that refers to, then in all that `references`
 * knows. */
CP_CHECKED cp_status cp_parse_closed_types(const struct cp_type_resolver *resolver,
                                           const struct cp_metadata *home, const char *text,
                                           struct cp_closed_types *types);
