/* Recognising the few instructions that unwinding depends on. */
#include "arch/x86_64.h"

enum {
    REX = 0x40,
    REX_MASK = 0xf0,
    REX_W = 0x08,
    REX_B = 0x01,

    OP_POP = 0x58, /* plus the register */
    OP_ARITHMETIC_IMM32 = 0x81,
    OP_ARITHMETIC_IMM8 = 0x83,
    OP_LEA = 0x8d,
    OP_RET_IMM16 = 0xc2,
    OP_RET = 0xc3,
    OP_VEX2 = 0xc5,
    OP_CALL_REL32 = 0xe8,
    OP_JMP_REL32 = 0xe9,
    OP_JMP_REL8 = 0xeb,
    OP_REPNE = 0xf2,
    OP_REP = 0xf3,
    OP_INDIRECT = 0xff,

    VZEROUPPER_TAIL = 0x77f8,
    MODRM_ADD_TO_RSP = 0xc4,
    SIB_BASE_ONLY = 0x24,

    /* Values of a ModRM byte's fields. */
    MOD_NO_DISPLACEMENT = 0,
    MOD_DISPLACEMENT8 = 1,
    MOD_DISPLACEMENT32 = 2,
    MOD_REGISTER = 3,
    REG_CALL = 2,
    REG_JMP = 4,
    REG_RSP = 4,
    RM_SIB = 4,
    RM_NO_BASE = 5,

    CALL_SIZE_MIN = 2,
    CALL_SIZE_MAX = 7,
    CALL_REL32_SIZE = 5,
    EPILOGUE_SIZE_MAX = 64,
    EPILOGUE_TAIL_MAX = 16, /* enough for its last two steps */
};

struct modrm {
    unsigned mod, reg, rm;
};

static struct modrm split_modrm(uint8_t byte)
{
    return (struct modrm){byte >> 6, byte >> 3 & 7, byte & 7};
}

enum instruction_kind {
    OTHER,
    POP,          /* into `number` */
    SET_SP,       /* to register `number` plus `amount` */
    NO_EFFECT,    /* on the general registers */
    LEAVE,        /* a return, or a jump in a form that is kept for tail calls */
    JUMP,         /* by `amount` */
    JUMP_UNKNOWN, /* through a register or memory */
};

struct instruction {
    enum instruction_kind kind;
    unsigned number;
    int64_t amount;
};

static int64_t read_signed(struct cp_cursor *code, bool wide)
{
    return wide ? (int32_t)cp_cursor_u32(code) : (int8_t)cp_cursor_u8(code);
}

static unsigned register_number(uint8_t rex, unsigned low_bits)
{
    return cp_cpu_x86_64.from_encoding[(rex & REX_B) << 3 | low_bits];
}

static struct instruction decode_lea(struct cp_cursor *code, uint8_t rex)
{
    struct modrm modrm = split_modrm(cp_cursor_u8(code));
    if (modrm.reg != REG_RSP || modrm.mod == MOD_NO_DISPLACEMENT || modrm.mod == MOD_REGISTER)
        return (struct instruction){.kind = OTHER};
    if (modrm.rm == RM_SIB && cp_cursor_u8(code) != SIB_BASE_ONLY)
        return (struct instruction){.kind = OTHER};
    return (struct instruction){SET_SP, register_number(rex, modrm.rm),
                                read_signed(code, modrm.mod == MOD_DISPLACEMENT32)};
}

static enum instruction_kind indirect_kind(struct modrm modrm, uint8_t rex)
{
    if (modrm.reg != REG_JMP)
        return OTHER;
    /* REX.W means nothing on a jump, so compilers use it to mark a tail call. */
    bool through_cell = modrm.mod == MOD_NO_DISPLACEMENT && modrm.rm == RM_NO_BASE;
    return (rex & REX_W) || through_cell ? LEAVE : JUMP_UNKNOWN;
}

