/* Acting out arm64 code on paper.
 *
 * The machine knows the integer instructions with which compilers index a table, load from it and
 * add. Any other makes the register that it writes unknown, and so is whatever is worked out from
 * that. It has a frame of its own, and writes nothing else. */
#pragma once

#include "arch/arm64_operands.h"

enum {
    CP_ARM64_FRAME_WORDS = 64
};

struct cp_arm64_value {
    enum {
        CP_ARM64_UNKNOWN,
        CP_ARM64_NUMBER,
        CP_ARM64_IN_FRAME, /* an address; `bits` count from the first sp */
    } kind;
    uint64_t bits;
    uint64_t loaded_from; /* 0 unless it is just as it was loaded, or could not be */
};

struct cp_arm64_machine {
    struct cp_reader reader;
    uint64_t pc;
    struct cp_arm64_value registers[CP_ARM64_SP + 1];
    struct cp_arm64_value frame[CP_ARM64_FRAME_WORDS]; /* downwards from the first sp */
    struct {
        bool are_known, negative, zero, carry, overflow;
    } flags;
};

/* After all but the first, pc is at the next instruction in memory, and no register is changed by
 * what was not followed. */
enum cp_arm64_outcome {
    CP_ARM64_GOES_ON,
    CP_ARM64_WRITES, /* outside the frame */
    CP_ARM64_CALLS,
    CP_ARM64_RETURNS,
    CP_ARM64_IS_LOST, /* at a branch on something unknown, or at code that cannot be read */
};

static inline struct cp_arm64_value cp_arm64_number(uint64_t bits)
{
    return (struct cp_arm64_value){CP_ARM64_NUMBER, bits, 0};
}

/* Only sp is known at first. */
void cp_arm64_start(struct cp_arm64_machine *machine, struct cp_memory *memory, uint64_t pc);

enum cp_arm64_outcome cp_arm64_step(struct cp_arm64_machine *machine);

/* Forgets what a call may change. */
void cp_arm64_pass_call(struct cp_arm64_machine *machine);
