/* To stop a thread, the runtime replaces a return address with that of a stub of its own. */
#pragma once

#include "coreclr/step.h"

/* Mends a step that leads into that stub or out of it. `thread` may be NULL. Without the true
 * return address it fails, or in a sample skips the caller. */
CP_CHECKED cp_status cp_clr_hijack_undo(struct cp_clr *clr, const struct cp_clr_thread *thread,
                                        const struct cp_clr_position *from,
                                        struct cp_clr_step *step, struct clrpeek_error *error);

/* For a sample whose return address is lost: goes from `step->caller`, whose sp is `sp`, to the
 * frame beyond it. */
bool cp_clr_skip_caller(struct cp_clr *clr, uint64_t sp, struct cp_clr_step *step);
