/* The parts of cp_mono_heap_ops. */
#pragma once

#include "mono/state.h"
#include "runtime/heap.h"

enum cp_mono_generation {
    CP_MONO_NURSERY,
    CP_MONO_MAJOR,
    CP_MONO_LARGE,
};

enum cp_mono_range_form {
    CP_MONO_RANGE_PACKED, /* objects, fillers and zeros, back to back */
    CP_MONO_RANGE_UNUSED, /* stale bytes */
    CP_MONO_RANGE_BLOCKS, /* `detail` is 1 if marking is over and sweeping has begun */
    CP_MONO_RANGE_LARGE,  /* one object */
};

enum {
    /* A collection keeps marks in the low bits of type words, and lists do in their entries. */
    CP_MONO_TAGS = 7,
    CP_MONO_TAG_FORWARDED = 1,
};

/* ranges.c */
enum cp_heap_state cp_mono_heap_state(struct cp_runtime *runtime);
cp_status cp_mono_heap_open(struct cp_runtime *runtime, struct cp_heap *heap,
                            struct clrpeek_error *error);

/* types.c */
cp_status cp_mono_heap_read_type(struct cp_runtime *runtime, struct cp_heap_type *type,
                                 struct clrpeek_error *error);
const char *cp_mono_heap_type_name(struct cp_runtime *runtime, uint64_t id);
const char *cp_mono_heap_audit_type(struct cp_runtime *runtime, const struct cp_heap_type *type);
void cp_mono_heap_list_types(struct cp_heap *heap);

/* scan.c */
void cp_mono_heap_scan(struct cp_scanner *scanner, const struct cp_heap_range *range,
                       uint64_t from);

static inline bool mono_is_slot_size(const struct cp_layout *layout, uint64_t size)
{
    return size >= layout->value[MONO_SIZEOF_Object] && size % CP_OBJECT_ALIGNMENT == 0 &&
           size <= layout->value[MONO_SIZEOF_Block] / 2;
}
