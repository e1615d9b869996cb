#pragma once

#include "stack_groups.h"

/* The rest of a line: the method, and where it is in the source. */
void print_frame_line(const struct clrpeek_frame *frame, bool detailed);

/* If the frames at `first` repeat those before them, prints one line for that and counts them. */
size_t fold_recursion(const struct clrpeek_frame *const *frames, size_t count, size_t first);

/* Unless `all_frames`, recursion and the runtime's unnamed frames are folded. */
void stacks_print(const struct stack_groups *groups, bool all_frames, int32_t crashed_tid);
