/* Decoding one IL instruction. */
#pragma once

#include "format/signature.h"

enum cp_opcode {
#define OPCODE(id, name, code, operand, element) CP_OP_##id = (code),
#include "format/opcodes.def"
#undef OPCODE
    CP_OP_UNDEFINED,
    CP_OPCODE_COUNT
};

enum cp_operand {
    CP_OPERAND_NONE,
    CP_OPERAND_U8,
    CP_OPERAND_I8,
    CP_OPERAND_U16,
    CP_OPERAND_I32,
    CP_OPERAND_I64,
    CP_OPERAND_SHORT_TARGET,
    CP_OPERAND_TARGET,
    CP_OPERAND_SWITCH,
    /* The rest are tokens. */
    CP_OPERAND_STRING,
    CP_OPERAND_SIGNATURE,
    CP_OPERAND_TYPE,
    CP_OPERAND_METHOD,
    CP_OPERAND_FIELD,
    CP_OPERAND_TOKEN, /* of a type, method or field */
};

extern const struct cp_opcode_info {
    const char *name; /* NULL for a code that no instruction has */
    uint8_t operand;  /* enum cp_operand */
    uint8_t element;  /* the type that ends its name, or CP_ELEMENT_VOID */
} cp_opcodes[CP_OPCODE_COUNT];

struct cp_instruction {
    enum cp_opcode opcode;
    uint32_t offset, end;
    uint32_t operand; /* for a branch, its target's offset; for a switch, the number of targets */
};

/* False at the end of the code, or if that cuts the instruction short. */
static inline bool cp_instruction_read(struct cp_cursor *code, struct cp_instruction *instruction)
{
    enum {
        TWO_BYTES = 0xfe
    };
    if (!cp_cursor_remaining(code))
        return false;
    instruction->offset = (uint32_t)code->position;
    unsigned opcode = cp_cursor_u8(code);
    if (opcode == TWO_BYTES)
        opcode = (unsigned)cp_min(CP_OP_ARGLIST + cp_cursor_u8(code), CP_OP_UNDEFINED);
    instruction->opcode = opcode;

    uint32_t operand = 0;
    switch (cp_opcodes[opcode].operand) {
    case CP_OPERAND_NONE:
        break;
    case CP_OPERAND_U8:
        operand = cp_cursor_u8(code);
        break;
    case CP_OPERAND_I8:
        operand = (uint32_t)(int8_t)cp_cursor_u8(code);
        break;
    case CP_OPERAND_U16:
        operand = cp_cursor_u16(code);
        break;
    case CP_OPERAND_I64:
        cp_cursor_skip(code, sizeof(uint64_t));
        break;
    case CP_OPERAND_SHORT_TARGET:
        operand = (uint32_t)(int8_t)cp_cursor_u8(code);
        operand += (uint32_t)code->position;
        break;
    case CP_OPERAND_TARGET:
        operand = cp_cursor_u32(code);
        operand += (uint32_t)code->position;
        break;
    case CP_OPERAND_SWITCH:
        operand = cp_cursor_u32(code);
        cp_cursor_skip(code, operand * sizeof(uint32_t));
        break;
    default:
        operand = cp_cursor_u32(code);
    }
    instruction->operand = operand;
    instruction->end = (uint32_t)code->position;
    return !code->failed;
}

/* How many places a branch, leave or switch can jump to; 0 for any other instruction. */
static inline uint32_t cp_instruction_target_count(const struct cp_instruction *instruction)
{
    enum cp_operand operand = cp_opcodes[instruction->opcode].operand;
    if (operand == CP_OPERAND_SWITCH)
        return instruction->operand;
    return operand == CP_OPERAND_SHORT_TARGET || operand == CP_OPERAND_TARGET;
}

uint32_t cp_instruction_target(const struct cp_instruction *instruction, struct cp_span code,
                               uint32_t index);
