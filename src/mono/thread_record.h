/* What is captured of an attached thread. threads.c fills it in, and interpreter.c adds to it. */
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
