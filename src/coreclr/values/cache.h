/* What the files of this folder remember about a snapshot. */
#pragma once

#include "coreclr/types.h"

struct cp_clr_values {
    struct cp_map shapes; /* by type handle */
    uint64_t primitives[CP_ELEMENT_OBJECT + 1];
    struct cp_once finding_primitives[CP_ELEMENT_OBJECT + 1];

    struct cp_map sites;          /* by the address of an instruction */
    struct cp_map actual_methods; /* by a hash of the method and its real type */
    struct cp_map declarations;   /* by our record of the method */

    /* The slots that hold the roots of the thread that was asked about last. */
    const struct cp_os_thread *live_thread;
    struct cp_map live_slots;
    struct cp_notes live_notes;
};

/* NULL if memory runs out. */
struct cp_clr_values *cp_clr_values_of(struct cp_clr *clr);
