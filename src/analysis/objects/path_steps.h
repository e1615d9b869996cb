/* The steps of a path of fields. Names are joined by dots, and an index such as `[3]` follows the
 * step before it directly. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"

struct cp_path_step {
    const char *name; /* as it was written: `Key` or `[3]` */
    bool is_index;
    uint64_t index;
    struct cp_map meanings; /* empty; field_path.c keeps them, by the address of a shape */
};

typedef CP_VECTOR(struct cp_path_step) cp_path_steps;

/* Appends them, with their names in `arena`. */
CP_CHECKED cp_status cp_path_parse(const char *text, struct cp_arena *arena, cp_path_steps *steps,
                                   struct clrpeek_error *error);
