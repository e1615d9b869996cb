/* What each thread waits for, who holds that, and what follows from it. */
#pragma once

#include <clrpeek/threads.h>

#include "runtime/backend.h"

/* The answer lives in the runtime's arena. */
CP_CHECKED cp_status cp_threads_explain(struct cp_runtime *runtime, bool resumes,
                                        const struct clrpeek_threads **threads,
                                        struct clrpeek_error *error);

/* Does the slow, fixed part of that work on a snapshot of a running target, so that the caches hold
 * it. It fails only if it is cancelled. */
CP_CHECKED cp_status cp_threads_rehearse(struct cp_runtime *runtime, struct clrpeek_error *error);
