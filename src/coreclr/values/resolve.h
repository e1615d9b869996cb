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

/* What a variable of that type holds, without a name. A struct that is not loaded has no size. */
struct cp_slot cp_clr_slot_of_signature(struct cp_clr *clr, struct cp_clr_scope scope,
                                        const struct cp_sig_type *signature);
struct cp_slot cp_clr_slot_of_handle(struct cp_clr *clr, uint64_t handle);
