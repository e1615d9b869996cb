/* Choosing objects in the scan itself, by their types and by one of their fields, so that the rest
 * are never listed. */
#pragma once

#include "runtime/heap.h"
#include "runtime/values.h"

struct cp_object_filter {
    const char *const *types; /* whole names */
    size_t type_count;

    /* May be NULL. Where it is a plain integer whose bytes are at hand, an object is left out
     * unless it lies between these two, both included. */
    const char *field;
    int64_t least, most;
};

bool cp_filter_has_type(const struct cp_object_filter *filter, const char *name);

/* Each worker has one, which starts zeroed. */
struct cp_sieve {
    CP_VECTOR(struct cp_verdict) verdicts; /* by type */
    CP_VECTOR(struct cp_heap_object) kept;
};

/* Makes a batch without edges hold only the objects that pass. False when memory runs out. */
CP_CHECKED bool cp_sieve_apply(struct cp_sieve *sieve, const struct cp_object_filter *filter,
                               struct cp_heap *heap, struct cp_heap_batch *batch);

void cp_sieve_deinit(struct cp_sieve *sieve);
