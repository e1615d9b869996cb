/* The fields and elements of loaded types. */
#pragma once

#include "coreclr/state.h"
#include "runtime/values.h"

/* To walk a struct, take the shape of each field's `slot.type` in turn. */
CP_CHECKED cp_status cp_clr_shape(struct cp_runtime *runtime, uint64_t handle,
                                  const struct cp_shape **shape, struct clrpeek_error *error);
