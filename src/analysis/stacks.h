/* Every thread's mixed stack, with names and lines. */
#pragma once

#include "runtime/backend.h"

/* `flags` are enum clrpeek_stacks_flags. The answer lives in the runtime's arena. */
CP_CHECKED cp_status cp_stacks_walk(struct cp_runtime *runtime, uint64_t flags,
                                    const struct clrpeek_stacks **stacks,
                                    struct clrpeek_error *error);
