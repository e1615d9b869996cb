/* Finding the moment at which to stop a target for a snapshot. It may take several stops, as when
 * the first meets a collection. Each function leaves the snapshot in `target->snapshot`, whether or
 * not it fails. */
#pragma once

#include "api/handles.h"

enum {
    CP_AWAIT_FLAGS = CLRPEEK_SNAPSHOT_AWAIT_HEAP | CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND,
    CP_HOLD_FLAGS = CLRPEEK_SNAPSHOT_HOLD | CLRPEEK_SNAPSHOT_PREPARE_WAITS | CP_AWAIT_FLAGS,
};

/* For a caller that has work to do around the stop. */
struct cp_moment {
    /* Runs just before each stop that may become the snapshot's. A failure ends the search. It
     * comes after any rehearsal, and the target has no snapshot meanwhile. */
    cp_status (*approach)(void *context, struct clrpeek_error *error);
    /* Runs in a stop that will otherwise do, and may resume the target. False asks for another.
     * It may be NULL. */
    bool (*seize)(void *context);
    void *context;
};

/* Stops only the threads that are awake, and lets them go on. */
CP_CHECKED cp_status cp_stop_sparing_sleepers(struct clrpeek_target *target,
                                              const struct clrpeek_snapshot_options *options,
                                              struct clrpeek_error *error);

/* Lets the runtime be read while the target runs, so what is read is only a forecast. */
CP_CHECKED cp_status cp_take_rehearsal(struct clrpeek_target *target,
                                       const struct clrpeek_snapshot_options *options,
                                       struct clrpeek_error *error);

/* Stops every thread, when the heap is as the options ask. `moment` may be NULL. */
CP_CHECKED cp_status cp_stop_at_good_moment(struct clrpeek_target *target,
                                            const struct clrpeek_snapshot_options *options,
                                            const struct cp_moment *moment,
                                            struct clrpeek_error *error);
