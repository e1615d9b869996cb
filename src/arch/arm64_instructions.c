/* The few arm64 instructions that a stack walk must recognise: calls, system calls, linkage tables
 * and the return from a signal handler. The encodings are those of the Arm Architecture Reference
 * Manual, chapter C6. */
#include "arch/arm64.h"

struct pattern {
    uint32_t mask, bits;
};

static const struct pattern SVC_0 = {0xffffffff, 0xd4000001};
static const struct pattern MOV_X8_SIGRETURN = {0xffffffff, 0xd2801168}; /* mov x8, #139 */

static const struct pattern BL = {0xfc000000, 0x94000000};
static const struct pattern BLR = {0xfffffc1f, 0xd63f0000};
static const struct pattern BLR_AUTHENTICATED = {0xfefff800, 0xd63f0800}; /* blraa and its kin */

static const struct pattern NOP = {0xffffffff, 0xd503201f};
static const struct pattern BTI_C = {0xffffffff, 0xd503245f};
static const struct pattern PUSH_X16_LR = {0xffffffff, 0xa9bf7bf0}; /* stp x16, lr, [sp, #-16]! */
static const struct pattern PUSH_X8_X9 = {0xffffffff, 0xa9b327e8};  /* stp x8, x9, [sp, #-208]! */
static const struct pattern ADRP_X16 = {0x1f00001f, 0x10000010};    /* or adr, once relaxed */
static const struct pattern LDR_X17_X16 = {0xffc003ff, 0xf9400211};
static const struct pattern ADD_X16_X16 = {0xffc003ff, 0x91000210};
static const struct pattern AUTIA1716 = {0xffffffff, 0xd503219f};
static const struct pattern BR_X17 = {0xffffffff, 0xd61f0220};

/* Whether the instruction that is `index` after the one at `pc` has this form. */
static bool is_at(struct cp_memory *memory, uint64_t pc, int index, struct pattern pattern)
{
    if (pc % CP_ARM64_INSTRUCTION_SIZE)
        return false;
    struct cp_reader reader = cp_reader_over(memory);
    uint32_t word = cp_read_u32(&reader, pc + (uint64_t)index * CP_ARM64_INSTRUCTION_SIZE);
    return (word & pattern.mask) == pattern.bits;
}

bool cp_arm64_is_system_call(struct cp_memory *memory, uint64_t pc)
{
    return is_at(memory, pc, 0, SVC_0);
}

bool cp_arm64_follows_call(struct cp_memory *memory, uint64_t address)
{
    return is_at(memory, address, -1, BL) || is_at(memory, address, -1, BLR) ||
           is_at(memory, address, -1, BLR_AUTHENTICATED);
}

/* The index of the entry's `br`, if its `adrp` has the index `first`; else INT8_MIN. */
static int find_linkage_jump(struct cp_memory *memory, uint64_t pc, int first)
{
    if (!is_at(memory, pc, first, ADRP_X16) || !is_at(memory, pc, first + 1, LDR_X17_X16) ||
        !is_at(memory, pc, first + 2, ADD_X16_X16))
        return INT8_MIN;
    int last = first + 3 + is_at(memory, pc, first + 3, AUTIA1716);
    return is_at(memory, pc, last, BR_X17) ? last : INT8_MIN;
}

/* From "Procedure Linkage Table" in the System V ABI for arm64:
 *     bti c                        with branch protection
 *     stp x16, lr, [sp, #-16]!     in the first entry, which calls the loader
 *     adrp x16, slot
 *     ldr x17, [x16, :lo12:slot]
 *     add x16, x16, :lo12:slot
 *     autia1716                    with signed slots
 *     br x17
 * The first instruction of glibc's _dl_runtime_resolve, to which the first entry jumps, counts too,
 * since its rules do not yet tell of what was pushed. */
bool cp_arm64_is_in_linkage_table(struct cp_memory *memory, uint64_t pc, unsigned *pushed)
{
    enum {
        LONGEST_JUMP = 5
    };
    int ahead = is_at(memory, pc, 0, BTI_C);
    *pushed = 2 * CP_POINTER_SIZE;
    if (is_at(memory, pc, 1, PUSH_X8_X9) && (ahead || is_at(memory, pc, 0, NOP)))
        return true;
    ahead += is_at(memory, pc, ahead, PUSH_X16_LR);
    *pushed = 0;
    if (ahead)
        return find_linkage_jump(memory, pc, ahead) >= 0;
    for (int first = 0; first > -LONGEST_JUMP; first--) {
        if (find_linkage_jump(memory, pc, first) >= 0) {
            *pushed = is_at(memory, pc, first - 1, PUSH_X16_LR) ? 2 * CP_POINTER_SIZE : 0;
            return true;
        }
    }
    return false;
}

uint64_t cp_arm64_find_linkage_target(struct cp_memory *memory, uint64_t pc)
{
    enum {
        PAGE_BITS = 12,
        PAGE_SIGN = 1 << 20,
    };
    int first = is_at(memory, pc, 0, BTI_C);
    if (find_linkage_jump(memory, pc, first) < 0)
        return 0;
    pc += (uint64_t)first * CP_ARM64_INSTRUCTION_SIZE;
    struct cp_reader reader = cp_reader_over(memory);
    uint32_t adrp = cp_read_u32(&reader, pc),
             ldr = cp_read_u32(&reader, pc + CP_ARM64_INSTRUCTION_SIZE);
    uint64_t field = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    uint64_t distance = (field ^ PAGE_SIGN) - PAGE_SIGN;
    uint64_t base = adrp >> 31 ? ((pc >> PAGE_BITS) + distance) << PAGE_BITS : pc + distance;
    uint64_t slot = base + (uint64_t)(ldr >> 10 & 0xfff) * CP_POINTER_SIZE;
    return cp_cpu_strip(&cp_cpu_arm64, cp_read_pointer(&reader, slot));
}

bool cp_arm64_is_signal_return(struct cp_memory *memory, uint64_t pc)
{
    int first = is_at(memory, pc, 0, SVC_0) ? -1 : 0;
    return is_at(memory, pc, first, MOV_X8_SIGRETURN) && is_at(memory, pc, first + 1, SVC_0);
}
