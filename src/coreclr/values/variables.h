/* A frame's arguments and locals: what they are called, and what they hold. */
#pragma once

#include "runtime/values.h"

CP_CHECKED cp_status cp_clr_frame_variables(struct cp_runtime *runtime,
                                            const struct cp_frame *frame,
                                            const struct clrpeek_frame *record,
                                            cp_variable_visitor *visit, void *context,
                                            struct clrpeek_error *error);