static struct instruction decode_unchecked(struct cp_cursor *code)
{
    uint8_t rex = 0;
    uint8_t opcode = cp_cursor_u8(code);
    if (opcode == OP_REP || opcode == OP_REPNE)
        opcode = cp_cursor_u8(code);
    if ((opcode & REX_MASK) == REX) {
        rex = opcode;
        opcode = cp_cursor_u8(code);
    }
    if ((opcode & ~7) == OP_POP)
        return (struct instruction){.kind = POP, .number = register_number(rex, opcode & 7)};

    switch (opcode) {
    case OP_ARITHMETIC_IMM8:
    case OP_ARITHMETIC_IMM32:
        if (rex != (REX | REX_W) || cp_cursor_u8(code) != MODRM_ADD_TO_RSP)
            break;
        return (struct instruction){SET_SP, CP_RSP,
                                    read_signed(code, opcode == OP_ARITHMETIC_IMM32)};
    case OP_LEA:
        if ((rex & ~REX_B) != (REX | REX_W))
            break;
        return decode_lea(code, rex);
    case OP_VEX2:
        return (struct instruction){.kind =
                                        cp_cursor_u16(code) == VZEROUPPER_TAIL ? NO_EFFECT : OTHER};
    case OP_RET:
    case OP_RET_IMM16:
        return (struct instruction){.kind = LEAVE};
    case OP_JMP_REL8:
    case OP_JMP_REL32:
        return (struct instruction){.kind = JUMP,
                                    .amount = read_signed(code, opcode == OP_JMP_REL32)};
    case OP_INDIRECT:
        return (struct instruction){.kind = indirect_kind(split_modrm(cp_cursor_u8(code)), rex)};
    default:
        break;
    }
    return (struct instruction){.kind = OTHER};
}

static struct instruction decode(struct cp_cursor *code)
{
    struct instruction instruction = decode_unchecked(code);
    return code->failed ? (struct instruction){.kind = OTHER} : instruction;
}

static bool dismantles_frame(struct instruction instruction)
{
    return instruction.kind == POP || instruction.kind == SET_SP || instruction.kind == NO_EFFECT;
}

/* Whether all of `bytes` reads as the end of an epilogue that undoes `prologue`. */
static bool is_epilogue_tail(struct cp_span bytes, const struct cp_x86_64_prologue *prologue)
{
    struct cp_cursor code = cp_cursor_at(bytes, 0);
    struct instruction last = {.kind = OTHER};
    unsigned steps = 0;
    while (cp_cursor_remaining(&code)) {
        struct instruction instruction = decode(&code);
        if (!dismantles_frame(instruction))
            return false;
        if (instruction.kind != NO_EFFECT) {
            last = instruction;
            steps++;
        }
    }
    if (!prologue->pushes)
        return last.kind == SET_SP;
    /* An OSR method undoes several steps at once, so two are all that is certain. */
    return steps >= cp_min(prologue->steps, 2) && last.kind == POP &&
           last.number == prologue->first_pushed;
}

/* A jump out of a function is either a tail call or a move to another part of the same method,
 * with the frame intact. Only the instructions before it tell which. */
static bool follows_epilogue(struct cp_span code, size_t jump,
                             const struct cp_x86_64_prologue *prologue)
{
    for (size_t size = 1; size <= cp_min(jump, EPILOGUE_TAIL_MAX); size++) {
        if (is_epilogue_tail(cp_span_slice(code, jump - size, size), prologue))
            return true;
    }
    return false;
}

/* `code` stands at pc, and its bytes begin at `address`. */
static bool in_epilogue(struct cp_cursor code, uint64_t address, struct cp_range function,
                        const struct cp_x86_64_prologue *prologue)
{
    size_t start;
    struct instruction instruction;
    do {
        start = code.position;
        instruction = decode(&code);
    } while (dismantles_frame(instruction));

    if (instruction.kind == JUMP) {
        uint64_t target = address + code.position + (uint64_t)instruction.amount;
        if (target != function.start && cp_range_contains(function, target))
            return false;
    } else if (instruction.kind != JUMP_UNKNOWN) {
        return instruction.kind == LEAVE;
    }
    return follows_epilogue(code.span, start, prologue);
}

