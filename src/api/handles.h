/* What lies behind the public header's opaque handles. */
#pragma once

#include "api/answers.h"
#include "runtime/backend.h"

struct clrpeek_target {
    struct cp_source *source;
    struct cp_native *native;
    struct cp_native_options native_options;
    struct cp_user_code user_code;
    struct cp_images images;
    struct cp_runtime *runtime;
    struct clrpeek_snapshot *snapshot; /* the current one, or NULL */

    struct clrpeek_target_info info;
    struct clrpeek_process process;
    struct clrpeek_crash crash;
    struct cp_arena arena;
    struct cp_notes notes; /* the source's, as they were once it was open */
    atomic_bool ran_out;   /* of memory; see base/allocation.h */
};

/* Opens a core if `path` is not NULL. The caller closes `*target` even after a failure; it has a
 * source if only the runtime could not be opened. */
CP_CHECKED cp_status cp_target_open(int32_t pid, const char *path,
                                    const struct clrpeek_target_options *given,
                                    struct clrpeek_target **target, struct clrpeek_error *error);

/* Has the back end open each module, and so tell a core what the runtime remembers of the file. */
CP_CHECKED cp_status cp_target_consult_runtime(struct clrpeek_target *target,
                                               struct clrpeek_error *error);

struct clrpeek_snapshot {
    struct clrpeek_target *target;
    struct cp_runtime *runtime;
    struct cp_snapshot *threads;
    struct clrpeek_snapshot_options options;
    struct cp_live_heap *live; /* for a brief one; else NULL */
    struct cp_notes captured;  /* of taking it, which every answer has too */
    struct cp_notes notes;     /* of all the questions so far */
    struct cp_arena arena;     /* for the caches */
    struct cp_answers answers;
    struct clrpeek_snapshot_info info;
    struct cp_dump_ahead *dump_ahead; /* if it was taken for a dump; freed with the arena */

    /* Made on first use, and freed with the arena. */
    struct cp_graph *graph;
    struct cp_catalogue *catalogue;
};
