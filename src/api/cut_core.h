/* A core that was cut off before the runtime's own data. The kernel writes that data near the end,
 * but the crash and each thread's registers at the start. */
#pragma once

#include "api/handles.h"

/* Opens a runtime that has native frames alone, or fails with the core's loss. */
CP_CHECKED cp_status cp_cut_core_open(struct clrpeek_target *target, struct cp_runtime *common,
                                      struct clrpeek_error *error);
