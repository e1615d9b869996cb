/* Finding the objects of chosen types. */
#pragma once

#include "runtime/heap.h"

typedef CP_VECTOR(uint64_t) cp_addresses;

/* Takes a census unless there is one, and gives a zeroed mark for each type in `heap->types`. */
CP_CHECKED cp_status cp_instances_prepare(struct cp_heap *heap, uint8_t **marks, size_t *type_count,
                                          struct clrpeek_error *error);

uint64_t cp_instances_count(const struct cp_heap *heap, uint32_t type);

/* Appends, by address, the first `limit` objects whose types are marked. */
CP_CHECKED cp_status cp_instances_list(struct cp_heap *heap, const uint8_t *marks,
                                       size_t type_count, uint64_t limit, cp_addresses *found,
                                       struct clrpeek_error *error);

/* All three steps, for every class or boxed struct that `is_wanted` accepts. */
struct cp_shape;
CP_CHECKED cp_status cp_instances_by_shape(struct cp_heap *heap,
                                           bool (*is_wanted)(struct cp_runtime *runtime,
                                                             const struct cp_shape *shape),
                                           cp_addresses *found, struct clrpeek_error *error);
