/* Unwinding one frame, of whatever kind of code. */
#pragma once

#include "coreclr/code.h"
#include "coreclr/stubs.h"
#include "coreclr/threads.h"

struct cp_clr_step {
    const struct cp_clr_code *code; /* of the frame; set even if the step fails */
    bool is_signal_frame, is_outermost;
    bool skips_caller; /* `caller` is further out than the frame's own */
    struct cp_clr_position caller;
};

/* `thread` is NULL if the runtime does not know it. */
CP_CHECKED cp_status cp_clr_step(struct cp_clr *clr, const struct cp_clr_thread *thread,
                                 const struct cp_clr_position *from, struct cp_clr_step *step,
                                 struct clrpeek_error *error);

/* Fails if the step does not lead to code, unless it can be mended. */
CP_CHECKED cp_status cp_clr_step_verify(struct cp_clr *clr, const struct cp_clr_position *from,
                                        struct cp_clr_step *step, struct clrpeek_error *error);
