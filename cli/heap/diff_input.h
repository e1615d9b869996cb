/* One side of `diff`, in the shape of the answer of `heap --json`. */
#pragma once

#include "common/inspection.h"

/* `name` is a target, or a file with a saved answer. The result has a list of `types`, each with a
 * name, count and bytes, and `objects`, `bytes`, `complete` and `warnings`. On failure it is NULL,
 * the reason has been printed, and `*failure` is the exit code. */
json_t *diff_input_read(const struct arguments *arguments, const char *name,
                        enum exit_code *failure);

/* 0 if it is absent. */
static inline int64_t member_number(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}
