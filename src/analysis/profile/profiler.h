/* Takes samples, and counts their stacks. The public header describes these calls. */
#pragma once

#include <clrpeek/profile.h>

#include "runtime/backend.h"

enum {
    CP_METER_FLAGS = CLRPEEK_PROFILER_ALLOCATIONS | CLRPEEK_PROFILER_LOCKS
};

CP_CHECKED cp_status cp_profiler_start(const struct cp_runtime *runtime,
                                       const struct clrpeek_process *process,
                                       const struct cp_native_options *native,
                                       const struct clrpeek_profiler_options *options,
                                       struct clrpeek_profiler **profiler,
                                       struct clrpeek_error *error);
CP_CHECKED cp_status cp_profiler_run(struct clrpeek_profiler *profiler, uint64_t deadline_ns,
                                     struct clrpeek_error *error);
const struct clrpeek_profile *cp_profiler_describe(struct clrpeek_profiler *profiler);
const struct clrpeek_process *cp_profiler_process(const struct clrpeek_profiler *profiler);
void cp_profiler_visit(struct clrpeek_profiler *profiler, clrpeek_sampled_stack_visitor *visit,
                       void *context);
void cp_profiler_clear(struct clrpeek_profiler *profiler);
void cp_profiler_free(struct clrpeek_profiler *profiler);
