#include "arch/arm64_operands.h"

static uint64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
    return cp_arm64_extend_sign(word >> low, count);
}

/*   ldp x29, x30, [sp], #48        stp q0, q1, [x0, #32] */
static void decode_pair(uint32_t word, struct cp_arm64_access *access)
{
    enum {
        POST_INDEX = 1,
        PRE_INDEX = 3
    };
    unsigned width = cp_arm64_bits(word, 30, 2), mode = cp_arm64_bits(word, 23, 2);
    access->count = 2;
    access->size = access->is_vector ? 4U << width : 4U << (width >> 1);
    access->is_signed = !access->is_vector && width == 1;
    access->is_wide = width != 0;
    uint64_t offset = signed_bits(word, 15, 7) * access->size;
    access->offset = mode == POST_INDEX ? 0 : offset;
    access->movement = mode == POST_INDEX || mode == PRE_INDEX ? offset : 0;
}

/*   ldr w0, [x8, #88]       ldr x10, [x9], #8       ldr x0, [x8, w1, sxtw #3]       ldadd ... */
static void decode_single(uint32_t word, struct cp_arm64_access *access)
{
    enum {
        POST_INDEX = 1,
        REGISTER_INDEX = 2,
        PRE_INDEX = 3,
    };
    unsigned scale = cp_arm64_bits(word, 30, 2), operation = cp_arm64_bits(word, 22, 2);
    unsigned mode = cp_arm64_bits(word, 10, 2);
    if (access->is_vector) {
        scale += operation & 2 ? 4 : 0;
    } else {
        access->is_load = operation != 0;
        access->is_signed = operation >= 2;
        access->is_wide = scale == 3 || operation == 2;
        access->count = scale == 3 && operation == 2 ? 0 : 1;
    }
    access->size = 1U << scale;
    if (cp_arm64_bits(word, 24, 1)) {
        access->offset = (uint64_t)cp_arm64_bits(word, 10, 12) << scale;
    } else if (!cp_arm64_bits(word, 21, 1)) {
        uint64_t offset = signed_bits(word, 12, 9);
        access->offset = mode == POST_INDEX ? 0 : offset;
        access->movement = mode == POST_INDEX || mode == PRE_INDEX ? offset : 0;
    } else if (mode == REGISTER_INDEX) {
        access->has_index = true;
        access->index_shift = cp_arm64_bits(word, 12, 1) ? scale : 0;
    } else {
        access->is_atomic = true;
        access->count = 1;
    }
}

bool cp_arm64_access_of(uint32_t word, struct cp_arm64_access *access)
{
    if ((word & 0x0a000000) != 0x08000000)
        return false;
    *access = (struct cp_arm64_access){
        .is_load = cp_arm64_bits(word, 22, 1),
        .is_vector = cp_arm64_bits(word, 26, 1),
        .count = 1,
        .data = {cp_arm64_bits(word, 0, 5), cp_arm64_bits(word, 10, 5)},
        .base = cp_arm64_bits(word, 5, 5),
    };
    bool is_ordered = (word & 0x3fa00000) == 0x08800000; /* ldar and stlr */
    bool is_ldapr = (word & 0x3ffffc00) == 0x38bfc000;
    if (is_ordered || is_ldapr) {
        access->is_load |= is_ldapr;
        access->size = 1U << cp_arm64_bits(word, 30, 2);
        access->is_wide = access->size == sizeof(uint64_t);
    } else if ((word & 0x38000000) == 0x28000000) {
        decode_pair(word, access);
    } else if ((word & 0x38000000) == 0x38000000) {
        decode_single(word, access);
    } else {
        /* Exclusives, literals and whole vectors. A status goes to the second register. */
        access->is_atomic = true;
        access->count = 2;
        access->data[1] = cp_arm64_bits(word, 16, 5);
    }
    return true;
}

struct cp_arm64_branch cp_arm64_branch_of(uint32_t word)
{
    static const struct {
        uint32_t mask, value;
        enum cp_arm64_branch_kind kind;
        unsigned low, count; /* of the distance */
    } FORMS[] = {
        {0xfc000000, 0x14000000, CP_ARM64_JUMP, 0, 26},
        {0xfc000000, 0x94000000, CP_ARM64_CALL, 0, 26},
        {0xff000000, 0x54000000, CP_ARM64_IF_FLAGS, 5, 19},
        {0x7e000000, 0x34000000, CP_ARM64_IF_ZERO, 5, 19},
        {0x7e000000, 0x36000000, CP_ARM64_IF_BIT, 5, 14},
        /* These three include the forms that authenticate their pointer. */
        {0xfefff000, 0xd61f0000, CP_ARM64_JUMP_REGISTER, 0, 0},
        {0xfefff000, 0xd63f0000, CP_ARM64_CALL_REGISTER, 0, 0},
        {0xfffff000, 0xd65f0000, CP_ARM64_RETURN, 0, 0},
        {0xffe0001f, 0xd4200000, CP_ARM64_TRAP, 0, 0},
        {0xffe0001f, 0xd4400000, CP_ARM64_TRAP, 0, 0},
        {0xffff0000, 0x00000000, CP_ARM64_TRAP, 0, 0},
    };
    for (size_t i = 0; i < CP_COUNT_OF(FORMS); i++) {
        if ((word & FORMS[i].mask) != FORMS[i].value)
            continue;
        uint64_t count = FORMS[i].count ? signed_bits(word, FORMS[i].low, FORMS[i].count) : 0;
        return (struct cp_arm64_branch){FORMS[i].kind, count * CP_ARM64_INSTRUCTION_SIZE};
    }
    return (struct cp_arm64_branch){CP_ARM64_NO_BRANCH, 0};
}
