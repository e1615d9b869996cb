/* The answer of `methods`, for people and as JSON. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "print/print.h"

void methods_print(struct cp_sink *out, const struct clrpeek_methods *methods);
void methods_write_json(struct cp_sink *out, const struct clrpeek_methods *methods);

static inline bool methods_is_on_stack(const struct clrpeek_passing *passing)
{
    return !passing->register_count && passing->role != CLRPEEK_PASSING_RESULT;
}
