/* Which instantiation a frame of shared generic code is running for. */
#pragma once

#include "coreclr/methods.h"
#include "coreclr/walk.h"

/* `method`, which is the frame's, with its real type and arguments. That is `method` itself if the
 * code is not shared, or the frame no longer knows. */
struct cp_clr_method *cp_clr_actual_method(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                           struct cp_clr_method *method);
