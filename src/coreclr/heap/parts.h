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

    bool lacks_unused; /* not every thread's allocation context is known */
};

/* Whether the runtime has its threads stopped, or is stopping them. */
bool cp_clr_is_suspending(struct cp_layout_reader *reader);

/* What the collector is doing. Unlike the heap's state, it does not look at the threads. */
enum cp_heap_state cp_clr_heap_collection_state(struct cp_layout_reader *reader);

uint32_t cp_clr_heap_unsettled_generations(const struct cp_heap *heap);
cp_status cp_clr_heap_open(struct cp_runtime *runtime, struct cp_heap *heap,
                           struct clrpeek_error *error);
cp_status cp_clr_heap_find_counts(struct cp_runtime *runtime, uint64_t *addresses,
                                  struct clrpeek_error *error);
cp_status cp_clr_heap_read_type(struct cp_runtime *runtime, struct cp_heap_type *type,
                                struct clrpeek_error *error);
void cp_clr_heap_scan(struct cp_scanner *scanner, const struct cp_heap_range *range, uint64_t from);
uint64_t cp_clr_heap_guess_object(struct cp_scanner *scanner, const struct cp_heap_range *range,
                                  struct cp_range within);
