/* The static fields that refer to objects, as a rehearsal found them.
 *
 * Listing them takes tens of milliseconds in a large program, and reading those that are known far
 * less. They serve only to name locks, so one that is first set after the rehearsal costs a name.
 */
#pragma once

#include "runtime/roots.h"

struct cp_known_static {
    uint64_t slot, value; /* the value was read in the rehearsal */
    const char *name;
    enum clrpeek_origin origin;
    bool may_move;       /* its slot is in an object */
    bool is_wait_handle; /* that value was */
};

struct cp_known_statics {
    CP_VECTOR(struct cp_known_static) all;
    struct cp_runtime *runtime;
};

/* Sets `runtime->known_statics`, unless they cannot all be listed. */
void cp_known_statics_learn(struct cp_runtime *runtime);

/* What the field refers to now, or 0 if that is unknown. */
uint64_t cp_known_static_read(struct cp_runtime *runtime, const struct cp_known_static *known);
