/* The runtime handles a fault on the thread's own stack, in a made-up frame that returns to the
 * faulting instruction. Its unwind information restores only the pc and sp. */
#pragma once

#include "coreclr/state.h"

/* `caller` comes from unwinding a frame of the runtime at `sp`. If that was the made-up one, this
 * returns true and leaves the faulting code's registers, as far as they can be found. */
bool cp_clr_recover_fault(struct cp_clr *clr, uint64_t sp, struct cp_registers *caller);
