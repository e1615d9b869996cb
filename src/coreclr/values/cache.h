/* What the files of this folder remember about a snapshot. */
#pragma once

#include "coreclr/types.h"

struct cp_clr_values {
    struct cp_map shapes;         /* by type handle */
    struct cp_map instantiations; /* by module */
    uint64_t primitives[CP_ELEMENT_OBJECT + 1];
};

/* NULL, with a gap noted, if memory runs out. */
struct cp_clr_values *cp_clr_values_of(struct cp_clr *clr);
