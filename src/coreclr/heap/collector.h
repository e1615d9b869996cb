/* The collector's own variables, for the built-in collector and a standalone one alike. */
#pragma once

#include "coreclr/state.h"

/* A workstation collector has one of these, and a server collector one for each active core. */
struct cp_clr_gc_heap {
    uint64_t generation_table;
    uint64_t ephemeral_segment, ephemeral_end; /* where allocation goes on, and how far it is */
    uint64_t finalize_queue;
};

struct cp_clr_collector {
    uint64_t variables; /* the GcDacVars */
    bool is_server;
    const struct cp_clr_gc_heap *heaps;
    size_t heap_count;
    uint64_t handle_table_map; /* the address of the first map */
};

/* As it is in the current snapshot, which has to be frozen on the first call. */
CP_CHECKED cp_status cp_clr_collector_get(struct cp_clr *clr,
                                          const struct cp_clr_collector **collector,
                                          struct clrpeek_error *error);
