/* The runtime handles a fault on the thread's own stack, in a made-up frame that returns to the
 * faulting instruction. Its unwind information restores only the pc and sp. */
#pragma once

#include "coreclr/stubs.h"

/* `caller` comes from unwinding `callee`, a frame of the runtime. If that was the made-up one, this
 * returns true and leaves the faulting code's registers, as far as they can be found. */
bool cp_clr_recover_fault(struct cp_clr *clr, const struct cp_clr_position *callee,
                          struct cp_registers *caller);
