/* Every thread's mixed stack, with names and lines. */
#pragma once

#include "runtime/backend.h"

/* The answer lives in the runtime's arena. */
CP_CHECKED cp_status cp_stacks_walk(struct cp_runtime *runtime,
                                    const struct clrpeek_stacks **stacks,
                                    struct clrpeek_error *error);
