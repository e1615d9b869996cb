/* Copying the pieces of a plan to their places in the core, or to those that they have in the
 * stash. */
#pragma once

#include "target/dump/layout.h"
#include "target/dump/stash.h"

struct cp_dump_copy {
    struct cp_snapshot *snapshot;
    const struct cp_dump_plan *plan;
    const struct cp_output *output;
    struct cp_stash *stash;
    struct cp_core_layout *layout; /* it loses what cannot be read */
    struct cp_notes *notes;

    /* Memory in the stash that can be read without a plan. Once it is compared, it is not read
     * again. */
    cp_pieces compared;

    uint64_t written; /* to the core */
};

typedef cp_status cp_dump_task(void *context, struct clrpeek_error *error);

/* Brings `compared` up to date in the stash, on all cores, or else empties it. The caller's thread
 * first does `meanwhile`, which may make the plan and the layout. */
CP_CHECKED cp_status cp_dump_compare(struct cp_dump_copy *job, cp_dump_task *meanwhile,
                                     void *context, struct clrpeek_error *error);

/* Copies the other pieces that need the pause, on all cores. */
CP_CHECKED cp_status cp_dump_copy_memory(struct cp_dump_copy *job, struct clrpeek_error *error);

CP_CHECKED cp_status cp_dump_copy_modules(struct cp_dump_copy *job, struct clrpeek_error *error);
