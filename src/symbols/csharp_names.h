/* Types and methods, spelt as in C#. Damaged metadata sets the text's `failed`. */
#pragma once

#include "base/text.h"
#include "format/signature.h"

struct cp_metadata;

/* Generic arguments, already spelt. Where one is NULL or missing, the parameter's own name stands.
 * A nested type's arguments begin with those of the types around it. */
struct cp_type_arguments {
    const char *const *names;
    size_t count;
};

struct cp_name_scope {
    /* From cp_assembly_metadata. May be NULL for a signature that holds no token. */
    const struct cp_metadata *metadata;
    struct cp_type_arguments type_arguments, method_arguments;
    /* Spells a CP_ELEMENT_INTERNAL type. With `arguments`, it is the definition of a generic type,
     * to be spelt as that instance. May be NULL. */
    void (*name_handle)(void *context, uint64_t handle, struct cp_type_arguments arguments,
                        struct cp_text *text);
    void *context;
    /* For a bare signature: whose generic parameters it refers to. Without these tokens, one that
     * has no argument is spelt as in IL, `!0` or `!!0`. */
    uint32_t type, method;
};

/* A TypeDef, with the scope's type arguments: `Shop.Outer<int>.Inner`, `string`, `int?`. */
void cp_name_type_def(struct cp_text *text, const struct cp_name_scope *scope, uint32_t token);

void cp_name_sig_type(struct cp_text *text, const struct cp_name_scope *scope,
                      const struct cp_sig_type *type);

/* `[,]`. A vector has rank 0, and any other array of one dimension is `[*]`. */
void cp_name_brackets(struct cp_text *text, uint64_t rank);

/* `(Shop.Item, int)` */
void cp_name_parameters(struct cp_text *text, const struct cp_name_scope *scope,
                        const struct cp_sig_method *method);

/* A MethodDef: `Shop.Cart.Add(Shop.Item, int)`. What the compiler generated for an async method,
 * iterator, lambda or local function is named after the method that the user wrote. */
void cp_name_method_def(struct cp_text *text, const struct cp_name_scope *scope, uint32_t token);
