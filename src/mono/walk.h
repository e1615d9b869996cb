/* The frames of one thread: Mono's own by its unwind programs, native ones by their call frame
 * information, and past a frame that cannot be unwound by the chain of LMF records. */
#pragma once

#include "mono/interpreter.h"
#include "mono/step.h"
#include "mono/unwind/lmf.h"

/* It has one of `code`, `lmf` and `interpreted`. The last two lie inside a native frame, which
 * `position` then describes. */
struct cp_mono_frame {
    const struct cp_mono_position *position;
    const struct cp_mono_code *code;
    const struct cp_mono_lmf *lmf;
    const struct cp_mono_interpreted *interpreted;
    uint64_t caller_sp; /* 0 if unknown */
    bool is_signal_frame, after_gap;
    /* It runs a filter or finally block for an exception. The frames that threw follow, and then
     * its method again. */
    bool is_handler;
};

/* The frame lasts only for the call. A failure ends the walk. */
typedef cp_status cp_mono_frame_visitor(void *context, const struct cp_mono_frame *frame);

/* A failure says why the stack is partial. */
CP_CHECKED cp_status cp_mono_walk(struct cp_mono *mono, const struct cp_os_thread *thread,
                                  cp_mono_frame_visitor *visit, void *context,
                                  struct clrpeek_error *error);
