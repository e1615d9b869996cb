/* A back end of the profiler's own, with all that it learns about addresses. */
#pragma once

#include "analysis/profile/places.h"
#include "runtime/class_library.h"

struct cp_namer {
    struct cp_runtime *runtime;
    struct cp_arena arena;
    struct cp_notes notes; /* mostly of races with the target */
    struct cp_places *places;
    struct cp_notes *warnings;
};

/* `model` is the target's runtime, and `common` has the profiler's images and snapshot. The namer
 * is zeroed, and stays where it is. Close it even after a failure. */
CP_CHECKED cp_status cp_namer_open(struct cp_namer *namer, const struct cp_runtime *model,
                                   const struct cp_runtime *common, struct cp_places *places,
                                   struct cp_notes *warnings, struct clrpeek_error *error);

/* For a frame that has a method. NULL if it cannot be named now, or memory runs out. */
const struct clrpeek_location *cp_namer_locate(struct cp_namer *namer,
                                               const struct cp_frame *frame);

/* What the class library's table says of a function. */
cp_roles cp_namer_roles(struct cp_namer *namer, const struct clrpeek_function *function);

void cp_namer_forget(struct cp_namer *namer);
void cp_namer_close(struct cp_namer *namer);
