/* What the files of this folder share. */
#pragma once

#include "coreclr/heap/collector.h"
#include "runtime/heap.h"

/* The collector's five, then the segments that it only knows of. */
enum cp_clr_generation {
    CLR_GENERATION_0,
    CLR_GENERATION_1,
    CLR_GENERATION_2,
    CLR_GENERATION_LARGE,
    CLR_GENERATION_PINNED,
    CLR_GENERATION_FROZEN,
};

struct cp_clr_heap {
    struct cp_clr_collector collector;

    /* What threads have been given to allocate from, and have not used. Sorted. */
    const struct cp_range *unused;
    size_t unused_count;
    bool lacks_unused; /* not every thread's share is known */
};

cp_status cp_clr_heap_open(struct cp_runtime *runtime, struct cp_heap *heap,
                           struct clrpeek_error *error);
cp_status cp_clr_heap_read_type(struct cp_runtime *runtime, struct cp_heap_type *type,
                                struct clrpeek_error *error);
void cp_clr_heap_scan(struct cp_scanner *scanner, const struct cp_heap_range *range, uint64_t from);
