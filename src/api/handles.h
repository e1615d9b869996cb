/* What lies behind the public header's opaque handles. */
#pragma once

#include "runtime/backend.h"

struct clrpeek_target {
    struct cp_source *source;
    struct cp_native *native;
    struct cp_native_options native_options;
    struct cp_images images;
    struct cp_runtime *runtime;
    struct clrpeek_snapshot *snapshot; /* the current one, or NULL */

    struct clrpeek_target_info info;
    struct clrpeek_process process;
    struct clrpeek_crash crash;
    struct cp_arena arena;
};

/* Opens a core if `path` is not NULL. The caller closes `*target` even after a failure; it has a
 * source if only the runtime could not be opened. */
CP_CHECKED cp_status cp_target_open(int32_t pid, const char *path,
                                    const struct clrpeek_target_options *given,
                                    struct clrpeek_target **target, struct clrpeek_error *error);

struct clrpeek_snapshot {
    struct clrpeek_target *target;
    struct cp_runtime *runtime;
    struct cp_snapshot *threads;
    struct cp_notes notes;
    struct cp_arena arena;
    struct clrpeek_snapshot_info info;

    /* Made on first use, and freed with the arena. */
    struct cp_graph *graph;
};
