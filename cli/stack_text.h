#pragma once

#include "stack_groups.h"

/* The rest of a line: the method, and where it is in the source. */
void print_frame_line(const struct clrpeek_frame *frame, bool detailed);

/* Unless `all_frames`, recursion and the runtime's unnamed frames are folded. */
void stacks_print(const struct stack_groups *groups, bool all_frames, int32_t crashed_tid);
