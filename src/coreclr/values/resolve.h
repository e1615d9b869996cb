/* From a type in a signature to the type that the runtime has loaded for it. */
#pragma once

#include "coreclr/methods.h"
#include "runtime/values.h"

/* Whose signature it is: tokens are those of the type's module, and generic variables stand for the
 * arguments of the type and of the method. */
struct cp_clr_scope {
    const struct cp_clr_type *type;
    const struct cp_clr_method *method; /* NULL for a field */
};

/* The handle of a primitive, class or struct; 0 for the rest, and if it is not loaded. Where an
 * exact instantiation is not loaded, it is the shared one, which has the same layout. */
uint64_t cp_clr_resolve(struct cp_clr *clr, struct cp_clr_scope scope,
                        const struct cp_sig_type *signature);

/* What a variable of that type holds, without a name. A struct that is not loaded has no size. */
struct cp_slot cp_clr_slot_of_signature(struct cp_clr *clr, struct cp_clr_scope scope,
                                        const struct cp_sig_type *signature);
struct cp_slot cp_clr_slot_of_handle(struct cp_clr *clr, uint64_t handle);

/* The MethodTable that an instantiation shares its code and layout with; often itself. */
uint64_t cp_clr_canonical_type(struct cp_clr *clr, const struct cp_clr_type *type);
