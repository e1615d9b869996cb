/* What an x86-64 instruction does to the stack and to the flow of control, and nothing more.
 *
 * Following a function's code needs each instruction's length, but the meaning of only a few. That
 * takes two small tables, where loading a disassembler would add a fifth to the time of `stack`.
 * The encoding is that of Intel's manual, volume 2, chapter 2 and appendix A. */
#pragma once

#include "arch/x86_64.h"

enum {
    CP_X86_64_INSTRUCTION_MAX = 15
};

enum cp_effect_kind {
    CP_EFFECT_INVALID,
    CP_EFFECT_NONE,

    CP_EFFECT_PUSH, /* of register `number`, which is CP_RSP for anything else */
    CP_EFFECT_POP,  /* likewise */
    CP_EFFECT_LEAVE,
    CP_EFFECT_ADD_TO_SP,  /* `amount` */
    CP_EFFECT_SP_FROM_FP, /* plus `amount` */
    CP_EFFECT_SP_UNKNOWN,
    CP_EFFECT_FP_FROM_SP,
    CP_EFFECT_FP_UNKNOWN,
    CP_EFFECT_COPY_RESULT, /* rax to another register */

    /* From here on, they change the flow of control. */
    CP_EFFECT_CALL,
    CP_EFFECT_JUMP,   /* by `amount`, from its end */
    CP_EFFECT_BRANCH, /* likewise, or not at all */
    CP_EFFECT_RETURN,
    CP_EFFECT_DEAD_END, /* a trap, or a jump that the code alone does not tell */
};

struct cp_effect {
    enum cp_effect_kind kind;
    unsigned size, number;
    int64_t amount;
};

/* Of the instruction that `code` starts with. */
struct cp_effect cp_x86_64_effect_of(struct cp_span code);
