/* The threads that are attached to the runtime. */
#pragma once

#include "mono/state.h"

struct cp_mono_thread {
    uint64_t info; /* its MonoThreadInfo, with which an SgenThreadInfo starts */
    uint64_t pthread;
    const struct cp_os_thread *os; /* NULL if it ended without detaching */
    struct cp_range stack;
    uint32_t state;    /* as to suspension */
    uint64_t jit_data; /* 0 if it has never run managed code */
    uint64_t lmf;      /* the innermost record of a call out of managed code */
    uint64_t first_lmf;
    uint64_t object; /* kept by cp_mono_internal_thread */

    /* Where the interpreter keeps its frames on the heap: their addresses, outermost first. */
    const uint64_t *interpreter_frames;
    size_t interpreter_frame_count;
};

/* Fills `learnt.threads`, while the target is stopped. */
CP_CHECKED cp_status cp_mono_threads_capture(struct cp_mono *mono, struct clrpeek_error *error);

/* NULL for a thread that is not attached. */
static inline const struct cp_mono_thread *mono_thread_of(const struct cp_mono *mono,
                                                          const struct cp_os_thread *thread)
{
    return cp_map_get(&mono->learnt.threads_by_pthread, thread->thread_pointer);
}

/* Its System.Threading.InternalThread, which never moves, or 0 if it has none. */
uint64_t cp_mono_internal_thread(struct cp_mono *mono, const struct cp_mono_thread *thread);

/* For struct cp_value_ops. */
uint64_t cp_mono_thread_object(struct cp_runtime *runtime, const struct cp_os_thread *thread);
