/* What an instruction does to the stack and to the flow of control, and nothing more.
 *
 * Following a function's code needs each instruction's length, but the meaning of only a few. That
 * takes small tables, where loading a disassembler would add a fifth to the time of `stack`. */
#pragma once

#include "base/cursor.h"

enum {
    CP_INSTRUCTION_MAX = 15 /* bytes, on any CPU */
};

enum cp_effect_kind {
    CP_EFFECT_INVALID,
    CP_EFFECT_NONE,

    CP_EFFECT_PUSH, /* of register `number`, which is sp for anything else */
    CP_EFFECT_POP,  /* likewise */
    /* Of `number` and `second`, likewise, at `offset` from sp. Then `amount` is added to sp. */
    CP_EFFECT_SAVE,
    CP_EFFECT_RESTORE,
    CP_EFFECT_LEAVE,
    CP_EFFECT_ADD_TO_SP,  /* `amount` */
    CP_EFFECT_SP_FROM_FP, /* plus `amount` */
    CP_EFFECT_SP_UNKNOWN,
    CP_EFFECT_FP_FROM_SP, /* plus `amount` */
    CP_EFFECT_FP_UNKNOWN,
    CP_EFFECT_COPY_RESULT, /* to another register */

    /* From here on, they change the flow of control. */
    CP_EFFECT_CALL,
    CP_EFFECT_JUMP,   /* by `amount`, from its end */
    CP_EFFECT_BRANCH, /* likewise, or not at all */
    CP_EFFECT_RETURN,
    CP_EFFECT_DEAD_END, /* a trap, or a jump that the code alone does not tell */
};

struct cp_effect {
    enum cp_effect_kind kind;
    unsigned size, number, second;
    int64_t amount, offset;
};
