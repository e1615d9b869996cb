#include "coreclr/faults.h"

#include "base/holes.h"
#include "coreclr/transitions.h"

/* Covers the frames of the handler and of its first callees. */
enum {
    SEARCH_SIZE = 8 * 1024,
    CONTEXT_ALIGNMENT = 16,
};

/* The deepest that the handler goes before it has copied the kernel's record, in
 * pal/src/exception/signal.cpp: signal_handler_worker, common_signal_handler,
 * CONTEXTFromNativeContext and memcpy. */
enum {
    COPYING_DEPTH_MAX = 4
};

/* The kernel's record is on the signal stack, and the handler holds a pointer to it. */
static bool find_signal_context(struct cp_clr *clr, uint64_t sp, struct cp_registers *faulted)
{
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    struct cp_layout_reader stack = clr_reader(clr);
    for (uint64_t depth = 0; depth < SEARCH_SIZE && layout_ok(&stack); depth += CP_POINTER_SIZE) {
        uint64_t word = layout_pointer(&stack, sp - depth);
        if (word % CP_POINTER_SIZE || !cp_source_find_region(clr->runtime.source, word))
            continue;
        struct cp_reader reader = cp_reader_over(&clr->runtime.snapshot->memory);
        struct cp_registers saved = {0};
        cp_register_set(&saved, cpu->sp, word - cpu->signal_context_offset, 0);
        cpu->unwind_signal_return(&reader, &saved);
        /* A stack overflow is handled on a spare stack, so the unwound sp is not the fault's. */
        if (!reader.status && saved.value[cpu->pc] == faulted->value[cpu->pc] &&
            (saved.value[cpu->sp] == faulted->value[cpu->sp] ||
             saved.value[cpu->fp] == faulted->value[cpu->fp])) {
            *faulted = saved;
            return true;
        }
    }
    return false;
}

/* The handler copies the kernel's record into a CONTEXT, on the thread's own stack. For a fault in
 * a helper that has no frame, the runtime then moves its pc to the call. */
static bool find_copied_context(struct cp_clr *clr, uint64_t sp, struct cp_registers *faulted)
{
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    struct cp_layout_reader stack = clr_reader(clr);
    /* A CPU that has a link register encodes its registers by their own numbers. */
    uint64_t to_sp =
        layout_value(&stack, CLR_Context_GeneralRegisters) + (uint64_t)cpu->sp * CP_POINTER_SIZE;
    for (uint64_t depth = to_sp; depth < SEARCH_SIZE && layout_ok(&stack);
         depth += CONTEXT_ALIGNMENT) {
        uint64_t context = cp_align_down(sp - depth, CONTEXT_ALIGNMENT);
        struct cp_registers saved;
        if (layout_pointer(&stack, context + to_sp) != faulted->value[cpu->sp] ||
            !cp_clr_context_registers(clr, context, &saved) ||
            saved.value[cpu->fp] != faulted->value[cpu->fp])
            continue;
        uint64_t pc = saved.value[cpu->pc];
        if (pc == faulted->value[cpu->pc] ||
            saved.value[cpu->lr] - pc <= cpu->instruction_alignment) {
            *faulted = saved;
            return true;
        }
    }
    return false;
}

/* The made-up frame has no place for the link register, which alone leads out of a helper such as
 * the write barrier. Until the handler has made its copy, that of an earlier fault may lie in the
 * same place, and the kernel's record may by now be that of a later one. Every fault in the barrier
 * has the same pc, so neither could be told from the true one, and the register stays unknown. */
static void recover_link(struct cp_clr *clr, const struct cp_clr_position *callee,
                         struct cp_registers *faulted)
{
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    CP_IGNORE_HOLES();
    struct cp_registers saved = *faulted;
    if (callee->depth > COPYING_DEPTH_MAX &&
        find_copied_context(clr, callee->registers.value[cpu->sp], &saved))
        cp_register_set(faulted, cpu->lr, saved.value[cpu->lr], saved.saved_at[cpu->lr]);
}

bool cp_clr_recover_fault(struct cp_clr *clr, const struct cp_clr_position *callee,
                          struct cp_registers *caller)
{
    if (!clr_stubs(clr)->is_fault_frame(clr, &callee->registers, caller))
        return false;
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    uint64_t sp = callee->registers.value[cpu->sp], slot = caller->saved_at[cpu->pc];
    /* A thread that has gone on may have faulted there again. */
    if (cp_snapshot_is_frozen(clr->runtime.snapshot) && find_signal_context(clr, sp, caller))
        return true;

    struct cp_layout_reader reader = clr_reader(clr);
    caller->known = CP_REGISTER_BIT(cpu->pc) | CP_REGISTER_BIT(cpu->sp);
    cp_register_load(caller, cpu->fp, &reader.bytes, slot - CP_POINTER_SIZE);
    if (cpu->lr != CP_NO_REGISTER)
        recover_link(clr, callee, caller);
    return true;
}
