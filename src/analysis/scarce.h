/* Where the objects of a heap's scarcer types are, kept from one scan.
 *
 * A report seeks tasks, exceptions, timers, handles and more, and each search would take a scan of
 * the whole heap. But most of a heap is of a few types. So the first search also lists the objects
 * of all the others, and later ones mostly find theirs here. */
#pragma once

#include "runtime/heap.h"

struct cp_scarce_object {
    uint64_t address;
    uint32_t type;
};

struct cp_scarce {
    uint8_t *marks;    /* by index in `cp_heap.types` */
    size_t type_count; /* the marks up to here hold; 0 until all their instances are listed */
    CP_VECTOR(struct cp_scarce_object) objects; /* by address */
};

/* Marks the scarcer classes and boxed structs of the heap's census, and lists nothing yet. It lasts
 * as long as the heap. NULL when memory runs out. */
struct cp_scarce *cp_scarce_choose(struct cp_heap *heap);

/* Whether it has every type that is marked in `wanted`. */
bool cp_scarce_covers(const struct cp_scarce *scarce, const uint8_t *wanted, size_t type_count);
