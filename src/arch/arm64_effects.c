/* What an arm64 instruction does to the stack and to the flow of control. */
#include "arch/arm64_operands.h"

static struct cp_effect only(enum cp_effect_kind kind)
{
    return (struct cp_effect){.kind = kind};
}

static struct cp_effect effect_of_branch(struct cp_arm64_branch branch)
{
    static const enum cp_effect_kind KINDS[] = {
        [CP_ARM64_JUMP] = CP_EFFECT_JUMP,          [CP_ARM64_CALL] = CP_EFFECT_CALL,
        [CP_ARM64_IF_FLAGS] = CP_EFFECT_BRANCH,    [CP_ARM64_IF_ZERO] = CP_EFFECT_BRANCH,
        [CP_ARM64_IF_BIT] = CP_EFFECT_BRANCH,      [CP_ARM64_JUMP_REGISTER] = CP_EFFECT_DEAD_END,
        [CP_ARM64_CALL_REGISTER] = CP_EFFECT_CALL, [CP_ARM64_RETURN] = CP_EFFECT_RETURN,
        [CP_ARM64_TRAP] = CP_EFFECT_DEAD_END,
    };
    return (struct cp_effect){KINDS[branch.kind],
                              .amount = (int64_t)(branch.distance - CP_ARM64_INSTRUCTION_SIZE)};
}

static struct cp_effect effect_of_access(const struct cp_arm64_access *access)
{
    bool is_general = !access->is_vector && !access->is_atomic && access->count;
    if (access->base != CP_ARM64_SP || access->has_index) {
        bool loads_fp = is_general && access->is_load &&
                        (access->data[0] == CP_ARM64_FP ||
                         (access->count == 2 && access->data[1] == CP_ARM64_FP));
        return only(loads_fp ? CP_EFFECT_FP_UNKNOWN : CP_EFFECT_NONE);
    }
    bool is_whole = is_general && access->size == CP_POINTER_SIZE;
    /* The zero register has the number of sp, which stands for none here. */
    return (struct cp_effect){
        access->is_load ? CP_EFFECT_RESTORE : CP_EFFECT_SAVE,
        .number = is_whole ? access->data[0] : CP_ARM64_SP,
        .second = is_whole && access->count == 2 ? access->data[1] : CP_ARM64_SP,
        .amount = (int64_t)access->movement,
        .offset = (int64_t)access->offset,
    };
}

/*   sub sp, sp, #1, lsl #12        add x29, sp, #48        mov sp, x29 */
static struct cp_effect effect_of_addition(uint32_t word)
{
    unsigned to = cp_arm64_bits(word, 0, 5), from = cp_arm64_bits(word, 5, 5);
    int64_t amount = cp_arm64_bits(word, 10, 12) << (cp_arm64_bits(word, 22, 1) ? 12 : 0);
    struct cp_effect effect = {CP_EFFECT_NONE,
                               .amount = cp_arm64_bits(word, 30, 1) ? -amount : amount};
    if (to == CP_ARM64_FP)
        effect.kind = from == CP_ARM64_SP ? CP_EFFECT_FP_FROM_SP : CP_EFFECT_FP_UNKNOWN;
    else if (to == CP_ARM64_SP && from == CP_ARM64_SP)
        effect.kind = CP_EFFECT_ADD_TO_SP;
    else if (to == CP_ARM64_SP)
        effect.kind = from == CP_ARM64_FP ? CP_EFFECT_SP_FROM_FP : CP_EFFECT_SP_UNKNOWN;
    return effect;
}

static bool may_write_sp(uint32_t word)
{
    return (word & 0x3f800000) == 0x11000000 || /* add or sub of 32 bits */
           (word & 0x3fe00000) == 0x0b200000 || /* of a register */
           ((word & 0x1f800000) == 0x12000000 && cp_arm64_bits(word, 29, 2) != 3) || /* and */
           (word & 0xffa0f800) == 0x04205000; /* addvl and addpl */
}

static struct cp_effect effect_of_word(uint32_t word)
{
    struct cp_arm64_access access;
    if (cp_arm64_access_of(word, &access))
        return effect_of_access(&access);
    struct cp_arm64_branch branch = cp_arm64_branch_of(word);
    if (branch.kind == CP_ARM64_RETURN && cp_arm64_bits(word, 10, 2) == 0 &&
        cp_arm64_bits(word, 5, 5) != CP_ARM64_LR)
        return only(CP_EFFECT_DEAD_END);
    if (branch.kind)
        return effect_of_branch(branch);
    if ((word & 0xbf800000) == 0x91000000)
        return effect_of_addition(word);
    unsigned to = cp_arm64_bits(word, 0, 5);
    if (to == CP_ARM64_SP && may_write_sp(word))
        return only(CP_EFFECT_SP_UNKNOWN);
    bool is_arithmetic = (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
    return only(to == CP_ARM64_FP && is_arithmetic ? CP_EFFECT_FP_UNKNOWN : CP_EFFECT_NONE);
}

struct cp_effect cp_arm64_effect_of(struct cp_span code)
{
    struct cp_cursor cursor = cp_cursor_at(code, 0);
    struct cp_effect effect = effect_of_word(cp_cursor_u32(&cursor));
    effect.size = CP_ARM64_INSTRUCTION_SIZE;
    return cursor.failed ? only(CP_EFFECT_INVALID) : effect;
}

/* The result is already where the next function's argument belongs.
 *
 *     blr ...
 *     bl  ... */
bool cp_arm64_runs_thread(struct cp_memory *memory, uint64_t pc)
{
    struct cp_reader reader = cp_reader_over(memory);
    uint32_t before = cp_read_u32(&reader, pc - CP_ARM64_INSTRUCTION_SIZE);
    return cp_arm64_branch_of(before).kind == CP_ARM64_CALL_REGISTER &&
           cp_arm64_branch_of(cp_read_u32(&reader, pc)).kind == CP_ARM64_CALL;
}
