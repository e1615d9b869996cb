/* Threads whose stacks read the same. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdbool.h>

struct stack_group {
    const struct clrpeek_thread *const *threads; /* by tid */
    size_t count;
};

struct stack_groups {
    struct stack_group *groups;
    size_t count;
    const struct clrpeek_thread **storage;
};

/* With `merged`, the crashed thread stands alone and first, and then the largest group. Without it,
 * each thread is a group, in the order given. */
struct stack_groups stack_groups_make(const struct clrpeek_stacks *stacks, bool merged,
                                      int32_t crashed_tid);
void stack_groups_free(struct stack_groups *groups);

/* Zero for the same place in the same method, whichever tier compiled it, with equal variables. */
int compare_frames(const struct clrpeek_frame *a, const struct clrpeek_frame *b);
