#include "format/opcodes.h"

const struct cp_opcode_info cp_opcodes[CP_OPCODE_COUNT] = {
#define OPCODE(id, name, code, operand, element)                                                   \
    [code] = {name, CP_OPERAND_##operand, CP_ELEMENT_##element},
#include "format/opcodes.def"
#undef OPCODE
};

uint32_t cp_instruction_target(const struct cp_instruction *instruction, struct cp_span code,
                               uint32_t index)
{
    if (instruction->opcode != CP_OP_SWITCH)
        return instruction->operand;
    struct cp_cursor entry =
        cp_cursor_at(code, instruction->end - (instruction->operand - index) * sizeof(uint32_t));
    return instruction->end + cp_cursor_u32(&entry);
}
