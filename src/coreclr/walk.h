/* One walk over a thread's managed, native and transition frames.
 *
 * Managed code is unwound by its unwind codes, and native code by its call frame information. The
 * runtime's transition frames correct the result where its assembly stubs mislead, and are where
 * the walk goes on when native code cannot be unwound. */
#pragma once

#include "coreclr/code.h"
#include "coreclr/transitions.h"

struct cp_clr_frame {
    /* Set for a transition frame, which has nothing else. It comes just before the managed frame
     * whose state it holds. */
    const struct cp_clr_transition *transition;

    const struct cp_os_thread *thread;
    const struct cp_clr_code *code;
    const struct cp_registers *registers;
    const struct cp_registers *caller; /* NULL if the frame could not be unwound */
    bool interrupted;                  /* pc is not a return address */
    bool hijacked;                     /* pc is a return address that the runtime had replaced */
    bool is_signal_frame;
    bool after_gap;
};

/* The frame lasts only for the call, but its code and transition kind last longer. */
typedef cp_status cp_clr_frame_visitor(void *context, const struct cp_clr_frame *frame);

/* A failure says why frames are missing. Those that survived have been visited. */
CP_CHECKED cp_status cp_clr_walk(struct cp_clr *clr, const struct cp_os_thread *thread,
                                 cp_clr_frame_visitor *visit, void *context,
                                 struct clrpeek_error *error);

/* Fails, as every walk then does, if a contract that walks need has an unknown version. */
CP_CHECKED cp_status cp_clr_walk_check(const struct cp_clr *clr, struct clrpeek_error *error);
