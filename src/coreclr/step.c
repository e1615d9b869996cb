#include "coreclr/step.h"

#include "coreclr/cores.h"
#include "coreclr/faults.h"
#include "coreclr/hijacks.h"
#include "coreclr/transitions.h"

static const struct cp_clr_code NOT_MANAGED = {.kind = CLR_CODE_NONE};
static const struct cp_clr_code UNLISTED_STUB = {.kind = CLR_CODE_STUB};

static const struct cp_cpu *cpu_of(const struct cp_clr *clr)
{
    return clr->runtime.source->cpu;
}

static bool is_in_method(struct cp_clr *clr, uint64_t address)
{
    const struct cp_clr_code *code;
    return cp_clr_code_find(clr, address, &code, NULL) == CLRPEEK_OK && clr_code_is_method(code);
}

static bool is_in_runtime(const struct cp_clr *clr, uint64_t address)
{
    return cp_range_contains(clr->runtime.identity.image.range, address);
}

static bool is_in_file(struct cp_clr *clr, uint64_t address)
{
    return cp_images_path_at(clr->runtime.images, address) != NULL;
}

/* A core may not say what may be executed, nor list memory that it leaves out. */
static bool could_be_code(struct cp_clr *clr, uint64_t address)
{
    const struct cp_region *region = cp_source_find_region(clr->runtime.source, address);
    if (region && ((region->flags & CP_REGION_EXECUTE) || !(region->flags & CP_REGION_WRITE)))
        return true;
    struct cp_elf_image image;
    return is_in_method(clr, address) ||
           (!region && cp_elf_image_containing(clr->runtime.source, address, &image));
}

static bool follows_call(struct cp_clr *clr, uint64_t address)
{
    return cpu_of(clr)->follows_call(&clr->runtime.snapshot->memory, address);
}

static uint64_t strip_pc(const struct cp_clr *clr, struct cp_registers *registers)
{
    uint64_t *pc = &registers->value[cpu_of(clr)->pc];
    return *pc = cp_source_strip(clr->runtime.source, *pc);
}

/* For code that has no frame, and leaves the callee-saved registers alone. */
static bool unwind_stub(struct cp_clr *clr, const struct cp_clr_thread *thread,
                        const struct cp_clr_position *from, struct cp_clr_step *step)
{
    const struct cp_cpu *cpu = cpu_of(clr);
    for (uint64_t pushed = 0; from->interrupted && pushed <= clr_stubs(clr)->push_max; pushed++) {
        struct cp_reader reader = cp_reader_over(&clr->runtime.snapshot->memory);
        struct cp_registers caller = from->registers;
        caller.value[cpu->sp] += pushed * CP_POINTER_SIZE;
        cpu->unwind_leaf(&reader, &caller);

        uint64_t pc = strip_pc(clr, &caller);
        bool hijacked =
            thread && thread->is_hijacked && caller.saved_at[cpu->pc] == thread->hijacked_slot;
        bool plausible = pushed ? is_in_method(clr, pc - 1) : could_be_code(clr, pc);
        if (!reader.status && (hijacked || (plausible && follows_call(clr, pc)))) {
            step->caller = (struct cp_clr_position){.registers = caller};
            return true;
        }
    }
    return false;
}

/* The link register of a fault may be lost, and nothing else says what called the write barrier. */
static bool has_lost_link(const struct cp_cpu *cpu, const struct cp_clr_position *from)
{
    return from->interrupted && cpu->lr != CP_NO_REGISTER &&
           !cp_register_known(&from->registers, cpu->lr) &&
           cp_register_known(&from->registers, cpu->fp);
}

static cp_status unwind_method(struct cp_clr *clr, const struct cp_clr_position *from,
                               struct cp_clr_step *step, struct clrpeek_error *error)
{
    struct cp_reader reader =
        cp_reader_over(cp_snapshot_for_unwinding(clr->runtime.snapshot, !step->code->may_be_freed));
    cpu_of(clr)->unwind_by_codes(&reader, &step->code->function, from->interrupted,
                                 &step->caller.registers);
    strip_pc(clr, &step->caller.registers);
    return cp_reader_check(&reader, "a method's frame", error);
}

static cp_status unwind_native(struct cp_clr *clr, const struct cp_clr_position *from,
                               struct cp_clr_step *step, struct clrpeek_error *error)
{
    enum cp_native_step kind;
    cp_status status = cp_native_unwind(clr->runtime.native,
                                        cp_snapshot_for_unwinding(clr->runtime.snapshot, false),
                                        from->interrupted, &step->caller.registers, &kind, error);
    if (status)
        step->caller.registers = from->registers;
    bool in_runtime = is_in_runtime(clr, from->registers.value[cpu_of(clr)->pc]);
    if (in_runtime && from->interrupted &&
        clr_stubs(clr)->correct_rules(clr, &from->registers, &step->caller)) {
        strip_pc(clr, &step->caller.registers);
        return CLRPEEK_OK;
    }
    if (status)
        return status;
    /* A null return address in the runtime is a word that its hijack stub pushed. A single-file
     * program does start in the runtime's file, but there the rules give no caller at all. */
    unsigned sp = cpu_of(clr)->sp;
    bool has_moved = step->caller.registers.value[sp] != from->registers.value[sp];
    step->is_outermost = kind == CP_NATIVE_OUTERMOST && !(in_runtime && has_moved);
    step->is_signal_frame = kind == CP_NATIVE_INTERRUPTED;
    step->caller.interrupted =
        step->is_signal_frame ||
        (in_runtime && cp_clr_recover_fault(clr, from, &step->caller.registers));
    return CLRPEEK_OK;
}

