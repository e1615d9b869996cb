/* Finding what a function returns, or the variable behind that, by acting it out on paper.
 *
 * A runtime exports few of its variables, but has functions that do nothing except index a table,
 * load from it and add. Compilers write those with two dozen kinds of instruction, which is all
 * that is known here; anything else ends the search. The encoding is that of Intel's manual, volume
 * 2, chapter 2. */
#include "arch/x86_64.h"

enum {
    STEP_MAX = 64,
    LOOP_STEP_MAX = 32 * 1024, /* for a sum over a few thousand heaps */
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
    OP_ADD_LOAD = 0x03,
    OP_ESCAPE = 0x0f,
    OP_LONG_NOP = 0x1f, /* after the escape */
    OP_SEGMENT_CS = 0x2e,
    OP_XOR = 0x31,
    OP_CMP = 0x39,
    OP_PUSH = 0x50, /* plus the register */
    OP_POP = 0x58,  /* likewise */
    OP_MOVSXD = 0x63,
    OP_SEGMENT_FS = 0x64,
    OP_OPERAND_SIZE = 0x66,
    OP_IMUL_IMM32 = 0x69,
    OP_IMUL_IMM8 = 0x6b,
    OP_JCC_SHORT = 0x70, /* plus the condition */
    OP_GROUP_IMM32 = 0x81,
    OP_GROUP_IMM8 = 0x83,
    OP_TEST_BYTE = 0x84,
    OP_TEST = 0x85,
    OP_MOV_STORE = 0x89,
    OP_MOV_LOAD = 0x8b,
    OP_LEA = 0x8d,
    OP_NOP = 0x90,
    OP_MOV_IMM = 0xb8, /* plus the register */
    OP_SHIFT_IMM8 = 0xc1,
    OP_CALL = 0xe8,
    OP_REPEAT = 0xf3, /* starts ENDBR64 */
    OP_GROUP_INC = 0xff,

    GROUP_ADD = 0,
    GROUP_INC = 0,
    GROUP_AND = 4,
    GROUP_SHL = 4,
    GROUP_SUB = 5,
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
    uint64_t first_load;
    bool has_compared, has_failed, has_returned;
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
    if (!machine->first_load && !machine->has_failed)
        machine->first_load = operands.address;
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
    machine->has_compared = (left | right) <= INT32_MAX;
    machine->difference = (int64_t)(left - right);
}

