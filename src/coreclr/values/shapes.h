/* The fields and elements of loaded types. */
#pragma once

#include "coreclr/fields.h"
#include "runtime/values.h"

/* To walk a struct, take the shape of each field's `slot.type` in turn. */
CP_CHECKED cp_status cp_clr_shape(struct cp_runtime *runtime, uint64_t handle,
                                  const struct cp_shape **shape, struct clrpeek_error *error);

/* What an instance field or a static of `type` holds. `metadata` is that of the type's module. */
struct cp_slot cp_clr_slot_of_field(struct cp_clr *clr, const struct cp_clr_type *type,
                                    const struct cp_metadata *metadata,
                                    const struct cp_clr_field *field);
