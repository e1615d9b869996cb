/* Turns a back end's frame into the record that users see. */
#pragma once

#include "runtime/backend.h"

/* Its names, offsets and line, managed or native; no registers or variables. `flags` are enum
 * clrpeek_stacks_flags. What cannot be had is noted in the runtime's notes. */
struct clrpeek_frame cp_frame_describe(struct cp_runtime *runtime, const struct cp_frame *frame,
                                       uint64_t flags);