static void act_with_immediate(struct machine *machine, struct operands operands, bool is_long)
{
    unsigned rm = operands.rm;
    uint64_t immediate = take_signed(machine, is_long);
    if (rm == SP && (operands.reg == GROUP_ADD || operands.reg == GROUP_SUB))
        machine->has_compared = false;
    else if (operands.reg == GROUP_CMP)
        compare(machine, bits_in(machine, rm), immediate);
    else if (operands.reg == GROUP_ADD)
        set_result(machine, rm, bits_in(machine, rm) + immediate);
    else if (operands.reg == GROUP_AND)
        set_result(machine, rm, bits_in(machine, rm) & immediate);
    else
        machine->has_failed = true;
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
    else if (opcode == OP_TEST_BYTE && reg == rm && (machine->rex || rm < SP))
        compare(machine, (uint64_t)(int8_t)bits_in(machine, rm), 0);
    else if (opcode == OP_CMP)
        compare(machine, bits_in(machine, rm), bits_in(machine, reg));
    else if (opcode == OP_GROUP_IMM8 || opcode == OP_GROUP_IMM32)
        act_with_immediate(machine, operands, opcode == OP_GROUP_IMM32);
    else if (opcode == OP_GROUP_INC && reg == GROUP_INC)
        set_result(machine, rm, bits_in(machine, rm) + 1);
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
    } else if (opcode == OP_ADD_LOAD && operands.is_memory) {
        uint64_t addend = read_rm(machine, operands, machine->rex & REX_W).bits;
        set_result(machine, operands.reg, bits_in(machine, operands.reg) + addend);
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

/* The cursor is past `opcode`, and is a copy. */
static bool does_nothing(unsigned opcode, struct cp_cursor rest)
{
    while (opcode == OP_OPERAND_SIZE || opcode == OP_SEGMENT_CS)
        opcode = cp_cursor_u8(&rest);
    unsigned next = cp_cursor_u8(&rest);
    return opcode == OP_NOP || (opcode == OP_ESCAPE && next == OP_LONG_NOP) ||
           (opcode == OP_REPEAT && next == OP_ESCAPE);
}

/* The frame's address is never known, so nothing can be loaded back from there. */
static bool stores_in_frame(const struct machine *machine, unsigned opcode, struct cp_cursor rest)
{
    unsigned modrm = cp_cursor_u8(&rest), mod = modrm >> 6;
    return opcode == OP_MOV_STORE && mod && mod != MOD_REGISTER &&
           extended(machine, modrm, REX_B) == BP && !machine->registers[BP].is_known;
}

/* The stack protector's `mov %fs:0x28, R`. */
static void load_canary(struct machine *machine)
{
    machine->rex = cp_cursor_u8(&machine->code);
    machine->has_failed |= cp_cursor_u8(&machine->code) != OP_MOV_LOAD;
    unsigned number = extended(machine, cp_cursor_u8(&machine->code) >> 3, REX_R);
    machine->registers[number] = (struct value){0};
}

static void step(struct machine *machine)
{
    uint8_t bytes[CP_INSTRUCTION_MAX];
    struct cp_span code = cp_read_some(&machine->reader, machine->end, bytes, sizeof(bytes));
    struct cp_effect effect = cp_x86_64_effect_of(code);
    machine->has_failed = machine->reader.status || effect.kind == CP_EFFECT_INVALID;
    if (machine->has_failed)
        return;
    machine->code = cp_cursor_at(code, 0);
    machine->end += effect.size;
    unsigned opcode = cp_cursor_u8(&machine->code);
    machine->rex = (opcode & 0xf0) == REX ? opcode : 0;
    opcode = machine->rex ? cp_cursor_u8(&machine->code) : opcode;
    if (effect.kind == CP_EFFECT_BRANCH && opcode == OP_ESCAPE)
        opcode = OP_JCC_SHORT | (cp_cursor_u8(&machine->code) & 0xf);

    if ((opcode & ~7U) == OP_PUSH || (!machine->rex && does_nothing(opcode, machine->code)) ||
        stores_in_frame(machine, opcode, machine->code))
        return;
    if (effect.kind == CP_EFFECT_RETURN)
        machine->has_returned = true;
    else if (effect.kind == CP_EFFECT_JUMP)
        machine->end += (uint64_t)effect.amount;
    else if (effect.kind == CP_EFFECT_BRANCH && (opcode & 0xf0) == OP_JCC_SHORT)
        machine->end += holds(machine, opcode & 0xf) ? (uint64_t)effect.amount : 0;
    else if ((opcode & ~7U) == OP_POP)
        machine->registers[extended(machine, opcode, REX_B)] = (struct value){0};
    else if (opcode == OP_SEGMENT_FS)
        load_canary(machine);
    else
        act_with_operands(machine, opcode);
    machine->has_failed |= machine->reader.status != CLRPEEK_OK;
}

static struct machine run(struct cp_memory *memory, uint64_t pc,
                          const uint64_t arguments[CP_GETTER_ARGUMENTS], unsigned step_max)
{
    struct machine machine = {.reader = cp_reader_over(memory), .end = pc};
    const unsigned places[CP_GETTER_ARGUMENTS] = {DI, SI, DX};
    for (size_t i = 0; i < CP_GETTER_ARGUMENTS; i++)
        machine.registers[places[i]] = (struct value){arguments[i], .is_known = true};
    for (unsigned i = 0; i < step_max && !machine.has_failed && !machine.has_returned; i++)
        step(&machine);
    return machine;
}

uint64_t cp_x86_64_find_getter_source(struct cp_memory *memory, uint64_t pc,
                                      const uint64_t arguments[CP_GETTER_ARGUMENTS])
{
    struct machine machine = run(memory, pc, arguments, STEP_MAX);
    return machine.has_returned ? machine.registers[AX].loaded_from : 0;
}

bool cp_x86_64_evaluate_getter(struct cp_memory *memory, uint64_t pc,
                               const uint64_t arguments[CP_GETTER_ARGUMENTS], uint64_t *result)
{
    struct machine machine = run(memory, pc, arguments, LOOP_STEP_MAX);
    *result = machine.registers[AX].bits;
    return machine.has_returned && machine.registers[AX].is_known;
}

uint64_t cp_x86_64_find_first_load(struct cp_memory *memory, uint64_t pc,
                                   const uint64_t arguments[CP_GETTER_ARGUMENTS])
{
    return run(memory, pc, arguments, STEP_MAX).first_load;
}

/*     lea variable(%rip), %rsi
 *     mov $number, %edi
 *     call ... */
uint64_t cp_x86_64_find_passed_variable(struct cp_memory *memory, uint64_t pc, uint64_t *number)
{
    enum {
        SEARCHED = 256
    };
    static const uint8_t load[] = {REX | REX_W, OP_LEA, SI << 3 | BP};
    uint8_t bytes[SEARCHED];
    struct cp_reader reader = cp_reader_over(memory);
    struct cp_span code = cp_read_some(&reader, pc, bytes, sizeof(bytes));
    const uint8_t *found = code.size ? memmem(bytes, code.size, load, sizeof(load)) : NULL;
    if (!found)
        return 0;
    size_t at = (size_t)(found - bytes) + sizeof(load);
    struct cp_cursor rest = cp_cursor_at(code, at);
    uint64_t variable = pc + at + sizeof(int32_t) + (uint64_t)(int32_t)cp_cursor_u32(&rest);
    bool sets_first = cp_cursor_u8(&rest) == OP_MOV_IMM + DI;
    *number = cp_cursor_u32(&rest);
    return sets_first && cp_cursor_u8(&rest) == OP_CALL ? variable : 0;
}

/* A standalone collector goes through the address, and may keep the parameter anywhere.
 *
 *     lea a(%rip), R
 *     mov (R), R
 *     test R, R
 *     jne ...             over a load of b */
static bool prefers_through_address(const uint8_t *code)
{
    enum {
        LEA_SIZE = 7,
        NOT_EQUAL = 5,
    };
    const uint8_t wide = REX | REX_W, reg = code[2] & (7 << 3), both = reg | reg >> 3;
    const uint8_t start[] = {wide, OP_LEA, reg | BP};
    const uint8_t rest[] = {
        wide, OP_MOV_LOAD, both, wide, OP_TEST, MOD_REGISTER << 6 | both, OP_JCC_SHORT + NOT_EQUAL};
    return memcmp(code, start, sizeof(start)) == 0 &&
           memcmp(code + LEA_SIZE, rest, sizeof(rest)) == 0;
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
        bool prefers_directly =
            (rex & ~REX_R) == (REX | REX_W) && load[1] == OP_MOV_LOAD &&
            load[2] == (reg | RIP_RELATIVE) && memcmp(load + LOAD_SIZE, test, sizeof(test)) == 0 &&
            memmem(load + LOAD_SIZE + TEST_SIZE, CHOICE_MAX + sizeof(store), store, sizeof(store));
        if (!prefers_directly && !prefers_through_address(load))
            continue;
        int32_t displacement;
        memcpy(&displacement, load + 3, sizeof(displacement));
        return pc + at + LOAD_SIZE + (uint64_t)(int64_t)displacement;
    }
    return 0;
}
