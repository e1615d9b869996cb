/* The stacks of one profile, with their counts and weights. Every way of sampling fills it in the
 * same steps: resolve a sample into `stack`, edit that, file it, and count it. */
#pragma once

#include "analysis/profile/call_tree.h"
#include "analysis/profile/resolver.h"

/* Zeroed, but for the first three. */
struct cp_stack_table {
    struct cp_resolver *resolver;
    bool by_thread;

    struct cp_places threads; /* their names, as labels */
    struct cp_places places;
    /* The outermost node of a stack is twice the number of its thread's name, and one more if the
     * thread was idle. The others are locations. */
    struct cp_call_tree tree;
    struct cp_resolved_stack stack; /* has room for the deepest in the tree */

    uint64_t samples, weight, broken, truncated, crowded_out;
    struct clrpeek_error first_break;
};

/* A stack's place in the tree, and how it ended. It is never 0. */
typedef uint32_t cp_stack_id;

/* Leaves `stack` with no frames, for what has none. */
void cp_stack_table_begin_empty(struct cp_stack_table *table);

/* Takes off the native frames around the outermost method, which only start a thread. */
void cp_stack_table_trim_start(struct cp_stack_table *table);

/* Takes off the runtime's frames inside the innermost method. `wrappers` are the starts of the
 * names of more methods that count as the runtime's. A NULL ends the list, or is none. */
void cp_stack_table_trim_end(struct cp_stack_table *table, const char *const *wrappers);

/* Makes it the innermost frame. False if memory runs out, or ran out for `location`. */
CP_CHECKED bool cp_stack_table_extend(struct cp_stack_table *table,
                                      const struct clrpeek_location *location);

/* For `stack`, which has a frame, as that of this thread. 0 if memory runs out. */
cp_stack_id cp_stack_table_file(struct cp_stack_table *table, int32_t tid, uint64_t samples);

void cp_stack_table_count(struct cp_stack_table *table, cp_stack_id id, uint64_t samples,
                          uint64_t weight);

/* Zeroes the counts. True if the ids so far are no longer valid. */
bool cp_stack_table_clear(struct cp_stack_table *table);

void cp_stack_table_deinit(struct cp_stack_table *table);
