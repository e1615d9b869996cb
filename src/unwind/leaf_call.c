#include "unwind/leaf_call.h"

enum {
    LEAF_SIZE_MAX = 128,
    CALLER_SIZE_MAX = 1024,
    TAIL_CALLS_MAX = 2,
};

struct code {
    const struct cp_cpu *cpu;
    struct cp_memory *memory;
};

/* `*target` is where a jump or a call leads, or `at` itself if a register says that. */
static enum cp_effect_kind decode(struct code code, uint64_t at, uint64_t *target)
{
    uint8_t bytes[CP_INSTRUCTION_MAX];
    struct cp_reader reader = cp_reader_over(code.memory);
    struct cp_effect effect =
        code.cpu->effect_of(cp_read_some(&reader, at, bytes, code.cpu->instruction_alignment));
    *target = at + effect.size + (uint64_t)effect.amount;
    return effect.kind;
}

static bool stops_flow(enum cp_effect_kind kind)
{
    return kind == CP_EFFECT_INVALID || kind == CP_EFFECT_JUMP || kind >= CP_EFFECT_RETURN;
}

/* The function that the instruction at `at` calls by name, past a linkage table and any that only
 * jump; or 0. */
static uint64_t callee_of(struct code code, uint64_t at)
{
    uint64_t callee, next;
    if (decode(code, at, &callee) != CP_EFFECT_CALL || callee == at)
        return 0;
    callee = code.cpu->find_linkage_target(code.memory, callee) ?: callee;
    for (unsigned i = 0; i < TAIL_CALLS_MAX && decode(code, callee, &next) == CP_EFFECT_JUMP; i++)
        callee = next;
    return callee;
}

static bool runs_straight_to(struct code code, uint64_t start, uint64_t pc)
{
    if (pc - start > LEAF_SIZE_MAX)
        return false;
    for (uint64_t at = start, target; at < pc; at += code.cpu->instruction_alignment) {
        enum cp_effect_kind kind = decode(code, at, &target);
        if (kind == CP_EFFECT_CALL || stops_flow(kind))
            return false;
    }
    return true;
}

uint64_t cp_leaf_call_find(const struct cp_cpu *cpu, struct cp_memory *memory, uint64_t pc,
                           uint64_t outer_return)
{
    struct code code = {cpu, memory};
    unsigned size = cpu->instruction_alignment;
    uint64_t start = callee_of(code, outer_return - size), found = 0;
    /* The function ends where the flow stops, and no branch has led further. */
    uint64_t reach = start;
    for (uint64_t at = start, target; start && at - start < CALLER_SIZE_MAX; at += size) {
        enum cp_effect_kind kind = decode(code, at, &target);
        if (kind == CP_EFFECT_CALL && runs_straight_to(code, callee_of(code, at), pc)) {
            if (found)
                return 0;
            found = at + size;
        }
        if (kind == CP_EFFECT_BRANCH)
            reach = cp_max(reach, target);
        if (stops_flow(kind) && at >= reach)
            break;
    }
    return found;
}
