/* Telling a thread that has nothing to do from one that waits in the middle of its work.
 *
 * Most threads of a service sleep in a pool or in a library's own loop, and would fill a profile of
 * wall time. A wait in the user's code, or in a work item, is what such a profile is for. */
#pragma once

#include "analysis/profile/callers.h"

/* A zeroed one is ready. */
struct cp_idleness {
    struct cp_map roles; /* by function */
    struct cp_arena arena;
};

/* For a whole stack, innermost frame first. */
bool cp_is_idle(struct cp_idleness *idleness, struct cp_namer *namer, const cp_locations *stack,
                bool is_asleep);

void cp_idleness_deinit(struct cp_idleness *idleness);
