/* The operations are those of the Arm Architecture Reference Manual, chapter C6. */
#include "arch/arm64_machine.h"

typedef struct cp_arm64_value value;

enum {
    ZERO_REGISTER = 31,
    ADRP_PAGE = 4096, /* whatever the kernel's pages are */
};

static const value UNKNOWN;

/* ---- Operands ---- */

static bool is_wide(uint32_t word)
{
    return word >> 31;
}

static unsigned width_of(uint32_t word)
{
    return is_wide(word) ? 64 : 32;
}

static uint64_t ones(unsigned count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static bool is_number(value operand)
{
    return operand.kind == CP_ARM64_NUMBER;
}

static value number_if(bool is_known, uint64_t bits)
{
    return is_known ? cp_arm64_number(bits) : UNKNOWN;
}

static value narrowed(value operand, bool stays_wide)
{
    if (stays_wide)
        return operand;
    operand.bits = (uint32_t)operand.bits;
    return is_number(operand) ? operand : UNKNOWN;
}

/* The register whose number starts at bit `low`. */
static value operand_or_sp(const struct cp_arm64_machine *machine, uint32_t word, unsigned low)
{
    return machine->registers[cp_arm64_bits(word, low, 5)];
}

static value operand_or_zero(const struct cp_arm64_machine *machine, uint32_t word, unsigned low)
{
    bool is_zero = cp_arm64_bits(word, low, 5) == ZERO_REGISTER;
    return is_zero ? cp_arm64_number(0) : operand_or_sp(machine, word, low);
}

static void set_or_sp(struct cp_arm64_machine *machine, uint32_t word, value result)
{
    machine->registers[cp_arm64_bits(word, 0, 5)] = narrowed(result, is_wide(word));
}

static void set(struct cp_arm64_machine *machine, uint32_t word, value result)
{
    if (cp_arm64_bits(word, 0, 5) != ZERO_REGISTER)
        set_or_sp(machine, word, result);
}

static uint64_t rotated(uint64_t bits, unsigned amount, unsigned width)
{
    return amount ? (bits >> amount | bits << (width - amount)) & ones(width) : bits;
}

/*   x8, lsl #2 */
static value shifted_operand(const struct cp_arm64_machine *machine, uint32_t word)
{
    unsigned width = width_of(word), amount = cp_arm64_bits(word, 10, 6);
    value operand = narrowed(operand_or_zero(machine, word, 16), is_wide(word));
    if (amount == 0)
        return operand;
    if (amount >= width)
        return UNKNOWN;
    const uint64_t results[] = {operand.bits << amount, operand.bits >> amount,
                                cp_arm64_extend_sign(operand.bits >> amount, width - amount),
                                rotated(operand.bits, amount, width)};
    return number_if(is_number(operand), results[cp_arm64_bits(word, 22, 2)]);
}

/*   w1, sxtw #3 */
static value extended_operand(const struct cp_arm64_machine *machine, uint32_t word, unsigned shift)
{
    value operand = operand_or_zero(machine, word, 16);
    unsigned width = 8U << cp_arm64_bits(word, 13, 2);
    uint64_t bits = cp_arm64_bits(word, 15, 1) ? cp_arm64_extend_sign(operand.bits, width)
                                               : operand.bits & ones(width);
    return number_if(is_number(operand), bits << shift);
}

/* A run of ones, rotated within an element, which is repeated. */
static value mask_operand(uint32_t word)
{
    unsigned length = cp_arm64_bits(word, 10, 6), width = 64;
    unsigned widths = cp_arm64_bits(word, 22, 1) << 6 | (~length & 0x3f);
    while (width > 1 && !(widths & width))
        width /= 2;
    uint64_t bits = rotated(ones(length % width + 1), cp_arm64_bits(word, 16, 6) % width, width);
    for (unsigned filled = width; filled < 64; filled *= 2)
        bits |= bits << filled;
    return number_if(width > 1, bits);
}

static value sum(value left, value right)
{
    return is_number(right) ? (value){left.kind, left.bits + right.bits, 0} : UNKNOWN;
}

/* ---- Arithmetic ---- */

static void set_flags(struct cp_arm64_machine *machine, uint32_t word, value result, bool carry,
                      bool overflow)
{
    machine->flags.are_known = is_number(result);
    machine->flags.negative = result.bits >> (width_of(word) - 1) & 1;
    machine->flags.zero = !(result.bits & ones(width_of(word)));
    machine->flags.carry = carry;
    machine->flags.overflow = overflow;
}

/* The low bit of a condition negates it, except in the two that always hold. */
static bool holds(const struct cp_arm64_machine *machine, unsigned condition)
{
    bool is_not_less = machine->flags.negative == machine->flags.overflow;
    const bool results[] = {machine->flags.zero,
                            machine->flags.carry,
                            machine->flags.negative,
                            machine->flags.overflow,
                            machine->flags.carry && !machine->flags.zero,
                            is_not_less,
                            is_not_less && !machine->flags.zero};
    return condition / 2 >= CP_COUNT_OF(results) || results[condition / 2] != (condition & 1);
}

/* add, sub, cmp, and mov to or from sp. */
static void add(struct cp_arm64_machine *machine, uint32_t word, value left, value right,
                bool may_set_sp)
{
    bool subtracts = cp_arm64_bits(word, 30, 1), sets_flags = cp_arm64_bits(word, 29, 1);
    uint64_t mask = ones(width_of(word)), a = left.bits & mask, b = right.bits & mask;
    right.bits = subtracts ? -right.bits : right.bits;
    value result = sum(left, right);
    if (sets_flags) {
        uint64_t total = result.bits & mask;
        uint64_t overflows = (subtracts ? a ^ b : ~(a ^ b)) & (a ^ total);
        set_flags(machine, word, result, subtracts ? a >= b : total < a,
                  overflows >> (width_of(word) - 1) & 1);
    }
    if (may_set_sp && !sets_flags)
        set_or_sp(machine, word, result);
    else
        set(machine, word, result);
}

static void add_immediate(struct cp_arm64_machine *machine, uint32_t word)
{
    uint64_t amount = cp_arm64_bits(word, 10, 12) << (cp_arm64_bits(word, 22, 1) ? 12 : 0);
    add(machine, word, operand_or_sp(machine, word, 5), cp_arm64_number(amount), true);
}

static void add_shifted(struct cp_arm64_machine *machine, uint32_t word)
{
    add(machine, word, operand_or_zero(machine, word, 5), shifted_operand(machine, word), false);
}

static void add_extended(struct cp_arm64_machine *machine, uint32_t word)
{
    value right = extended_operand(machine, word, cp_arm64_bits(word, 10, 3));
    add(machine, word, operand_or_sp(machine, word, 5), right, true);
}

/* and, orr, eor, tst. */
static void combine(struct cp_arm64_machine *machine, uint32_t word, value right, bool may_set_sp)
{
    enum {
        AND_WITH_FLAGS = 3
    };
    unsigned operation = cp_arm64_bits(word, 29, 2);
    value left = operand_or_zero(machine, word, 5);
    const uint64_t results[] = {left.bits & right.bits, left.bits | right.bits,
                                left.bits ^ right.bits, left.bits & right.bits};
    value result = number_if(is_number(left) && is_number(right), results[operation]);
    if (operation == AND_WITH_FLAGS)
        set_flags(machine, word, result, false, false);
    if (may_set_sp && operation != AND_WITH_FLAGS)
        set_or_sp(machine, word, result);
    else
        set(machine, word, result);
}

static void combine_immediate(struct cp_arm64_machine *machine, uint32_t word)
{
    combine(machine, word, mask_operand(word), true);
}

static void combine_shifted(struct cp_arm64_machine *machine, uint32_t word)
{
    value right = shifted_operand(machine, word);
    right.bits = cp_arm64_bits(word, 21, 1) ? ~right.bits : right.bits;
    combine(machine, word, right, false);
}

static void move_register(struct cp_arm64_machine *machine, uint32_t word)
{
    set(machine, word, operand_or_zero(machine, word, 16));
}

/* movn, movz, movk. */
static void move_immediate(struct cp_arm64_machine *machine, uint32_t word)
{
    enum {
        INVERTED = 0,
        KEEPING = 3
    };
    unsigned operation = cp_arm64_bits(word, 29, 2), shift = 16 * cp_arm64_bits(word, 21, 2);
    value rest = operation == KEEPING ? operand_or_zero(machine, word, 0) : cp_arm64_number(0);
    uint64_t bits = (rest.bits & ~(ones(16) << shift)) | (uint64_t)cp_arm64_bits(word, 5, 16)
                                                             << shift;
    set(machine, word, number_if(is_number(rest), operation == INVERTED ? ~bits : bits));
}

/* adr and adrp. */
static void form_address(struct cp_arm64_machine *machine, uint32_t word)
{
    uint64_t pc = machine->pc - CP_ARM64_INSTRUCTION_SIZE;
    uint64_t distance =
        cp_arm64_extend_sign(cp_arm64_bits(word, 5, 19) << 2 | cp_arm64_bits(word, 29, 2), 21);
    bool is_page = cp_arm64_bits(word, 31, 1);
    uint64_t address =
        is_page ? cp_align_down(pc, ADRP_PAGE) + distance * ADRP_PAGE : pc + distance;
    if (cp_arm64_bits(word, 0, 5) != ZERO_REGISTER)
        machine->registers[cp_arm64_bits(word, 0, 5)] = cp_arm64_number(address);
}

/* sbfm and ubfm, which are also the shifts by a constant and the extensions. */
static void move_field(struct cp_arm64_machine *machine, uint32_t word)
{
    unsigned width = width_of(word), rotation = cp_arm64_bits(word, 16, 6) % width;
    unsigned length = cp_arm64_bits(word, 10, 6) % width + 1;
    value source = operand_or_zero(machine, word, 5);
    uint64_t bits = source.bits & ones(length);
    if (length > rotation) {
        bits >>= rotation;
        length -= rotation;
    } else {
        bits <<= width - rotation;
        length += width - rotation;
    }
    bool is_signed = !cp_arm64_bits(word, 30, 1);
    set(machine, word,
        number_if(is_number(source), is_signed ? cp_arm64_extend_sign(bits, length) : bits));
}

/* madd and msub, and their forms that widen two words. */
static void multiply(struct cp_arm64_machine *machine, uint32_t word)
{
    value a = operand_or_zero(machine, word, 5), b = operand_or_zero(machine, word, 16);
    if (cp_arm64_bits(word, 21, 1)) {
        bool is_unsigned = cp_arm64_bits(word, 23, 1);
        a.bits = is_unsigned ? (uint32_t)a.bits : cp_arm64_extend_sign(a.bits, 32);
        b.bits = is_unsigned ? (uint32_t)b.bits : cp_arm64_extend_sign(b.bits, 32);
    }
    uint64_t product = cp_arm64_bits(word, 15, 1) ? -(a.bits * b.bits) : a.bits * b.bits;
    set(machine, word,
        sum(operand_or_zero(machine, word, 10), number_if(is_number(a) && is_number(b), product)));
}

/* csel, csinc, csinv, csneg. */
static void choose(struct cp_arm64_machine *machine, uint32_t word)
{
    bool inverts = cp_arm64_bits(word, 30, 1), increments = cp_arm64_bits(word, 10, 1);
    value other = operand_or_zero(machine, word, 16);
    if (inverts || increments)
        other = number_if(is_number(other), (inverts ? ~other.bits : other.bits) + increments);
    value chosen =
        holds(machine, cp_arm64_bits(word, 12, 4)) ? operand_or_zero(machine, word, 5) : other;
    set(machine, word, machine->flags.are_known ? chosen : UNKNOWN);
}

static void do_nothing(CP_UNUSED struct cp_arm64_machine *machine, CP_UNUSED uint32_t word)
{
}

static void forget_flags(struct cp_arm64_machine *machine, CP_UNUSED uint32_t word)
{
    machine->flags.are_known = false;
}

static void forget_result(struct cp_arm64_machine *machine, uint32_t word)
{
    set(machine, word, UNKNOWN);
    forget_flags(machine, word);
}

/* The first that matches counts. */
static const struct operation {
    uint32_t mask, value;
    void (*act)(struct cp_arm64_machine *machine, uint32_t word);
} OPERATIONS[] = {
    {0x1f000000, 0x10000000, form_address},
    {0x1f800000, 0x11000000, add_immediate},
    {0x1f200000, 0x0b000000, add_shifted},
    {0x1fe00000, 0x0b200000, add_extended},
    {0x7fe0ffe0, 0x2a0003e0, move_register},
    {0x1f000000, 0x0a000000, combine_shifted},
    {0x1f800000, 0x12000000, combine_immediate},
    {0x1f800000, 0x12800000, move_immediate},
    {0x3f800000, 0x13000000, move_field},
    {0x7fe00000, 0x1b000000, multiply},
    {0xff600000, 0x9b200000, multiply},
    {0x3fe00800, 0x1a800000, choose},
    {0xffffe000, 0xd5032000, do_nothing}, /* hints, such as nop, bti and paciasp, and barriers */
    /* Of the floating-point and vector instructions, only some conversions and moves write a
     * general register. */
    {0x7f26fc00, 0x1e220000, do_nothing},    /* scvtf d0, x0 */
    {0x7f27fc00, 0x1e270000, do_nothing},    /* fmov d0, x0 */
    {0x7f20fc00, 0x1e200000, forget_result}, /* fcvtzs x0, d0 */
    {0x7f200000, 0x1e000000, forget_result}, /* fcvtzs x0, d0, #1 */
    {0xbfe0ec00, 0x0e002c00, forget_result}, /* umov w0, v0.s[1] */
    {0x0e000000, 0x0e000000, forget_flags},
    {0x00000000, 0x00000000, forget_result},
};

/* ---- Memory ---- */

/* The word of the frame that holds the byte at `address`, if we keep it. */
static value *frame_word(struct cp_arm64_machine *machine, uint64_t address)
{
    uint64_t index = ~address / CP_POINTER_SIZE;
    return index < CP_ARM64_FRAME_WORDS ? &machine->frame[index] : NULL;
}

static value load(struct cp_arm64_machine *machine, const struct cp_arm64_access *access,
                  value address)
{
    if (address.kind == CP_ARM64_IN_FRAME) {
        const value *word = frame_word(machine, address.bits);
        bool is_whole = access->size == CP_POINTER_SIZE && address.bits % CP_POINTER_SIZE == 0;
        return word && is_whole ? *word : UNKNOWN;
    }
    if (!is_number(address))
        return UNKNOWN;
    /* A small core may lack a word that does not matter, such as the stack protector's. */
    uint64_t bits = 0;
    size_t done;
    if (machine->reader.memory->read(machine->reader.memory, address.bits, &bits, access->size,
                                     &done))
        return (value){CP_ARM64_UNKNOWN, .loaded_from = address.bits};
    bits = access->is_signed ? cp_arm64_extend_sign(bits, 8 * access->size) : bits;
    return narrowed((value){CP_ARM64_NUMBER, bits, address.bits}, access->is_wide);
}

static void store_in_frame(struct cp_arm64_machine *machine, const struct cp_arm64_access *access,
                           uint64_t address, unsigned number)
{
    bool is_whole = !access->is_vector && access->size == CP_POINTER_SIZE &&
                    address % CP_POINTER_SIZE == 0 && number != ZERO_REGISTER;
    for (unsigned i = 0; i < access->size; i++) {
        value *word = frame_word(machine, address + i);
        if (word)
            *word = is_whole ? machine->registers[number] : UNKNOWN;
    }
}

static enum cp_arm64_outcome transfer(struct cp_arm64_machine *machine, uint32_t word,
                                      const struct cp_arm64_access *access)
{
    value base = machine->registers[access->base];
    value address =
        sum(base, access->has_index ? extended_operand(machine, word, access->index_shift)
                                    : cp_arm64_number(access->offset));
    address = access->is_atomic ? UNKNOWN : address;
    for (unsigned i = 0; i < access->count; i++, address.bits += access->size) {
        if (access->is_load || access->is_atomic) {
            if (!access->is_vector && access->data[i] != ZERO_REGISTER)
                machine->registers[access->data[i]] = load(machine, access, address);
        } else if (address.kind == CP_ARM64_IN_FRAME) {
            store_in_frame(machine, access, address.bits, access->data[i]);
        }
    }
    if (access->movement)
        machine->registers[access->base] = sum(base, cp_arm64_number(access->movement));
    bool writes = access->is_atomic || (!access->is_load && address.kind != CP_ARM64_IN_FRAME);
    return writes ? CP_ARM64_WRITES : CP_ARM64_GOES_ON;
}

/* ---- Control ---- */

static enum cp_arm64_outcome branch_if(struct cp_arm64_machine *machine,
                                       struct cp_arm64_branch branch, bool is_known, bool is_taken)
{
    if (is_known && is_taken)
        machine->pc += branch.distance - CP_ARM64_INSTRUCTION_SIZE;
    return is_known ? CP_ARM64_GOES_ON : CP_ARM64_IS_LOST;
}

static enum cp_arm64_outcome follow(struct cp_arm64_machine *machine, uint32_t word,
                                    struct cp_arm64_branch branch)
{
    value tested = operand_or_zero(machine, word, 0);
    bool if_set = cp_arm64_bits(word, 24, 1);
    unsigned bit = cp_arm64_bits(word, 31, 1) << 5 | cp_arm64_bits(word, 19, 5);
    switch (branch.kind) {
    case CP_ARM64_JUMP:
        return branch_if(machine, branch, true, true);
    case CP_ARM64_IF_FLAGS:
        return branch_if(machine, branch, machine->flags.are_known,
                         holds(machine, cp_arm64_bits(word, 0, 4)));
    case CP_ARM64_IF_ZERO:
        return branch_if(machine, branch, is_number(tested),
                         if_set == (bool)(tested.bits & ones(width_of(word))));
    case CP_ARM64_IF_BIT:
        return branch_if(machine, branch, is_number(tested), if_set == (tested.bits >> bit & 1));
    case CP_ARM64_CALL:
    case CP_ARM64_CALL_REGISTER:
        return CP_ARM64_CALLS;
    case CP_ARM64_RETURN:
        return CP_ARM64_RETURNS;
    default:
        return CP_ARM64_IS_LOST;
    }
}

void cp_arm64_start(struct cp_arm64_machine *machine, struct cp_memory *memory, uint64_t pc)
{
    *machine = (struct cp_arm64_machine){.reader = cp_reader_over(memory), .pc = pc};
    machine->registers[CP_ARM64_SP].kind = CP_ARM64_IN_FRAME;
}

enum cp_arm64_outcome cp_arm64_step(struct cp_arm64_machine *machine)
{
    uint32_t word = cp_read_u32(&machine->reader, machine->pc);
    machine->pc += CP_ARM64_INSTRUCTION_SIZE;
    bool is_exception = (word & 0xff000000) == 0xd4000000; /* such as a system call */
    if (machine->reader.status || is_exception)
        return CP_ARM64_IS_LOST;
    struct cp_arm64_access access;
    if (cp_arm64_access_of(word, &access))
        return transfer(machine, word, &access);
    struct cp_arm64_branch branch = cp_arm64_branch_of(word);
    if (branch.kind)
        return follow(machine, word, branch);
    const struct operation *operation = OPERATIONS;
    while ((word & operation->mask) != operation->value)
        operation++;
    operation->act(machine, word);
    return CP_ARM64_GOES_ON;
}

void cp_arm64_pass_call(struct cp_arm64_machine *machine)
{
    for (unsigned number = 0; number < CP_X19; number++)
        machine->registers[number] = UNKNOWN;
    machine->flags.are_known = false;
}
