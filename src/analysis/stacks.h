/* Every thread's mixed stack, with names and lines. */
#pragma once

#include "runtime/backend.h"

/* Leaves out each thread's managed id, name and exception. */
#define CP_STACK_FRAMES_ONLY (UINT64_C(1) << 63)
/* Adds frames for inlined calls, where the runtime has noted them. */
#define CP_STACK_INLINED (UINT64_C(1) << 62)
/* Adds the logical callers of resumed methods. */
#define CP_STACK_AWAITING (UINT64_C(1) << 61)

/* `flags` are enum clrpeek_stacks_flags, and the above. The answer lives in the runtime's arena. */
CP_CHECKED cp_status cp_stacks_walk(struct cp_runtime *runtime, uint64_t flags,
                                    const struct clrpeek_stacks **stacks,
                                    struct clrpeek_error *error);

/* Whether CP_STACK_AWAITING would add to them. */
bool cp_stacks_have_resumed_method(const struct cp_runtime *runtime,
                                   const struct clrpeek_stacks *stacks);