bool cp_x86_64_finish_epilogue(struct cp_reader *reader, struct cp_range code,
                               const struct cp_x86_64_prologue *prologue,
                               struct cp_registers *registers)
{
    uint64_t pc = registers->value[CP_RIP];
    size_t before = cp_min(pc - code.start, EPILOGUE_TAIL_MAX);
    size_t after = cp_min(code.end - pc, EPILOGUE_SIZE_MAX);
    uint8_t buffer[EPILOGUE_TAIL_MAX + EPILOGUE_SIZE_MAX];
    struct cp_reader code_reader = cp_reader_over(reader->memory);
    struct cp_span bytes = cp_read_some(&code_reader, pc - before, buffer, before + after);
    if (bytes.size <= before) {
        /* A small core may hold pc's page and not the one before it. */
        before = 0;
        code_reader = cp_reader_over(reader->memory);
        bytes = cp_read_some(&code_reader, pc, buffer, after);
    }
    struct cp_cursor cursor = cp_cursor_at(bytes, before);
    if (!in_epilogue(cursor, pc - before, code, prologue))
        return false;

    for (struct instruction next = decode(&cursor); dismantles_frame(next);
         next = decode(&cursor)) {
        if (next.kind == POP) {
            cp_x86_64_pop(reader, registers, next.number);
        } else if (next.kind == SET_SP) {
            if (!cp_register_known(registers, next.number))
                cp_reader_reject(reader, pc);
            registers->value[CP_RSP] = registers->value[next.number] + (uint64_t)next.amount;
        }
    }
    return true;
}

/* The size of the call that `bytes` starts with, less any prefix; 0 if it is something else. */
static size_t call_size(struct cp_span bytes)
{
    struct cp_cursor code = cp_cursor_at(bytes, 0);
    uint8_t opcode = cp_cursor_u8(&code);
    if (opcode == OP_CALL_REL32)
        return CALL_REL32_SIZE;
    struct modrm modrm = split_modrm(cp_cursor_u8(&code));
    if (opcode != OP_INDIRECT || modrm.reg != REG_CALL)
        return 0;
    if (modrm.mod == MOD_REGISTER)
        return code.position;
    unsigned base = modrm.rm == RM_SIB ? split_modrm(cp_cursor_u8(&code)).rm : modrm.rm;
    if (modrm.mod == MOD_DISPLACEMENT8)
        cp_cursor_skip(&code, sizeof(int8_t));
    else if (modrm.mod == MOD_DISPLACEMENT32 || base == RM_NO_BASE)
        cp_cursor_skip(&code, sizeof(int32_t));
    return code.failed ? 0 : code.position;
}

bool cp_x86_64_follows_call(struct cp_memory *memory, uint64_t address)
{
    struct cp_reader reader = cp_reader_over(memory);
    for (size_t size = CALL_SIZE_MIN; size <= CALL_SIZE_MAX && !reader.status; size++) {
        uint8_t bytes[CALL_SIZE_MAX];
        cp_read_bytes(&reader, address - size, bytes, size);
        if (call_size((struct cp_span){bytes, size}) == size)
            return true;
    }
    return false;
}

bool cp_x86_64_is_in_linkage_table(struct cp_memory *memory, uint64_t pc, unsigned *pushed)
{
    static const uint8_t jump_through_slot[] = {0xff, 0x25};
    uint8_t bytes[sizeof(jump_through_slot)];
    struct cp_reader reader = cp_reader_over(memory);
    cp_read_bytes(&reader, pc, bytes, sizeof(bytes));
    *pushed = 0;
    return memcmp(bytes, jump_through_slot, sizeof(bytes)) == 0;
}

bool cp_x86_64_is_signal_return(struct cp_memory *memory, uint64_t pc)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t expected[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    static const uint8_t instruction_offsets[] = {0, 7};

    for (size_t i = 0; i < CP_COUNT_OF(instruction_offsets); i++) {
        uint8_t bytes[sizeof(expected)];
        struct cp_reader reader = cp_reader_over(memory);
        cp_read_bytes(&reader, pc - instruction_offsets[i], bytes, sizeof(bytes));
        if (memcmp(bytes, expected, sizeof(bytes)) == 0)
            return true;
    }
    return false;
}
