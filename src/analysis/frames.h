/* Turns a back end's frame into the record that users see. */
#pragma once

#include "runtime/backend.h"

/* Its names, offsets and line, managed or native; no registers or variables. `flags` are enum
 * clrpeek_stacks_flags. What cannot be had is noted in the runtime's notes. */
struct clrpeek_frame cp_frame_describe(struct cp_runtime *runtime, const struct cp_frame *frame,
                                       uint64_t flags);

/* That of a frame which has been described, and so has had it opened. NULL if it has none. */
const struct cp_assembly *cp_frame_assembly(const struct cp_runtime *runtime,
                                            const struct clrpeek_frame *frame);
