/* The callers of a resumed runtime-async method; see runtime/continuations.h.
 *
 * RuntimeAsyncTask.DispatchContinuations (AsyncHelpers.CoreCLR.cs) keeps the rest of the chain in a
 * local AsyncDispatcherInfo. A thread static points to that, but a sample holds only a stack. So
 * the local is found from the frame's GC information, which lists its references as untracked
 * slots. */
#pragma once

#include "coreclr/state.h"
#include "runtime/continuations.h"

/* Runs in the pause. It reads each chain that a thread may be dispatching, so that the snapshot
 * remembers it. It fails only if memory runs out. */
CP_CHECKED cp_status cp_clr_chains_capture(struct cp_clr *clr, struct clrpeek_error *error);

extern const struct cp_continuation_ops cp_clr_continuation_ops;
