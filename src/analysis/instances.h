/* Finding the objects of chosen types. */
#pragma once

#include "runtime/heap.h"

typedef CP_VECTOR(uint64_t) cp_addresses;

/* Takes a census unless there is one, and gives a zeroed mark for each type in `heap->types`. */
CP_CHECKED cp_status cp_instances_prepare(struct cp_heap *heap, uint8_t **marks, size_t *type_count,
                                          struct clrpeek_error *error);

/* Appends, by address, the first `limit` objects whose types are marked. */
CP_CHECKED cp_status cp_instances_list(struct cp_heap *heap, const uint8_t *marks,
                                       size_t type_count, uint64_t limit, cp_addresses *found,
                                       struct clrpeek_error *error);

struct cp_shape;
typedef bool cp_shape_filter(struct cp_runtime *runtime, const struct cp_shape *shape);

/* By index in `heap->types`, the shape of each class or boxed struct that has instances. The rest
 * are NULL. It takes a census unless there is one. */
CP_CHECKED cp_status cp_instances_shapes(struct cp_heap *heap, const struct cp_shape ***shapes,
                                         size_t *count, struct clrpeek_error *error);

/* All three steps, for every class or boxed struct that `is_wanted` accepts. It sets `*found`. */
CP_CHECKED cp_status cp_instances_by_shape(struct cp_heap *heap, cp_shape_filter *is_wanted,
                                           cp_addresses *found, struct clrpeek_error *error);

/* The same, with the shape of each, so that their type words need not be read again. */
struct cp_instances {
    cp_addresses addresses;
    CP_VECTOR(uint32_t) types;      /* of each of those, as an index in `cp_heap.types` */
    const struct cp_shape **shapes; /* by that index; in the question's arena */
    size_t shape_count;
};

CP_CHECKED cp_status cp_instances_with_shapes(struct cp_heap *heap, cp_shape_filter *is_wanted,
                                              struct cp_instances *found,
                                              struct clrpeek_error *error);

/* For a question that has read some of them too late, and might miss others the next time. Unless
 * they are many, the next stop will copy them all. */
void cp_instances_suspect(struct cp_heap *heap, const struct cp_instances *instances);

void cp_instances_deinit(struct cp_instances *instances);
