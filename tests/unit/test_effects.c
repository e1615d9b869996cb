/* Our reading of each instruction must be capstone's, over all the code that this test has loaded.
 */
#include <link.h>

#include "arch/x86_64.h"
#include "unit.h"
#include "unwind/x86_64_decoder.h"

struct comparison {
    struct cp_decoder *decoder;
    size_t counts[CP_EFFECT_DEAD_END + 1];
};

static bool is_register(const cs_x86_op *operand, x86_reg wide, x86_reg narrow)
{
    return operand->type == X86_OP_REG && (operand->reg == wide || operand->reg == narrow);
}

static struct cp_effect write_to_sp(const cs_insn *instruction)
{
    const cs_x86_op *from = &instruction->detail->x86.operands[1];
    unsigned id = instruction->id;
    if (from->type == X86_OP_IMM && (id == X86_INS_ADD || id == X86_INS_SUB))
        return (struct cp_effect){.kind = CP_EFFECT_ADD_TO_SP,
                                  .amount = id == X86_INS_ADD ? from->imm : -from->imm};
    if (id == X86_INS_MOV && is_register(from, X86_REG_RBP, X86_REG_RBP))
        return (struct cp_effect){.kind = CP_EFFECT_SP_FROM_FP};
    if (id == X86_INS_LEA && !from->mem.index && from->mem.base == X86_REG_RBP)
        return (struct cp_effect){.kind = CP_EFFECT_SP_FROM_FP, .amount = from->mem.disp};
    if (id == X86_INS_LEA && !from->mem.index && from->mem.base == X86_REG_RSP)
        return (struct cp_effect){.kind = CP_EFFECT_ADD_TO_SP, .amount = from->mem.disp};
    return (struct cp_effect){.kind = CP_EFFECT_SP_UNKNOWN};
}

/* CP_EFFECT_NONE stands for the effects on other registers too. */
static struct cp_effect expected_effect(const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    unsigned id = instruction->id;
    if (id == X86_INS_PUSH || id == X86_INS_PUSHFQ)
        return (struct cp_effect){.kind = CP_EFFECT_PUSH};
    if (id == X86_INS_POP || id == X86_INS_POPFQ)
        return (struct cp_effect){.kind = CP_EFFECT_POP};
    if (id == X86_INS_LEAVE || id == X86_INS_CALL)
        return (struct cp_effect){.kind = id == X86_INS_CALL ? CP_EFFECT_CALL : CP_EFFECT_LEAVE};
    if (id == X86_INS_RET)
        return (struct cp_effect){.kind = CP_EFFECT_RETURN};
    bool jumps = cp_instruction_is(instruction, X86_GRP_JUMP) && id != X86_INS_XBEGIN;
    if (jumps && x86->operands->type == X86_OP_IMM)
        return (struct cp_effect){.kind = id == X86_INS_JMP ? CP_EFFECT_JUMP : CP_EFFECT_BRANCH,
                                  .amount = x86->operands->imm -
                                            (int64_t)(instruction->address + instruction->size)};
    if (jumps || id == X86_INS_HLT || id == X86_INS_UD2 || id == X86_INS_INT3)
        return (struct cp_effect){.kind = CP_EFFECT_DEAD_END};
    if (x86->op_count > 1 && id != X86_INS_CMP && id != X86_INS_TEST &&
        is_register(x86->operands, X86_REG_RSP, X86_REG_ESP))
        return write_to_sp(instruction);
    if (id == X86_INS_MOV && is_register(x86->operands, X86_REG_RBP, X86_REG_RBP) &&
        is_register(&x86->operands[1], X86_REG_RSP, X86_REG_RSP))
        return (struct cp_effect){.kind = CP_EFFECT_FP_FROM_SP};
    return (struct cp_effect){.kind = CP_EFFECT_NONE};
}

static void compare(struct comparison *comparison, struct cp_effect ours, const cs_insn *theirs)
{
    struct cp_effect expected = expected_effect(theirs);
    comparison->counts[ours.kind]++;
    if (ours.kind == CP_EFFECT_FP_UNKNOWN || ours.kind == CP_EFFECT_COPY_RESULT)
        ours.kind = CP_EFFECT_NONE;
    bool has_amount = ours.kind == CP_EFFECT_ADD_TO_SP || ours.kind == CP_EFFECT_SP_FROM_FP ||
                      ours.kind == CP_EFFECT_JUMP || ours.kind == CP_EFFECT_BRANCH;
    bool has_register = (ours.kind == CP_EFFECT_PUSH || ours.kind == CP_EFFECT_POP) &&
                        theirs->detail->x86.operands->type == X86_OP_REG &&
                        theirs->detail->x86.op_count;
    if (ours.size != theirs->size || ours.kind != expected.kind ||
        (has_amount && ours.amount != expected.amount) ||
        (has_register && strcmp(cp_cpu_x86_64.register_names[ours.number], theirs->op_str) != 0))
        fail_msg("%s %s: kind %d, size %u", theirs->mnemonic, theirs->op_str, ours.kind, ours.size);
}

/* capstone does not know every vector instruction. Staying in step after those checks our length.
 */
static int compare_object(struct dl_phdr_info *object, CP_UNUSED size_t size, void *context)
{
    struct comparison *comparison = context;
    if (!strstr(object->dlpi_name, "libc.so") && !strstr(object->dlpi_name, "ld-linux") &&
        !strstr(object->dlpi_name, "libzstd"))
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uint64_t at = object->dlpi_addr + segment->p_vaddr, end = at + segment->p_filesz;
        while (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && at < end) {
            struct cp_span code = {(const uint8_t *)(uintptr_t)at, end - at};
            struct cp_effect ours = cp_x86_64_effect_of(code);
            uint64_t next = at;
            const cs_insn *theirs = cp_decoder_next(comparison->decoder, &code, &next);
            if (theirs)
                compare(comparison, ours, theirs);
            at += ours.size ?: 1;
        }
    }
    return 0;
}

static void agrees_with_capstone(CP_UNUSED void **state)
{
    struct comparison comparison = {0};
    assert_int_equal(cp_decoder_open(&comparison.decoder, NULL), CLRPEEK_OK);
    dl_iterate_phdr(compare_object, &comparison);
    cp_decoder_close(comparison.decoder);
    for (size_t kind = CP_EFFECT_NONE; kind < CP_COUNT_OF(comparison.counts); kind++)
        assert_int_equal(comparison.counts[kind] > 0,
                         kind != CP_EFFECT_SAVE && kind != CP_EFFECT_RESTORE);
    assert_true(comparison.counts[CP_EFFECT_NONE] > 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_capstone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
