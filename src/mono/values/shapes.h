/* The shapes of types, from the runtime's own records of classes and fields. */
#pragma once

#include "runtime/values.h"

cp_status cp_mono_shape(struct cp_runtime *runtime, uint64_t type, const struct cp_shape **shape,
                        struct clrpeek_error *error);
