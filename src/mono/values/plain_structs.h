/* Mono takes the size of a struct without references from an AOT image, and may never lay its
 * fields out. Then that is done here, from the metadata. */
#pragma once

#include "mono/state.h"
#include "runtime/values.h"

/* Fills in the fields of the struct with this TypeDef, whose size `shape` already has. The structs
 * within it are added to `shapes`, under invented ids. False if it cannot be done for certain. */
bool cp_mono_lay_out_struct(struct cp_mono *mono, struct cp_map *shapes, uint64_t image,
                            uint32_t token, struct cp_shape *shape);