static cp_status unwind(struct cp_clr *clr, const struct cp_clr_thread *thread,
                        const struct cp_clr_position *from, struct cp_clr_step *step,
                        struct clrpeek_error *error)
{
    uint64_t pc = from->registers.value[cpu_of(clr)->pc];
    /* A return address may be the first byte after its function. */
    cp_status lookup = cp_clr_code_find(clr, pc - !from->interrupted, &step->code, error);
    if (lookup)
        step->code = &NOT_MANAGED;
    if (clr_code_is_method(step->code))
        return unwind_method(clr, from, step, error);

    /* What the runtime has generated is in no ELF file, whose header a core could be missing. */
    bool is_generated =
        !lookup && cp_clr_is_code_file(cp_source_find_region(clr->runtime.source, pc));
    if (step->code->kind == CLR_CODE_NONE && !is_generated) {
        /* A small core lacks the parts of the code map that only say "not managed". */
        cp_status status = unwind_native(clr, from, step, lookup ? NULL : error);
        if (!status)
            return CLRPEEK_OK;
        if (lookup)
            return lookup;
        /* The runtime's write barriers are copied out of it, and a wild call can land anywhere. */
        if (status != CLRPEEK_NOT_FOUND || (is_in_file(clr, pc) && !is_in_runtime(clr, pc)))
            return status;
    }
    if (has_lost_link(cpu_of(clr), from)) {
        if (!clr->runtime.snapshot->sampling ||
            !cp_clr_skip_caller(clr, from->registers.value[cpu_of(clr)->sp], step))
            return cp_fail(error, CLRPEEK_CHANGED,
                           "the runtime had not yet saved the caller of the helper that faulted");
    } else if (!unwind_stub(clr, thread, from, step)) {
        return cp_fail(error, CLRPEEK_NOT_FOUND, "no unwind information covers 0x%" PRIx64, pc);
    }
    if (!is_in_runtime(clr, pc) && could_be_code(clr, pc))
        step->code = &UNLISTED_STUB;
    return CLRPEEK_OK;
}

/* If the stub at `pc` hides that it pushed registers, takes those of `caller` from the copies. */
static void recover_pushed(struct cp_clr *clr, uint64_t pc, struct cp_registers *caller)
{
    const struct cp_clr_stubs *stubs = clr_stubs(clr);
    struct cp_registers pushed = *caller;
    if (!stubs->hides_pushes || !stubs->hides_pushes(&clr->runtime.snapshot->memory, pc) ||
        !cp_clr_pushed_registers(clr, &pushed))
        return;
    /* The rules are right about this one, and one stub stores it late. */
    unsigned fp = cpu_of(clr)->fp;
    cp_register_set(&pushed, fp, caller->value[fp], caller->saved_at[fp]);
    *caller = pushed;
}

cp_status cp_clr_step(struct cp_clr *clr, const struct cp_clr_thread *thread,
                      const struct cp_clr_position *from, struct cp_clr_step *step,
                      struct clrpeek_error *error)
{
    *step = (struct cp_clr_step){.code = &NOT_MANAGED, .caller.registers = from->registers};
    cp_status status = unwind(clr, thread, from, step, error);
    if (status || step->is_outermost ||
        (status = cp_clr_hijack_undo(clr, thread, from, step, error)))
        return status;
    step->caller.depth = step->caller.interrupted ? 0 : from->depth + 1;

    /* A sample needs only the way back. */
    uint64_t pc = from->registers.value[cpu_of(clr)->pc];
    if (!clr->runtime.snapshot->sampling && is_in_runtime(clr, pc) && !step->caller.interrupted &&
        is_in_method(clr, step->caller.registers.value[cpu_of(clr)->pc] - 1))
        recover_pushed(clr, pc, &step->caller.registers);
    return CLRPEEK_OK;
}

cp_status cp_clr_step_verify(struct cp_clr *clr, const struct cp_clr_position *from,
                             struct cp_clr_step *step, struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = cpu_of(clr);
    uint64_t pc = step->caller.registers.value[cpu->pc];
    if (step->caller.interrupted || could_be_code(clr, pc))
        return CLRPEEK_OK;
    /* Some of the runtime's assembly helpers are entered with words pushed that they do not own. */
    if (is_in_runtime(clr, from->registers.value[cpu->pc]) && unwind_stub(clr, NULL, from, step))
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_CORRUPT,
                   "the return address 0x%" PRIx64 " at 0x%" PRIx64 " is not in any code", pc,
                   step->caller.registers.saved_at[cpu->pc]);
}
