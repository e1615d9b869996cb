/* The JIT's list of the variables that a runtime-async method saves at each of its awaits, as a
 * pure decoder. It mirrors DoAsyncSuspensionPoints and DoAsyncVars in vm/debuginfostore.cpp. */
#pragma once

#include "base/bits.h"

struct cp_clr_saved_variable {
    int32_t variable; /* numbered as in values/locations.h */
    uint32_t offset;  /* from the start of the continuation */
};

struct cp_clr_saved_variables {
    struct cp_bits bits; /* `failed` tells damage from the end */
    uint32_t remaining;
};

/* Those of the suspension point at `native_offset`. It has failed if there is no such point. */
struct cp_clr_saved_variables cp_clr_saved_variables_at(struct cp_span bytes,
                                                        uint32_t native_offset);

bool cp_clr_saved_variables_next(struct cp_clr_saved_variables *all,
                                 struct cp_clr_saved_variable *saved);
