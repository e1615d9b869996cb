/* Spelling each loaded type's name once. A name holds those of other types, so spelling recurses.
 *
 * A type that is nested too deeply has no name. That is judged by the type itself, and not by how
 * deep the recursion happened to be, which depends on what was named before. */
#pragma once

#include "base/text.h"
#include "runtime/cache.h"

/* Kept with each type. Zeroed, it has not been tried. */
struct cp_type_name {
    struct cp_once spelling;
    const char *text; /* NULL while it is being spelt, which also ends a cycle */
    unsigned height;  /* 1 if it holds no other name */
};

/* For one outermost name. Zeroed, but for the first two. */
struct cp_type_namer {
    struct cp_runtime *runtime;
    /* It gets the names inside from cp_type_name_get(), and fails the text if one has none. */
    void (*spell)(struct cp_type_namer *namer, uint64_t type, struct cp_text *text);
    unsigned depth, height;
    bool is_too_deep;
};

/* It lasts as long as the snapshot. NULL if the type has none. */
const char *cp_type_name_get(struct cp_type_namer *namer, uint64_t type, struct cp_type_name *name);
