/* Profiles in the formats that other tools read.
 *
 * A writer is given plain records and a way to visit the stacks, and never sees a target. Any
 * failure latches in its sink, a lack of memory included. */
#pragma once

#include <clrpeek/profile.h>

#include "print/print.h"

struct cp_recording {
    const struct clrpeek_profile *profile;
    /* As clrpeek_profiler_visit(). */
    void (*visit)(void *stacks, clrpeek_sampled_stack_visitor *visitor, void *context);
    void *stacks;

    const char *title;
    const struct clrpeek_process *process;
    const char *program; /* the name of the process that may be shown */
};

void cp_write_flame_graph(struct cp_sink *out, const struct cp_recording *recording);
void cp_write_folded(struct cp_sink *out, const struct cp_recording *recording);
void cp_write_pprof(struct cp_sink *out, const struct cp_recording *recording);
void cp_write_speedscope(struct cp_sink *out, const struct cp_recording *recording);

/* What a stack counts for in a format that has one number: its samples if all weigh the same, or
 * else its bytes or nanoseconds. */
static inline uint64_t cp_stack_amount(const struct clrpeek_profile *profile,
                                       const struct clrpeek_sampled_stack *stack)
{
    return profile->kind == CLRPEEK_PROFILE_OF_TIME ? stack->samples : stack->weight;
}

/* Without its folders, which may be those of Windows. */
static inline const char *cp_source_file_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        name = *path == '/' || *path == '\\' ? path + 1 : name;
    return name;
}
