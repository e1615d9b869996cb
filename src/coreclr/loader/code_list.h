/* All the code of methods that the runtime has compiled, or has taken from a ReadyToRun image. */
#pragma once

#include "coreclr/state.h"
#include "runtime/modules.h"

CP_CHECKED cp_status cp_clr_code_visit(struct cp_clr *clr, cp_code_visitor *visit, void *context,
                                       struct clrpeek_error *error);
