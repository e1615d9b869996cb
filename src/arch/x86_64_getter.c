/* Finding the variable that a function returns, by acting the function out on paper.
 *
 * A runtime exports few of its variables, but has functions that do nothing except index a table
 * and load from it. Compilers write those with a dozen kinds of instruction, which is all that is
 * known here; anything else ends the search. The encoding is that of Intel's manual, volume 2,
 * chapter 2. */
#include "arch/x86_64.h"
#include "arch/x86_64_effects.h"

enum {
    STEP_MAX = 64,
    REGISTER_COUNT = 16,

    /* As instructions number them. */
    AX = 0,
    DX = 2,
    SP = 4,
    BP = 5,
    SI = 6,
    DI = 7,

    REX = 0x40,
    REX_B = 1 << 0,
    REX_X = 1 << 1,
    REX_R = 1 << 2,
    REX_W = 1 << 3,
    MOD_REGISTER = 3,
};

enum opcode {
    OP_ADD = 0x01,
    OP_ESCAPE = 0x0f,
    OP_XOR = 0x31,
    OP_PUSH_BP = 0x55,
    OP_POP_BP = 0x5d,
    OP_MOVSXD = 0x63,
    OP_IMUL_IMM32 = 0x69,
    OP_IMUL_IMM8 = 0x6b,
    OP_JCC_SHORT = 0x70, /* plus the condition */
    OP_GROUP_IMM8 = 0x83,
    OP_TEST = 0x85,
    OP_MOV_STORE = 0x89,
    OP_MOV_LOAD = 0x8b,
    OP_LEA = 0x8d,
    OP_SHIFT_IMM8 = 0xc1,
    OP_REPEAT = 0xf3, /* starts ENDBR64 */

    GROUP_SHL = 4,
    GROUP_CMP = 7,
};

struct value {
    uint64_t bits;
    uint64_t loaded_from; /* 0 unless the bits are just as they were loaded */
    bool is_known;
};

struct machine {
    struct cp_reader reader;
    struct cp_cursor code;
    uint64_t end; /* of the current instruction */
    unsigned rex;
    struct value registers[REGISTER_COUNT];
    int64_t difference; /* of the last comparison */
    bool has_compared, has_failed;
};

/* What a ModRM byte names: a register, and another or a place in memory. */
struct operands {
    unsigned reg, rm;
    bool is_memory;
    uint64_t address;
};

static uint64_t bits_in(struct machine *machine, unsigned number)
{
    machine->has_failed |= !machine->registers[number].is_known;
    return machine->registers[number].bits;
}

static uint64_t take_signed(struct machine *machine, bool is_long)
{
    return is_long ? (uint64_t)(int32_t)cp_cursor_u32(&machine->code)
                   : (uint64_t)(int8_t)cp_cursor_u8(&machine->code);
}

static unsigned extended(const struct machine *machine, unsigned number, unsigned rex_bit)
{
    return (number & 7) | (machine->rex & rex_bit ? 8 : 0);
}

static struct operands take_operands(struct machine *machine)
{
    unsigned modrm = cp_cursor_u8(&machine->code), mod = modrm >> 6;
    struct operands operands = {extended(machine, modrm >> 3, REX_R),
                                extended(machine, modrm, REX_B), mod != MOD_REGISTER, 0};
    if (!operands.is_memory)
        return operands;
    unsigned base = operands.rm;
    bool has_sib = base % 8 == SP;
    if (has_sib) {
        unsigned sib = cp_cursor_u8(&machine->code), index = extended(machine, sib >> 3, REX_X);
        operands.address = index == SP ? 0 : bits_in(machine, index) << (sib >> 6);
        base = extended(machine, sib, REX_B);
    }
    if (mod == 0 && base % 8 == BP)
        operands.address += take_signed(machine, true) + (has_sib ? 0 : machine->end);
    else
        operands.address += bits_in(machine, base) + (mod ? take_signed(machine, mod == 2) : 0);
    return operands;
}

