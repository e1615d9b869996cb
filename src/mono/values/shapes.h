/* The shapes of types, from the runtime's own records of classes and fields. */
#pragma once

#include "mono/state.h"
#include "runtime/values.h"

cp_status cp_mono_shape(struct cp_runtime *runtime, uint64_t type, const struct cp_shape **shape,
                        struct clrpeek_error *error);

/* Keeps only the shapes that hold for good: those of the root domain's vtables, and of the classes
 * that they derive from. */
void cp_mono_shapes_sift(struct cp_mono *mono);
