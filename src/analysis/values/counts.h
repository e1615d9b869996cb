/* How many items a collection of the class library holds, from the few words that say so. */
#pragma once

#include "runtime/objects.h"

enum {
    CP_COLLECTION_PARTS_MAX = 4096, /* of one collection, such as its segments or its locks */
};

/* Whether cp_collection_count() knows this type. */
bool cp_is_collection(const struct cp_shape *shape);

/* As the runtime's object memory has it. False if that cannot be read, or makes no sense. */
CP_CHECKED bool cp_collection_count(struct cp_datum collection, uint64_t *count);

/* The same for one part of a collection: a ConcurrentQueue's segment, or a thread's share of a
 * ConcurrentBag. */
CP_CHECKED bool cp_collection_part_count(struct cp_datum part, uint64_t *count);
