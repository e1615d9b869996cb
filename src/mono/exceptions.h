/* Exceptions: the one that a thread is throwing, and the frames that one has passed through. */
#pragma once

#include "mono/threads.h"
#include "runtime/values.h"

/* NULL unless the runtime is looking for a handler, or running a filter or finally block. */
const struct clrpeek_exception *cp_mono_exception_in_flight(struct cp_mono *mono,
                                                            const struct cp_mono_thread *thread);

/* For struct cp_value_ops. */
cp_status cp_mono_exception_trace(struct cp_runtime *runtime, uint64_t exception,
                                  cp_trace_visitor *visit, void *context,
                                  struct clrpeek_error *error);
