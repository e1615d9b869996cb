/* The collector's own variables, for the built-in collector and a standalone one alike. They come
 * from its sub-descriptor, as in the GC contract, or else from its GcDacVars (gcinterface.dac.h).
 */
#pragma once

#include "coreclr/state.h"

/* A workstation collector has one of these, and a server collector one for each active core. */
struct cp_clr_gc_heap {
    uint64_t generation_table;
    uint64_t ephemeral_segment, ephemeral_end; /* where allocation goes on, and how far it is */
    uint64_t finalize_queue;
};

/* The size of an entry in a generation table, and offsets within it. */
struct cp_clr_generation_layout {
    uint64_t size, alloc_context, first_segment;
    uint64_t start; /* only without regions */
};

struct cp_clr_collector {
    bool is_server, has_regions;
    struct cp_clr_generation_layout generation;
    const struct cp_clr_gc_heap *heaps;
    size_t heap_count;
    uint64_t handle_table_map; /* the address of the first map */
};

/* The address of a variable: the global `described`, or else the GcDacVars' field `listed`. */
uint64_t cp_clr_collector_variable(struct cp_layout_reader *reader, enum cp_clr_item described,
                                   enum cp_clr_item listed);

/* As it is in the current snapshot, which has to be frozen on the first call. */
CP_CHECKED cp_status cp_clr_collector_get(struct cp_clr *clr,
                                          const struct cp_clr_collector **collector,
                                          struct clrpeek_error *error);

/* The code of one of IGCHeap's methods, or 0. */
uint64_t cp_clr_collector_method(struct cp_clr *clr, enum cp_clr_item method);
