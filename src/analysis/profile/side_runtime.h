/* A meter's own reader of the runtime, with its own caches. The target's reader stays free for
 * snapshots, and the resolver's for code. */
#pragma once

#include "runtime/backend.h"

struct cp_side_runtime {
    struct cp_runtime *runtime;
    struct cp_images images;
    struct cp_arena arena;
    struct cp_notes notes; /* mostly of races with the target */

    /* Private. */
    struct cp_native_options native_options;
    uint64_t renewed_ns;
};

/* `side` is zeroed, and stays where it is. It has no snapshot. Close it even after a failure. */
CP_CHECKED cp_status cp_side_runtime_open(struct cp_side_runtime *side,
                                          const struct cp_runtime *model,
                                          const struct cp_native_options *native,
                                          struct clrpeek_error *error);

/* Forgets all addresses, but keeps the files open. */
void cp_side_runtime_forget(struct cp_side_runtime *side);

/* Whether it has gathered so much, or for so long, that it should be renewed. */
bool cp_side_runtime_is_old(const struct cp_side_runtime *side);

/* Forgets everything. */
CP_CHECKED cp_status cp_side_runtime_renew(struct cp_side_runtime *side,
                                           struct clrpeek_error *error);

/* Reads the mappings again if there may be more, but not many times a second. True if it did. */
bool cp_side_runtime_refresh(struct cp_side_runtime *side);

void cp_side_runtime_close(struct cp_side_runtime *side);