static struct value read_rm(struct machine *machine, struct operands operands, bool is_wide)
{
    if (!operands.is_memory)
        return machine->registers[operands.rm];
    uint64_t bits = cp_read_uint(&machine->reader, operands.address, is_wide ? 8 : 4);
    return (struct value){bits, operands.address, true};
}

static void set(struct machine *machine, unsigned number, struct value value)
{
    value.bits = machine->rex & REX_W ? value.bits : (uint32_t)value.bits;
    machine->registers[number] = value;
}

static void set_result(struct machine *machine, unsigned number, uint64_t bits)
{
    set(machine, number, (struct value){bits, .is_known = true});
    machine->has_compared = false;
}

/* Only small numbers that are not negative are compared, so signed and unsigned tests agree. */
static void compare(struct machine *machine, uint64_t left, uint64_t right)
{
    machine->has_compared = (left | right) <= INT8_MAX;
    machine->difference = (int64_t)(left - right);
}

static void act_on_registers(struct machine *machine, unsigned opcode, struct operands operands)
{
    unsigned reg = operands.reg, rm = operands.rm;
    if (opcode == OP_MOV_STORE)
        set(machine, rm, machine->registers[reg]);
    else if (opcode == OP_XOR && reg == rm)
        set_result(machine, rm, 0);
    else if (opcode == OP_ADD)
        set_result(machine, rm, bits_in(machine, rm) + bits_in(machine, reg));
    else if (opcode == OP_TEST)
        compare(machine, bits_in(machine, rm) & bits_in(machine, reg), 0);
    else if (opcode == OP_GROUP_IMM8 && reg == GROUP_CMP)
        compare(machine, bits_in(machine, rm), take_signed(machine, false));
    else if (opcode == OP_SHIFT_IMM8 && reg == GROUP_SHL)
        set_result(machine, rm, bits_in(machine, rm) << take_signed(machine, false) % 64);
    else if (opcode == OP_IMUL_IMM32 || opcode == OP_IMUL_IMM8)
        set_result(machine, reg,
                   bits_in(machine, rm) * take_signed(machine, opcode == OP_IMUL_IMM32));
    else
        machine->has_failed = true;
}

static void act_with_operands(struct machine *machine, unsigned opcode)
{
    struct operands operands = take_operands(machine);
    if (opcode == OP_MOV_LOAD) {
        set(machine, operands.reg, read_rm(machine, operands, machine->rex & REX_W));
    } else if (opcode == OP_MOVSXD) {
        struct value value = read_rm(machine, operands, false);
        value.bits = (uint64_t)(int32_t)value.bits;
        set(machine, operands.reg, value);
    } else if (opcode == OP_LEA && operands.is_memory) {
        set(machine, operands.reg, (struct value){operands.address, .is_known = true});
    } else if (!operands.is_memory) {
        act_on_registers(machine, opcode, operands);
    } else {
        machine->has_failed = true;
    }
}

/* The low bit of a condition negates it. */
static bool holds(struct machine *machine, unsigned condition)
{
    enum {
        BELOW = 0x2,
        EQUAL = 0x4,
        NOT_ABOVE = 0x6,
        LESS = 0xc,
        NOT_GREATER = 0xe
    };
    unsigned kind = condition & 0xe;
    bool if_less = kind == BELOW || kind == LESS || kind == NOT_ABOVE || kind == NOT_GREATER;
    bool if_equal = kind == EQUAL || kind == NOT_ABOVE || kind == NOT_GREATER;
    machine->has_failed |= !machine->has_compared || !(if_less || if_equal);
    bool is_met = (if_less && machine->difference < 0) || (if_equal && machine->difference == 0);
    return is_met != (condition & 1);
}

