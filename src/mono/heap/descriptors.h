/* SGen's descriptors, which say where the references are in an object or a registered root. */
#pragma once

#include "mono/state.h"
#include "runtime/heap.h"

struct cp_mono_runs {
    const struct cp_slot_run *items; /* in the snapshot's arena */
    uint32_t count;
};

/* The references of an object of `size` bytes or, for an array, of an element of that size. A
 * descriptor that does not fit is rejected. */
struct cp_mono_runs cp_mono_object_runs(struct cp_mono *mono, struct cp_layout_reader *reader,
                                        uint64_t descriptor, bool is_array, uint32_t size);

/* The references of a root of `size` bytes that has a bitmap, or is complex or a vector. */
struct cp_mono_runs cp_mono_root_runs(struct cp_mono *mono, struct cp_layout_reader *reader,
                                      uint64_t descriptor, uint32_t size);

bool cp_mono_describes_no_references(uint64_t descriptor);

/* Whether it is the descriptor of an array of `element_size` bytes each, without references. */
bool cp_mono_describes_plain_vector(uint64_t descriptor, uint32_t element_size);
