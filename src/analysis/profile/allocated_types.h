/* The types of objects that a running target allocates, as frames of a profile. */
#pragma once

#include "analysis/profile/meter.h"
#include "analysis/profile/side_runtime.h"
#include "runtime/allocations.h"
#include "target/sampling/sample_view.h"

struct cp_allocated_type {
    struct cp_heap_type shape;
    const struct clrpeek_location *location; /* NULL for free space, and if it has no name */
};

struct cp_allocated_types {
    struct cp_side_runtime side;

    /* Private. */
    struct cp_places *places;
    struct cp_map known; /* by id */
    bool has_unloadable;
    struct cp_sample idle; /* shown while there is no other */
    struct cp_sample_view view;
};

/* `types` is zeroed, and stays where it is. Close it even after a failure. */
CP_CHECKED cp_status cp_allocated_types_open(struct cp_allocated_types *types,
                                             const struct cp_meter_terms *terms,
                                             struct clrpeek_error *error);

/* What is read through `side` from now on is no older than this call. Records of types last until
 * the next. */
CP_CHECKED cp_status cp_allocated_types_catch_up(struct cp_allocated_types *types,
                                                 struct clrpeek_error *error);

/* NULL if `id`, which may be any bits, is no type. */
const struct cp_allocated_type *cp_allocated_type_of(struct cp_allocated_types *types, uint64_t id);

/* What a thread was making when it added to its counter. NULL if that is unknown. */
const struct clrpeek_location *cp_allocated_types_find(struct cp_allocated_types *types,
                                                       const struct cp_sample *hit);

void cp_allocated_types_close(struct cp_allocated_types *types);
