#pragma once

#include "stack_groups.h"

/* Unless `all_frames`, recursion and the runtime's unnamed frames are folded. */
void stacks_print(const struct stack_groups *groups, bool all_frames, int32_t crashed_tid);
