/* C# names for loaded types and methods. Where a name cannot be had, a gap is noted and the result
 * is NULL. */
#pragma once

#include "coreclr/methods.h"

const char *cp_clr_type_name(struct cp_clr *clr, uint64_t handle);

/* A type in a signature of `type` or, unless that is NULL, of its `method`. */
const char *cp_clr_signature_name(struct cp_clr *clr, const struct cp_clr_type *type,
                                  const struct cp_clr_method *method,
                                  const struct cp_sig_type *signature);

/* Where code is shared between instantiations, the generic parameter's own name stands. */
const char *cp_clr_method_name(struct cp_clr *clr, struct cp_clr_method *method);

/* The same for a record that no cache holds. Like a signature's name, it is in the current arena,
 * whereas the others last as long as the snapshot. */
const char *cp_clr_method_spell(struct cp_clr *clr, const struct cp_clr_method *method);
