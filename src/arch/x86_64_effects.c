/* The effects of x86-64 instructions. The encoding is that of Intel's manual, volume 2, chapter 2
 * and appendix A. */
#include "arch/x86_64.h"

/* What follows each opcode, sixteen to a line:
 *
 *   .  nothing         m  ModRM                      p  it is a prefix
 *   b  a byte          B  ModRM and a byte           x  it is invalid in 64-bit code
 *   w  two bytes       Z  ModRM and a z              v  a z, or eight bytes with REX.W
 *   e  three bytes     t  ModRM, and a byte if TEST  a  an address
 *   d  four bytes      T  ModRM, and a z if TEST     z  four bytes, or two with prefix 66 */
static const char ONE_BYTE_FORMS[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzpxmmmmbzpx"
                                     "mmmmbzpxmmmmbzpx"
                                     "pppppppppppppppp"
                                     "................"
                                     "xxxmppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZe.w..bx."
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbbbbbddxb...."
                                     "p.pp..tT......mm";

static const char TWO_BYTE_FORMS[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "dddddddddddddddd"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmxx...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

/* An opcode, with the number of its map in the high byte. */
enum {
    MAP_0F = 0x100,
    MAP_0F38 = 0x200,
    MAP_0F3A = 0x300,

    ESCAPE = 0x0f,
    ESCAPE_38 = MAP_0F | 0x38,
    ESCAPE_3A = MAP_0F | 0x3a,
    CMP_FIRST = 0x38, /* the seven kinds of arithmetic that write come before it */
    REX = 0x40,
    PUSH_REGISTER = 0x50,
    POP_REGISTER = 0x58,
    EVEX = 0x62,
    MOVSXD = 0x63,
    OPERAND_SIZE = 0x66,
    ADDRESS_SIZE = 0x67,
    PUSH_LONG = 0x68,
    IMUL_LONG = 0x69,
    PUSH_SHORT = 0x6a,
    IMUL_SHORT = 0x6b,
    JCC_SHORT = 0x70,
    ARITHMETIC_LONG = 0x81,
    ARITHMETIC_SHORT = 0x83,
    XCHG = 0x87,
    MOV_TO_RM = 0x89,
    MOV_TO_REG = 0x8b,
    LEA = 0x8d,
    POP_RM = 0x8f,
    PUSHF = 0x9c,
    POPF = 0x9d,
    MOV_IMMEDIATE = 0xb8,
    RET_POPPING = 0xc2,
    RET = 0xc3,
    VEX_LONG = 0xc4,
    VEX_SHORT = 0xc5,
    MOV_IMMEDIATE_TO_RM = 0xc7,
    ENTER = 0xc8,
    LEAVE = 0xc9,
    INT3 = 0xcc,
    LOOP_FIRST = 0xe0,
    LOOP_LAST = 0xe3,
    CALL = 0xe8,
    JMP_LONG = 0xe9,
    JMP_SHORT = 0xeb,
    HLT = 0xf4,
    INDIRECT = 0xff,
    UD2 = MAP_0F | 0x0b,
    CMOV = MAP_0F | 0x40,
    JCC_LONG = MAP_0F | 0x80,
};

enum {
    REX_W = 8,
    REX_R = 4,
    REX_X = 2,
    REX_B = 1,

    /* Values of ModRM's fields. */
    MOD_DISPLACEMENT8 = 1,
    MOD_DISPLACEMENT32 = 2,
    MOD_REGISTER = 3,
    RM_SIB = 4,
    RM_NO_BASE = 5,
    REG_ADD = 0,
    REG_CALL = 2,
    REG_JMP = 4,
    REG_SUB = 5,
    REG_PUSH = 6,
    REG_CMP = 7,
    REG_TESTS = 2,

    NO_REGISTER = CP_REGISTER_MAX,
};

struct instruction {
    unsigned opcode, rex;
    bool has_short_operand, has_short_address;
    bool is_vector;     /* its opcode means something else than without VEX or EVEX */
    unsigned extension; /* ModRM's reg field, as part of the opcode */
    unsigned reg, rm;   /* as we number them; `rm` only if it is no memory */
    unsigned base;      /* of memory that has no index */
    int64_t displacement, immediate;
};

static unsigned register_number(unsigned low_bits, bool is_extended)
{
    return cp_cpu_x86_64.from_encoding[(low_bits & 7) | (is_extended ? 8 : 0)];
}

/* Gives what follows the opcode, as the tables spell it. */
static char read_opcode(struct cp_cursor *code, struct instruction *instruction)
{
    unsigned opcode;
    while (ONE_BYTE_FORMS[opcode = cp_cursor_u8(code)] == 'p') {
        instruction->rex = (opcode & 0xf0) == REX ? opcode : 0;
        instruction->has_short_operand |= opcode == OPERAND_SIZE;
        instruction->has_short_address |= opcode == ADDRESS_SIZE;
    }
    instruction->is_vector = opcode == VEX_SHORT || opcode == VEX_LONG || opcode == EVEX;
    if (opcode == VEX_LONG || opcode == EVEX) {
        unsigned map = cp_cursor_u8(code) & 7;
        cp_cursor_skip(code, opcode == EVEX ? 2 : 1);
        opcode = (map ?: 7) << 8 | cp_cursor_u8(code);
    } else if (opcode == VEX_SHORT || opcode == ESCAPE) {
        cp_cursor_skip(code, opcode == VEX_SHORT);
        opcode = MAP_0F | cp_cursor_u8(code);
        if (opcode == ESCAPE_38 || opcode == ESCAPE_3A)
            opcode = (opcode == ESCAPE_38 ? MAP_0F38 : MAP_0F3A) | cp_cursor_u8(code);
    }
    instruction->opcode = opcode;
    if (opcode < MAP_0F)
        return ONE_BYTE_FORMS[opcode];
    if (opcode < MAP_0F38)
        return TWO_BYTE_FORMS[opcode - MAP_0F];
    return (opcode & 0xf00) == MAP_0F3A ? 'B' : 'm';
}

static int64_t read_signed(struct cp_cursor *code, size_t size)
{
    if (size == sizeof(int8_t))
        return (int8_t)cp_cursor_u8(code);
    if (size == sizeof(int32_t))
        return (int32_t)cp_cursor_u32(code);
    cp_cursor_skip(code, size);
    return 0;
}

static void read_modrm(struct cp_cursor *code, struct instruction *instruction)
{
    unsigned byte = cp_cursor_u8(code), mod = byte >> 6, base = byte & 7, rex = instruction->rex;
    instruction->extension = byte >> 3 & 7;
    instruction->reg = register_number(instruction->extension, rex & REX_R);
    if (mod == MOD_REGISTER) {
        instruction->rm = register_number(base, rex & REX_B);
        return;
    }
    bool has_index = false;
    if (base == RM_SIB) {
        unsigned sib = cp_cursor_u8(code);
        has_index = register_number(sib >> 3, rex & REX_X) != CP_RSP;
        base = sib & 7;
    }
    bool has_base = mod || base != RM_NO_BASE;
    if (has_base && !has_index)
        instruction->base = register_number(base, rex & REX_B);
    if (mod == MOD_DISPLACEMENT8)
        instruction->displacement = read_signed(code, sizeof(int8_t));
    else if (mod == MOD_DISPLACEMENT32 || !has_base)
        instruction->displacement = read_signed(code, sizeof(int32_t));
}

static size_t immediate_size(char form, const struct instruction *instruction)
{
    bool is_wide = instruction->rex & REX_W, is_test = instruction->extension < REG_TESTS;
    size_t z = instruction->has_short_operand && !is_wide ? sizeof(int16_t) : sizeof(int32_t);
    switch (form) {
    case 'b':
    case 'B':
        return sizeof(int8_t);
    case 'w':
        return sizeof(int16_t);
    case 'e':
        return sizeof(int16_t) + sizeof(int8_t);
    case 'd':
        return sizeof(int32_t);
    case 'z':
    case 'Z':
        return z;
    case 'v':
        return is_wide ? sizeof(int64_t) : z;
    case 'a':
        return instruction->has_short_address ? sizeof(int32_t) : sizeof(int64_t);
    case 't':
        return is_test ? sizeof(int8_t) : 0;
    case 'T':
        return is_test ? z : 0;
    default:
        return 0;
    }
}

/* The register that it writes, for those instructions that a compiler uses on sp or fp. */
static unsigned destination_of(const struct instruction *instruction)
{
    enum {
        TO_RM = 1,
        TO_REG = 3
    };
    unsigned opcode = instruction->opcode;
    if ((opcode & ~7u) == MOV_IMMEDIATE)
        return register_number(opcode, instruction->rex & REX_B);
    if (opcode == ARITHMETIC_LONG || opcode == ARITHMETIC_SHORT)
        return instruction->extension == REG_CMP ? NO_REGISTER : instruction->rm;
    if (opcode == XCHG)
        return instruction->reg == CP_RSP ? CP_RSP : instruction->rm;
    if ((opcode < CMP_FIRST && (opcode & 7) == TO_RM) || opcode == MOV_TO_RM ||
        opcode == MOV_IMMEDIATE_TO_RM)
        return instruction->rm;
    bool writes_reg = (opcode < CMP_FIRST && (opcode & 7) == TO_REG) || opcode == MOV_TO_REG ||
                      opcode == LEA || opcode == MOVSXD || opcode == IMUL_LONG ||
                      opcode == IMUL_SHORT || (opcode & ~0xfu) == CMOV;
    return writes_reg ? instruction->reg : NO_REGISTER;
}

static struct cp_effect effect_on_registers(const struct instruction *instruction)
{
    unsigned opcode = instruction->opcode, to = destination_of(instruction), from = NO_REGISTER;
    int64_t amount = instruction->displacement;
    if (opcode == MOV_TO_RM) {
        from = instruction->reg;
    } else if (opcode == MOV_TO_REG) {
        from = instruction->rm;
    } else if (opcode == LEA) {
        from = instruction->base;
    } else if ((opcode == ARITHMETIC_LONG || opcode == ARITHMETIC_SHORT) &&
               (instruction->extension == REG_ADD || instruction->extension == REG_SUB)) {
        from = to;
        amount =
            instruction->extension == REG_ADD ? instruction->immediate : -instruction->immediate;
    }

    bool is_wide = instruction->rex & REX_W;
    struct cp_effect effect = {CP_EFFECT_NONE, .amount = amount};
    if (to == CP_RSP && is_wide && (from == CP_RSP || from == CP_RBP))
        effect.kind = from == CP_RSP ? CP_EFFECT_ADD_TO_SP : CP_EFFECT_SP_FROM_FP;
    else if (to == CP_RSP)
        effect.kind = CP_EFFECT_SP_UNKNOWN;
    else if (to == CP_RBP)
        effect.kind =
            is_wide && from == CP_RSP && !amount ? CP_EFFECT_FP_FROM_SP : CP_EFFECT_FP_UNKNOWN;
    else if (to != NO_REGISTER && to != from && from == CP_RAX)
        effect.kind = CP_EFFECT_COPY_RESULT;
    return effect;
}

static enum cp_effect_kind kind_of(const struct instruction *instruction)
{
    unsigned opcode = instruction->opcode, extension = instruction->extension;
    if ((opcode & ~7u) == PUSH_REGISTER || opcode == PUSH_LONG || opcode == PUSH_SHORT ||
        opcode == PUSHF || (opcode == INDIRECT && extension == REG_PUSH))
        return CP_EFFECT_PUSH;
    if ((opcode & ~7u) == POP_REGISTER || opcode == POP_RM || opcode == POPF)
        return CP_EFFECT_POP;
    if (opcode == LEAVE || opcode == ENTER)
        return opcode == LEAVE ? CP_EFFECT_LEAVE : CP_EFFECT_SP_UNKNOWN;
    if (opcode == CALL || (opcode == INDIRECT && extension == REG_CALL))
        return CP_EFFECT_CALL;
    if (opcode == JMP_LONG || opcode == JMP_SHORT)
        return CP_EFFECT_JUMP;
    if ((opcode & ~0xfu) == JCC_SHORT || (opcode & ~0xfu) == JCC_LONG ||
        (opcode >= LOOP_FIRST && opcode <= LOOP_LAST))
        return CP_EFFECT_BRANCH;
    if (opcode == RET || opcode == RET_POPPING)
        return CP_EFFECT_RETURN;
    if (opcode == HLT || opcode == INT3 || opcode == UD2 ||
        (opcode == INDIRECT && extension == REG_JMP))
        return CP_EFFECT_DEAD_END;
    return CP_EFFECT_NONE;
}

struct cp_effect cp_x86_64_effect_of(struct cp_span code)
{
    code.size = cp_min(code.size, CP_INSTRUCTION_MAX);
    struct cp_cursor cursor = cp_cursor_at(code, 0);
    struct instruction instruction = {.reg = NO_REGISTER, .rm = NO_REGISTER, .base = NO_REGISTER};
    char form = read_opcode(&cursor, &instruction);
    if (strchr("mBZtT", form))
        read_modrm(&cursor, &instruction);
    instruction.immediate = read_signed(&cursor, immediate_size(form, &instruction));
    if (cursor.failed || form == 'x')
        return (struct cp_effect){.kind = CP_EFFECT_INVALID};
    if (instruction.is_vector)
        return (struct cp_effect){.kind = CP_EFFECT_NONE, .size = (unsigned)cursor.position};

    struct cp_effect effect = {kind_of(&instruction), .number = CP_RSP,
                               .amount = instruction.immediate};
    if (effect.kind == CP_EFFECT_NONE)
        effect = effect_on_registers(&instruction);
    else if ((instruction.opcode & ~0xfu) == PUSH_REGISTER)
        effect.number = register_number(instruction.opcode, instruction.rex & REX_B);
    effect.size = (unsigned)cursor.position;
    return effect;
}

/* Moves `pc` past the instruction. */
static enum cp_effect_kind kind_at(struct cp_memory *memory, uint64_t *pc)
{
    uint8_t buffer[CP_INSTRUCTION_MAX];
    struct cp_reader reader = cp_reader_over(memory);
    struct cp_effect effect =
        cp_x86_64_effect_of(cp_read_some(&reader, *pc, buffer, sizeof(buffer)));
    *pc += effect.size;
    return effect.kind;
}

/*     call *...
 *     mov %rax, %rdi
 *     call ... */
bool cp_x86_64_runs_thread(struct cp_memory *memory, uint64_t pc)
{
    enum {
        DIRECT_CALL_SIZE = 5
    };
    uint64_t at = pc - DIRECT_CALL_SIZE;
    if (kind_at(memory, &at) == CP_EFFECT_CALL && at == pc)
        return false;
    enum cp_effect_kind first = kind_at(memory, &pc), second = kind_at(memory, &pc);
    return first == CP_EFFECT_COPY_RESULT && second == CP_EFFECT_CALL;
}
