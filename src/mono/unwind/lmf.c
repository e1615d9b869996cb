#include "mono/unwind/lmf.h"

/* In the low bits of the link. */
enum {
    IS_EXTENDED = 2,
    IS_TRAMPOLINE = 4,
    LINK_MARKS = 7,
};

struct cp_mono_lmf cp_mono_lmf_read(struct cp_layout_reader *reader, uint64_t address)
{
    uint64_t link = layout_read(reader, address, MONO_Lmf_Previous);
    struct cp_mono_lmf lmf = {link & IS_TRAMPOLINE ? MONO_LMF_TRAMPOLINE : MONO_LMF_CALL, address,
                              link & ~(uint64_t)LINK_MARKS, 0};
    if (!(link & IS_EXTENDED))
        return lmf;
    uint64_t kind = layout_read(reader, address, MONO_LmfExtended_Kind);
    if (kind < MONO_LMF_DEBUGGER_INVOKE || kind > MONO_LMF_INTERPRETER_EXIT_WITH_CONTEXT)
        layout_reject(reader, address);
    else
        lmf.kind = kind;
    if (kind != MONO_LMF_DEBUGGER_INVOKE)
        lmf.interpreter_frame = layout_read(reader, address, MONO_LmfExtended_InterpreterFrame);
    return lmf;
}

void cp_mono_context_load(const struct cp_cpu *cpu, struct cp_layout_reader *reader,
                          uint64_t context, struct cp_registers *registers)
{
    uint64_t first = layout_address(reader, context, MONO_Context_Registers);
    for (uint64_t i = 0; i < cpu->encoding_count; i++)
        cp_register_load(registers, cpu->from_encoding[i], &reader->bytes,
                         first + i * CP_POINTER_SIZE);
    cp_register_load(registers, cpu->pc, &reader->bytes,
                     layout_address(reader, context, MONO_Context_Pc));
}

/* They are those of the moment at which the record was filled in, as its pc is. */
static void load_callee_saved(const struct cp_cpu *cpu, struct cp_layout_reader *reader,
                              uint64_t lmf, struct cp_registers *registers)
{
    uint64_t next = layout_address(reader, lmf, MONO_Lmf_Registers);
    for (unsigned i = 0; i < cpu->encoding_count; i++) {
        if (cpu->callee_saved & CP_REGISTER_BIT(cpu->from_encoding[i])) {
            cp_register_load(registers, cpu->from_encoding[i], &reader->bytes, next);
            next += CP_POINTER_SIZE;
        }
    }
}

bool cp_mono_lmf_registers(const struct cp_cpu *cpu, struct cp_layout_reader *reader,
                           const struct cp_mono_lmf *lmf, struct cp_registers *registers)
{
    *registers = (struct cp_registers){0};
    if (lmf->kind == MONO_LMF_CALL) {
        /* The wrapper's own unwind program restores what the record lacks. */
        uint64_t sp = layout_read(reader, lmf->address, MONO_Lmf_StackPointer);
        if (!sp)
            return false;
        if (layout_has(reader->layout, MONO_Lmf_Registers))
            load_callee_saved(cpu, reader, lmf->address, registers);
        cp_register_set(registers, cpu->sp, sp, 0);
        cp_register_load(registers, cpu->pc, &reader->bytes,
                         layout_has(reader->layout, MONO_Lmf_Pc)
                             ? layout_address(reader, lmf->address, MONO_Lmf_Pc)
                             : sp - CP_POINTER_SIZE);
        cp_register_load(registers, cpu->fp, &reader->bytes,
                         layout_address(reader, lmf->address, MONO_Lmf_FramePointer));
    } else if (lmf->kind == MONO_LMF_TRAMPOLINE) {
        cp_mono_context_load(
            cpu, reader, layout_read(reader, lmf->address, MONO_LmfTrampoline_Context), registers);
    } else if (lmf->kind != MONO_LMF_INTERPRETER_EXIT) {
        cp_mono_context_load(
            cpu, reader, layout_address(reader, lmf->address, MONO_LmfExtended_Context), registers);
    }
    return layout_ok(reader) && registers->value[cpu->pc];
}
