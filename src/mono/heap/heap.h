/* The parts of cp_mono_heap_ops. */
#pragma once

#include "mono/heap/words.h"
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

/* The major blocks and large objects, and how much of SGen's lists of them that is. */
struct cp_mono_old_space {
    cp_heap_ranges ranges;
    cp_range_set reserved; /* both are out of order */
    struct cp_mono_list_place blocks, large_objects;
    uint64_t newest_large;   /* where large objects are linked instead */
    bool omits_empty_blocks; /* set by the caller, as each takes a read */
};

/* ranges.c */
enum cp_heap_state cp_mono_heap_state(struct cp_runtime *runtime);
cp_status cp_mono_heap_open(struct cp_runtime *runtime, struct cp_heap *heap,
                            struct clrpeek_error *error);
bool cp_mono_is_sweeping(struct cp_mono *mono);
/* Adds what the lists have gained, which is all that happens to them until a major collection. It
 * notes damage as a gap, and gives false if memory runs out. */
CP_CHECKED bool cp_mono_old_space_extend(struct cp_mono *mono, struct cp_mono_old_space *space);
void cp_mono_old_space_deinit(struct cp_mono_old_space *space);

/* survey.c */
cp_status cp_mono_survey_create(struct cp_runtime *runtime, const struct cp_watch *terms,
                                struct cp_survey **survey, struct clrpeek_error *error);
uint64_t cp_mono_find_gc_stats(struct cp_mono *mono); /* 0 if it is not found */
cp_status cp_mono_heap_find_counts(struct cp_runtime *runtime, uint64_t *addresses,
                                   struct clrpeek_error *error);
/* In a stop: the old space from a survey that still holds, or NULL. Its damage is noted again. */
const struct cp_mono_old_space *cp_mono_surveyed_space(struct cp_mono *mono);

/* types.c */
cp_status cp_mono_heap_read_type(struct cp_runtime *runtime, struct cp_heap_type *type,
                                 struct clrpeek_error *error);
const char *cp_mono_heap_type_name(struct cp_runtime *runtime, uint64_t id);
const char *cp_mono_heap_audit_type(struct cp_runtime *runtime, const struct cp_heap_type *type);
void cp_mono_heap_list_types(struct cp_heap *heap);

/* scan.c */
void cp_mono_heap_scan(struct cp_scanner *scanner, const struct cp_heap_range *range,
                       uint64_t from);
