/* What a stack walk must know of the runtime's assembly stubs, which each CPU has its own of: the
 * order in which they store registers, how to recognise them, and where their unwind rules are
 * wrong. They are in vm/CPU/ and pal/src/arch/CPU/ of dotnet/runtime. */
#pragma once

#include "coreclr/state.h"

/* Registers that are stored one after another. */
struct cp_clr_register_list {
    const uint8_t *numbers;
    unsigned count;
};

struct cp_clr_position {
    struct cp_registers registers;
    bool interrupted; /* pc is not a return address */
    bool hijacked;    /* pc is a return address that the runtime had replaced */
    unsigned depth;   /* how many frames are known to have been called from this one, in turn */
};

struct cp_clr_stubs {
    struct cp_clr_register_list callee_saved; /* in a TransitionBlock and in HijackArgs */
    struct cp_clr_register_list captured;     /* in a HelperMethodFrame */
    struct cp_clr_register_list returned;     /* in HijackArgs; a version may have fewer */
    unsigned first_place; /* the encoding of the first register in KNONVOLATILE_CONTEXT_POINTERS */

    /* How many words a dispatch stub or an import thunk may push. They have no unwind rules. */
    unsigned push_max;

    /* The start of the stub that a hijacked thread returns to, if `pc` is in it; or 0. */
    uint64_t (*find_hijack)(struct cp_memory *code, uint64_t pc);

    /* Whether `caller` came from unwinding the frame at `callee` that the runtime makes up for a
     * fault; see faults.h. */
    bool (*is_fault_frame)(struct cp_clr *clr, const struct cp_registers *callee,
                           const struct cp_registers *caller);

    /* For a thread that was interrupted in the runtime. `caller` has what the unwind rules gave,
     * or `callee` again if they failed. Where they are wrong, this replaces it and returns true. */
    bool (*correct_rules)(struct cp_clr *clr, const struct cp_registers *callee,
                          struct cp_clr_position *caller);

    /* Whether the stub at `pc` has pushed `callee_saved` under its return address without saying
     * so. NULL if none does. */
    bool (*hides_pushes)(struct cp_memory *code, uint64_t pc);
};

extern const struct cp_clr_stubs cp_clr_stubs_x86_64, cp_clr_stubs_arm64;
extern const struct cp_clr_stubs *const cp_clr_stubs_by_cpu[CP_CPU_COUNT];

static inline const struct cp_clr_stubs *clr_stubs(const struct cp_clr *clr)
{
    return cp_clr_stubs_by_cpu[clr->runtime.source->cpu->id];
}
