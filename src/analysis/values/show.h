/* The contents of one object, or of the instances of a type. The target must be frozen. */
#pragma once

#include "runtime/heap.h"

struct cp_shown {
    struct clrpeek_objects answer;
    const uint8_t *types; /* by index in `heap->types`: which were chosen; NULL for one object */
    size_t type_count;
};

/* CLRPEEK_NOT_FOUND if no object can be there. */
CP_CHECKED cp_status cp_require_in_heap(struct cp_runtime *runtime, uint64_t address,
                                        struct clrpeek_error *error);

/* No limit in `options` is zero but the depth. Each fills in a zeroed record, whose parts live in
 * the runtime's arena. */
CP_CHECKED cp_status cp_show_object(struct cp_runtime *runtime, uint64_t address,
                                    const struct clrpeek_show_options *options,
                                    struct cp_shown *shown, struct clrpeek_error *error);
CP_CHECKED cp_status cp_show_instances(struct cp_runtime *runtime, const char *type,
                                       const struct clrpeek_show_options *options,
                                       struct cp_shown *shown, struct clrpeek_error *error);
