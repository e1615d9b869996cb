/* The arguments of a call that has not reached its method yet. A stub has saved them in a
 * transition block: the argument registers, among others. Those on the stack follow the block. */
#pragma once

#include "coreclr/stack_roots/scan.h"

struct cp_clr_call {
    uint64_t block;
    uint64_t method;
    uint64_t type;      /* the instantiation that is being called, if it is not the method's own */
    bool is_unresolved; /* an interface call, which passes no instantiation yet */
};

void cp_clr_report_by_signature(struct cp_clr_scan *scan, const struct cp_clr_call *call);

/* Where nothing says which of them are references. */
void cp_clr_guess_argument_registers(struct cp_clr_scan *scan, uint64_t block);

/* Uses the map of the ReadyToRun import at `cell`. False if it is not one, or has no map. */
bool cp_clr_report_by_import(struct cp_clr_scan *scan, uint64_t block, uint64_t cell);

/* Those that wait in the thread's buffer, between a tail call and its method. */
void cp_clr_report_tail_call(struct cp_clr_scan *scan);
