/* From one frame to its caller, whatever kind of code it is in. */
#pragma once

#include "mono/threads.h"
#include "mono/unwind/code.h"

struct cp_mono_position {
    struct cp_registers registers;
    bool interrupted; /* pc is the next instruction, not a return address */
    bool faulted;     /* and the runtime is raising an exception for that instruction */
};

struct cp_mono_step {
    const struct cp_mono_code *code; /* of the frame that is left; set even on failure */
    struct cp_mono_position caller;
    bool is_outermost, is_signal_frame;
};

/* `thread` may be NULL. */
CP_CHECKED cp_status cp_mono_step(struct cp_mono *mono, const struct cp_mono_thread *thread,
                                  const struct cp_mono_position *from, struct cp_mono_step *step,
                                  struct clrpeek_error *error);

/* The runtime runs a filter, or a finally block for an exception, through its call_filter code.
 * If that code has pushed its frame pointer at `slot`, gives the state of the runtime that called
 * it. */
bool cp_mono_step_over_call_filter(struct cp_mono *mono, uint64_t slot,
                                   struct cp_mono_position *caller);
