/* Which types a name stands for, once base classes and interfaces count. */
#pragma once

#include "analysis/type_match.h"
#include "runtime/heap.h"

/* `marks` has a byte for each of the first `count` in `heap->types`. It comes set for those that
 * have instances, and stays set for those whose names fit `wanted` best. `with_subtypes` adds the
 * types that have a base class or an interface which fits as well as that. */
void cp_types_choose(struct cp_heap *heap, const char *wanted, bool with_subtypes, uint8_t *marks,
                     size_t count);

/* What the library's caller holds. */
struct clrpeek_type_filter {
    struct clrpeek_snapshot *snapshot;
    const char *wanted;
    struct cp_map *verdicts; /* by type id */
};

/* Its parts go into the runtime's arena. False if memory runs out. */
CP_CHECKED bool cp_type_filter_init(struct clrpeek_type_filter *filter, struct cp_runtime *runtime,
                                    const char *wanted);

enum clrpeek_kinship cp_type_filter_test(const struct clrpeek_type_filter *filter,
                                         struct cp_runtime *runtime, uint64_t object);
