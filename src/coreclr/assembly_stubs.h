/* The runtime's stubs that are written in assembly, where their unwind rules are wrong. */
#pragma once

#include "coreclr/state.h"

/* The start of the stub that a hijacked thread returns to, if `pc` is in it; or 0. */
uint64_t cp_clr_stub_find_hijack(struct cp_clr *clr, uint64_t pc);

/* Some push the callee-saved registers without saying so, and then use them or let a collection
 * update the copies. If `pc` is in one, this takes `caller`'s registers from the copies. */
void cp_clr_stub_recover_pushed(struct cp_clr *clr, uint64_t pc, struct cp_registers *caller);

/* One resumes managed code from a saved context, as after a catch, and never returns. If the rules
 * that led from `callee` to `caller` were that stub's, this leaves the context in `caller`. */
bool cp_clr_stub_recover_resumed(struct cp_clr *clr, const struct cp_registers *callee,
                                 struct cp_registers *caller);
