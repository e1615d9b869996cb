/* What a method's signatures say of its variables, wherever they are kept: in a frame, or in a
 * continuation. */
#pragma once

#include "coreclr/methods.h"
#include "coreclr/modules.h"
#include "runtime/values.h"

/* A method's variables, in the order of their numbers, without places or the names of locals. */
struct cp_clr_declarations {
    const struct cp_clr_method *method;
    struct cp_variable *variables;
    size_t count;
};

/* For a method that has a token, and whose module has an image. */
CP_CHECKED cp_status cp_clr_declarations_of(struct cp_clr *clr, const struct cp_clr_module *module,
                                            const struct cp_clr_method *method,
                                            const struct cp_clr_declarations **all,
                                            struct clrpeek_error *error);
