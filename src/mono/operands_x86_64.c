/* On x86-64 one instruction holds a whole address. */
#include "mono/operands_scan.h"
#include "unwind/x86_64_decoder.h"

cp_mono_scanner cp_mono_scan_x86_64;

/* Position-independent code refers to data relative to RIP, and other code by plain numbers. */
static uint64_t address_of(const cs_insn *instruction, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_IMM)
        return (uint64_t)operand->imm;
    if (operand->type != X86_OP_MEM)
        return 0;
    uint64_t next = instruction->address + instruction->size;
    return (uint64_t)operand->mem.disp + (operand->mem.base == X86_REG_RIP ? next : 0);
}

static uint64_t offer_operands(const struct cp_mono_scan *scan, const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    for (size_t i = 0; i < x86->op_count; i++) {
        uint64_t address = address_of(instruction, &x86->operands[i]);
        if (mono_scan_offer(scan, address, x86->operands[i].size))
            return address;
    }
    return 0;
}

uint64_t cp_mono_scan_x86_64(struct cp_mono_scan *scan)
{
    const cs_insn *instruction;
    for (uint64_t address = scan->inside.start;
         (instruction = cp_decoder_next(scan->search->decoder, &scan->code, &address));) {
        const cs_x86_op *first = &instruction->detail->x86.operands[0];
        bool jumps = cp_instruction_is(instruction, X86_GRP_JUMP);
        if ((jumps || cp_instruction_is(instruction, X86_GRP_CALL)) && first->type == X86_OP_IMM) {
            mono_scan_branch(scan, (uint64_t)first->imm, jumps);
        } else {
            uint64_t found = offer_operands(scan, instruction);
            if (found)
                return found;
        }
        if (address > scan->reach &&
            (instruction->id == X86_INS_RET || instruction->id == X86_INS_JMP))
            break;
    }
    return 0;
}
