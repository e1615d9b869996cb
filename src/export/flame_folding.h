/* The frames of a sampled stack that tell its reader something.
 *
 * A stack of a real service is a hundred frames deep, and few of them say what is being done. So
 * this keeps the user's own frames, and below the last of those, the frame at which each further
 * assembly is entered. The innermost method stays, so that time is still charged to where it was
 * spent. The flame graph and `top` both show stacks this way until they are asked for all. */
#pragma once

#include <clrpeek/profile.h>
#include <stdbool.h>

/* A method whose assembly could not be judged is treated as the user's, and so is never hidden. */
static inline bool cp_may_be_users(const struct clrpeek_function *function)
{
    return function->origin == CLRPEEK_ORIGIN_USER ||
           (function->kind == CLRPEEK_FUNCTION_MANAGED &&
            function->origin == CLRPEEK_ORIGIN_UNKNOWN && !function->flags);
}

/* See clrpeek_sampled_stack_fold(). */
size_t cp_sampled_stack_fold(const struct clrpeek_sampled_stack *stack,
                             const struct clrpeek_location **shown);
