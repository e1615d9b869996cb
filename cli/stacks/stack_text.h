#pragma once

#include "common/terminal.h"
#include "stacks/stack_groups.h"

/* Its id and name, and the id that it has inside its container. */
void print_thread_identity(const struct clrpeek_thread *thread, enum style style);

/* The rest of a line: the method, and where it is in the source. */
void print_frame_line(const struct clrpeek_frame *frame, bool detailed);

/* If the frames at `first` repeat those before them, prints one line for that and counts them. */
size_t fold_recursion(const struct clrpeek_frame *const *frames, size_t count, size_t first);

enum stacks_print_flags {
    STACKS_ALL_FRAMES =
        1 << 0, /* otherwise recursion and the runtime's unnamed frames are folded */
    STACKS_NO_MESSAGES = 1 << 1, /* of exceptions */
};

void stacks_print(const struct stack_groups *groups, unsigned flags, int32_t crashed_tid);
