/* Runtime-async methods, which the runtime itself suspends and resumes.
 *
 * A suspended method is a continuation on the heap, which leads to that of the method that awaits
 * it. One task stands for the whole chain. To go on, a dispatcher takes the innermost continuation
 * and calls its method through a stub. That method's callers are then on no stack: they are the
 * rest of the chain, which the dispatcher's frame refers to. */
#pragma once

#include <inttypes.h>

#include "runtime/backend.h"

/* A continuation's shape has a field for each saved variable. This names a compiler's local. */
#define CP_UNNAMED_LOCAL "local%" PRIu32

struct cp_continuation {
    uint64_t pc;   /* stands for the await at which the method rests */
    uint64_t next; /* its caller's continuation, or 0 */
};

struct cp_dispatch {
    uint64_t task;
    uint64_t caller;  /* the continuation of the resumed method's caller, or 0 */
    bool is_captured; /* the snapshot has the chain from there as it was in the pause */
};

struct cp_continuation_ops {
    const char *resume_stub; /* how the names of those stubs start */

    /* False unless `object` is a method's continuation. It may be any address. */
    bool (*read)(struct cp_runtime *runtime, uint64_t object, struct cp_continuation *found);

    /* Makes the record of a continuation's pc, and gives the image of its method, or NULL. For a
     * profiler, code that can be unloaded gets no name. */
    const struct cp_image *(*describe)(struct cp_runtime *runtime, uint64_t pc,
                                       struct clrpeek_frame *record);

    /* Asked during a walk, of the frames that follow a resume stub. False for all but the
     * dispatcher's. */
    bool (*find_dispatch)(struct cp_runtime *runtime, const struct cp_frame *frame,
                          struct cp_dispatch *dispatch);

    /* Read from the target as it is now; 0 during any collection. No object has been moved between
     * two calls that give the same number. */
    uint64_t (*collection_stamp)(struct cp_runtime *runtime);
};
