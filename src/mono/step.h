/* From one frame to its caller, whatever kind of code it is in. */
#pragma once

#include "mono/threads.h"
#include "mono/unwind/code.h"

struct cp_mono_step {
    const struct cp_mono_code *code; /* of the frame that is left; set even on failure */
    struct cp_mono_position caller;
    bool is_outermost, is_signal_frame;
};

/* `thread` may be NULL. */
CP_CHECKED cp_status cp_mono_step(struct cp_mono *mono, const struct cp_mono_thread *thread,
                                  const struct cp_mono_position *from, struct cp_mono_step *step,
                                  struct clrpeek_error *error);

/* The name of the trampoline or stub that `position` is in, or NULL. */
const char *cp_mono_stub_name(struct cp_mono *mono, const struct cp_mono_code *code,
                              const struct cp_mono_position *position);

/* The runtime runs a filter, or a finally block for an exception, through its call_filter code.
 * If that code has stored its frame pointer at `slot`, gives the state of the runtime that called
 * it. */
bool cp_mono_step_over_call_filter(struct cp_mono *mono, uint64_t slot,
                                   struct cp_mono_position *caller);
