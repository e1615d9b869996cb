/* A copy of the used parts of a stopped process's stacks. A zeroed one is empty. */
#pragma once

#include "target/process.h"

struct cp_stack_run {
    struct cp_range range;
    size_t offset; /* in `bytes` */
};

struct cp_stack_copy {
    CP_VECTOR(struct cp_stack_run) runs; /* sorted, and without overlap */
    uint8_t *bytes;
    size_t size, capacity;
};

/* Makes room for the usual need ahead of the pause. False when memory runs out. */
CP_CHECKED bool cp_stack_copy_prepare(struct cp_stack_copy *copy, size_t thread_count);

/* Sets `problem` on each thread whose stack is not copied whole. */
CP_CHECKED cp_status cp_stack_copy_take(struct cp_stack_copy *copy, struct cp_process *process,
                                        cp_os_threads *threads, struct clrpeek_error *error);

/* Moves all that `from` holds to `copy`. False when memory runs out. Sort `copy` before any use. */
CP_CHECKED bool cp_stack_copy_absorb(struct cp_stack_copy *copy, struct cp_stack_copy *from);
void cp_stack_copy_sort(struct cp_stack_copy *copy);

void cp_stack_copy_deinit(struct cp_stack_copy *copy);