uint64_t cp_x86_64_find_getter_source(struct cp_memory *memory, uint64_t pc,
                                      const uint64_t arguments[CP_GETTER_ARGUMENTS])
{
    struct machine machine = {.reader = cp_reader_over(memory)};
    const unsigned places[CP_GETTER_ARGUMENTS] = {DI, SI, DX};
    for (size_t i = 0; i < CP_GETTER_ARGUMENTS; i++)
        machine.registers[places[i]] = (struct value){arguments[i], .is_known = true};

    for (unsigned step = 0; step < STEP_MAX && !machine.has_failed; step++, pc = machine.end) {
        uint8_t bytes[CP_X86_64_INSTRUCTION_MAX];
        struct cp_span code = cp_read_some(&machine.reader, pc, bytes, sizeof(bytes));
        struct cp_effect effect = cp_x86_64_effect_of(code);
        if (machine.reader.status || effect.kind == CP_EFFECT_INVALID)
            return 0;
        machine.code = cp_cursor_at(code, 0);
        machine.end = pc + effect.size;
        unsigned opcode = cp_cursor_u8(&machine.code);
        machine.rex = (opcode & 0xf0) == REX ? opcode : 0;
        opcode = machine.rex ? cp_cursor_u8(&machine.code) : opcode;

        if (effect.kind == CP_EFFECT_RETURN)
            return machine.registers[AX].loaded_from;
        if (effect.kind == CP_EFFECT_BRANCH && opcode == OP_ESCAPE)
            opcode = OP_JCC_SHORT | (cp_cursor_u8(&machine.code) & 0xf);
        if (effect.kind == CP_EFFECT_JUMP)
            machine.end += (uint64_t)effect.amount;
        else if (effect.kind == CP_EFFECT_BRANCH && (opcode & 0xf0) == OP_JCC_SHORT)
            machine.end += holds(&machine, opcode & 0xf) ? (uint64_t)effect.amount : 0;
        else if (opcode == OP_PUSH_BP || opcode == OP_POP_BP)
            machine.registers[extended(&machine, BP, REX_B)] = (struct value){0};
        else if (opcode != OP_REPEAT || cp_cursor_u8(&machine.code) != OP_ESCAPE)
            act_with_operands(&machine, opcode);
    }
    return 0;
}

/*     mov a(%rip), R
 *     test R, R
 *     cmove ..., R        or a jump over a load of b
 *     mov R, (%rdx) */
uint64_t cp_x86_64_find_preferred_source(struct cp_memory *memory, uint64_t pc)
{
    enum {
        SEARCHED = 512,
        LOAD_SIZE = 7,
        TEST_SIZE = 3,
        CHOICE_MAX = 9,
        RIP_RELATIVE = 5,
    };
    uint8_t bytes[SEARCHED];
    struct cp_reader reader = cp_reader_over(memory);
    struct cp_span code = cp_read_some(&reader, pc, bytes, sizeof(bytes));
    for (size_t at = 0; at + LOAD_SIZE + TEST_SIZE + CHOICE_MAX + 3 <= code.size; at++) {
        const uint8_t *load = bytes + at, rex = load[0], reg = load[2] & (7 << 3);
        const uint8_t test[] = {rex & REX_R ? rex | REX_B : rex, OP_TEST,
                                MOD_REGISTER << 6 | reg | reg >> 3};
        const uint8_t store[] = {rex, OP_MOV_STORE, reg | DX};
        if ((rex & ~REX_R) != (REX | REX_W) || load[1] != OP_MOV_LOAD ||
            load[2] != (reg | RIP_RELATIVE) || memcmp(load + LOAD_SIZE, test, sizeof(test)) != 0 ||
            !memmem(load + LOAD_SIZE + TEST_SIZE, CHOICE_MAX + sizeof(store), store, sizeof(store)))
            continue;
        int32_t displacement;
        memcpy(&displacement, load + 3, sizeof(displacement));
        return pc + at + LOAD_SIZE + (uint64_t)(int64_t)displacement;
    }
    return 0;
}
