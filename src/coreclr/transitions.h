/* Transition frames: the records that the runtime chains on a thread's stack where managed code
 * enters it, or calls native code. */
#pragma once

#include "coreclr/threads.h"

/* Where a kind of frame keeps the state of the managed code that it interrupted. */
enum cp_clr_transition_state {
    CLR_STATE_NONE,
    CLR_STATE_INLINED_CALL,
    CLR_STATE_TRANSITION_BLOCK,
    CLR_STATE_FAULT_CONTEXT,
    CLR_STATE_THROW_CONTEXT,
    CLR_STATE_CONTEXT_POINTER,
    CLR_STATE_HIJACK_ARGUMENTS,
    CLR_STATE_HELPER, /* only that of the runtime's own function, which is then to be unwound */
};

struct cp_clr_transition_kind {
    const char *name;
    enum cp_clr_item identifier; /* such as CLR_PrestubMethodFrameIdentifier */
    enum cp_clr_transition_state state;
};

struct cp_clr_transition {
    uint64_t address;
    const struct cp_clr_transition_kind *kind;
};

struct cp_clr_transitions {
    struct cp_clr_transition *items; /* a vector, innermost first */
    size_t count, capacity;
};

/* On failure, `chain` still holds those before the damage. */
CP_CHECKED cp_status cp_clr_transitions_read(struct cp_clr *clr, const struct cp_clr_thread *thread,
                                             struct cp_clr_transitions *chain,
                                             struct clrpeek_error *error);

/* The registers that the frame saved. False if it has none, as an idle InlinedCallFrame has not. */
bool cp_clr_transition_registers(struct cp_clr *clr, const struct cp_clr_transition *transition,
                                 struct cp_registers *registers);

/* The registers in a CONTEXT. False if it cannot be read. */
bool cp_clr_context_registers(struct cp_clr *clr, uint64_t context, struct cp_registers *registers);

/* Loads the callee-saved registers that a stub pushed under the return address that `caller` has
 * just popped. False if they cannot be read. */
bool cp_clr_pushed_registers(struct cp_clr *clr, struct cp_registers *caller);

/* Whether the saved pc is the next instruction, rather than a return address. */
static inline bool clr_transition_interrupts(const struct cp_clr_transition *transition)
{
    return transition->kind->state == CLR_STATE_FAULT_CONTEXT ||
           transition->kind->state == CLR_STATE_CONTEXT_POINTER;
}

/* The method that is being called through the frame, or 0. */
uint64_t cp_clr_transition_method(struct cp_clr *clr, const struct cp_clr_transition *transition);
