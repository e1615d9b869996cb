/* The operands of the two families of arm64 instructions that every reader of code meets: loads
 * and stores, and branches. The encoding is that of the Arm Architecture Reference Manual, chapter
 * C4. */
#pragma once

#include "arch/arm64.h"

static inline unsigned cp_arm64_bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

/* Copies bit `count - 1` into all those above it. */
static inline uint64_t cp_arm64_extend_sign(uint64_t value, unsigned count)
{
    uint64_t sign = UINT64_C(1) << (count - 1);
    return ((value & (sign | (sign - 1))) ^ sign) - sign;
}

struct cp_arm64_access {
    bool is_load, is_signed, is_vector;
    bool is_wide;      /* a load fills all 64 bits of its register */
    bool is_atomic;    /* or anything else that may both write memory and change `data` */
    unsigned size;     /* of each register's part, in bytes */
    unsigned count;    /* of registers: 0 for a prefetch, 1 or 2 */
    unsigned data[2];  /* the registers */
    unsigned base;     /* a register, which may be sp */
    uint64_t offset;   /* from the base to the access */
    uint64_t movement; /* what is added to the base */
    bool has_index;    /* the instruction's second register is extended, shifted and added too */
    unsigned index_shift;
};

/* False if `word` is no load or store. */
bool cp_arm64_access_of(uint32_t word, struct cp_arm64_access *access);

struct cp_arm64_branch {
    enum cp_arm64_branch_kind {
        CP_ARM64_NO_BRANCH,
        CP_ARM64_JUMP,
        CP_ARM64_CALL,
        CP_ARM64_IF_FLAGS, /* b.cond */
        CP_ARM64_IF_ZERO,  /* cbz and cbnz */
        CP_ARM64_IF_BIT,   /* tbz and tbnz */
        CP_ARM64_JUMP_REGISTER,
        CP_ARM64_CALL_REGISTER,
        CP_ARM64_RETURN,
        CP_ARM64_TRAP, /* brk, hlt, udf */
    } kind;
    uint64_t distance; /* from the instruction's start */
};

struct cp_arm64_branch cp_arm64_branch_of(uint32_t word);
