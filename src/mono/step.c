#include "mono/step.h"

#include "mono/code.h"
#include "mono/methods.h"
#include "mono/unwind/lmf.h"
#include "mono/unwind/program.h"

enum {
    FAULT_FRAME_MAX = 1024
};

static const struct cp_mono_code NOT_MANAGED = {.kind = MONO_CODE_NONE};
static const struct cp_mono_code STUB = {.kind = MONO_CODE_STUB};

static const struct cp_cpu *cpu_of(const struct cp_mono *mono)
{
    return mono->runtime.source->cpu;
}

static bool is_in_runtime(const struct cp_mono *mono, uint64_t address)
{
    return cp_range_contains(mono->runtime.identity.image.range, address);
}

/* NULL unless the address is in a method. */
static const struct cp_mono_code *method_at(struct cp_mono *mono, uint64_t address)
{
    const struct cp_mono_code *code;
    return !cp_mono_code_find(mono, address, &code, NULL) && mono_code_is_method(code) ? code
                                                                                       : NULL;
}

/* A core may not say what may be executed, and code may be newer than the list of mappings. */
static bool could_be_code(struct cp_mono *mono, uint64_t address)
{
    const struct cp_region *region = cp_source_find_region(mono->runtime.source, address);
    if (region && (region->flags & (CP_REGION_EXECUTE | CP_REGION_ACCESS_UNKNOWN)))
        return true;
    const struct cp_mono_code *code;
    return !cp_mono_code_find(mono, address, &code, NULL) && code->kind != MONO_CODE_NONE;
}

bool cp_mono_step_over_call_filter(struct cp_mono *mono, uint64_t slot,
                                   struct cp_mono_position *caller)
{
    const struct cp_cpu *cpu = cpu_of(mono);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t frame = slot + layout_value(&reader, MONO_CallFilterSavedBytes);
    if (layout_pointer(&reader, slot) != frame)
        return false;

    /* It pushes the registers that survive a call in the order of their encoding. */
    *caller = (struct cp_mono_position){0};
    uint64_t saved = frame;
    for (unsigned i = 0; i < cpu->encoding_count; i++) {
        unsigned number = cpu->from_encoding[i];
        if (number != cpu->sp && (cpu->callee_saved & CP_REGISTER_BIT(number)))
            cp_register_load(&caller->registers, number, &reader.bytes, saved -= CP_POINTER_SIZE);
    }
    cp_register_load(&caller->registers, cpu->fp, &reader.bytes, frame);
    cp_register_set(&caller->registers, cpu->sp, frame + CP_POINTER_SIZE, 0);
    cpu->unwind_leaf(&reader.bytes, &caller->registers);
    return layout_ok(&reader) && is_in_runtime(mono, caller->registers.value[cpu->pc]);
}

/* Code that the runtime keeps no record of has no frame, except for call_filter, which pushes a
 * few words. A trampoline for one method also calls the shared one, which pops that address. */
static bool unwind_stub(struct cp_mono *mono, const struct cp_mono_position *from,
                        struct cp_mono_step *step)
{
    const struct cp_cpu *cpu = cpu_of(mono);
    uint64_t sp = from->registers.value[cpu->sp];
    if (cp_mono_step_over_call_filter(mono, sp, &step->caller))
        return true;
    uint64_t most = mono->layout.value[MONO_CallFilterSavedBytes] + CP_POINTER_SIZE;
    for (uint64_t pushed = 0; from->interrupted && pushed <= most; pushed += CP_POINTER_SIZE) {
        struct cp_reader reader = cp_reader_over(&mono->runtime.snapshot->memory);
        struct cp_registers caller = from->registers;
        caller.value[cpu->sp] += pushed;
        if (pushed)
            cp_register_load(&caller, cpu->fp, &reader, sp + pushed - CP_POINTER_SIZE);
        cpu->unwind_leaf(&reader, &caller);

        uint64_t pc = caller.value[cpu->pc];
        bool plausible = pushed ? is_in_runtime(mono, pc) : could_be_code(mono, pc);
        if (!reader.status && plausible && cpu->follows_call(reader.memory, pc)) {
            step->caller = (struct cp_mono_position){.registers = caller};
            return true;
        }
    }
    return false;
}

/* The runtime handles a fault on the thread's own stack, in a made-up frame that seems to return
 * to the faulting instruction. The true state is in that frame or in the thread's record, by the
 * version and the signal. A fault in native code goes the same way, and ends in a crash. */
static bool return_to_fault(struct cp_mono *mono, const struct cp_mono_thread *thread,
                            struct cp_mono_position *caller)
{
    const struct cp_cpu *cpu = cpu_of(mono);
    uint64_t pc = caller->registers.value[cpu->pc], sp = caller->registers.value[cpu->sp];
    const struct cp_mono_code *code = is_in_runtime(mono, pc) ? NULL : method_at(mono, pc);
    if (code && cp_mono_wrapper_of(mono, code) == MONO_WRAPS_NATIVE_CODE)
        return false;

    const uint64_t *offsets = mono->layout.value;
    uint64_t record = thread ? thread->jit_data : 0;
    uint64_t contexts[] = {sp + offsets[MONO_FaultFrame_Context],
                           record + offsets[MONO_JitTlsData_FaultContext],
                           record + offsets[MONO_JitTlsData_ThrowContext]};
    for (size_t i = 0; i < CP_COUNT_OF(contexts); i++) {
        struct cp_layout_reader reader = mono_reader(mono);
        if (layout_read(&reader, contexts[i], MONO_Context_Pc) != pc ||
            layout_read(&reader, contexts[i], MONO_Context_Sp) - sp > FAULT_FRAME_MAX)
            continue;
        cp_mono_context_load(cpu, &reader, contexts[i], &caller->registers);
        caller->interrupted = caller->faulted = true;
        return true;
    }
    return false;
}

/* A failed check of a cast, an index or the like jumps to the end of its method. The code there
 * calls a trampoline, and tells it how far back the check is (mono_arch_emit_exceptions). */
static void return_to_check(struct cp_mono *mono, const struct cp_mono_position *from,
                            struct cp_mono_step *step)
{
    const char *name = cp_mono_trampoline_name(mono, step->code);
    if (!name || strcmp(name, "throw_corlib_exception") != 0)
        return;
    const struct cp_cpu *cpu = cpu_of(mono);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t pc = step->caller.registers.value[cpu->pc];
    uint64_t check =
        pc - layout_read(&reader, from->registers.value[cpu->sp], MONO_ThrowTrampoline_Distance);
    const struct cp_mono_code *code = method_at(mono, pc - 1);
    if (!layout_ok(&reader) || !code || !cp_range_contains(code->range, check))
        return;
    cp_register_set(&step->caller.registers, cpu->pc, check, 0);
    step->caller.interrupted = true;
}

static cp_status unwind_native(struct cp_mono *mono, const struct cp_mono_thread *thread,
                               const struct cp_mono_position *from, struct cp_mono_step *step,
                               struct clrpeek_error *error)
{
    enum cp_native_step kind;
    cp_status status = cp_native_unwind(mono->runtime.native,
                                        cp_snapshot_for_unwinding(mono->runtime.snapshot, false),
                                        from->interrupted, &step->caller.registers, &kind, error);
    if (status)
        return status;
    step->is_outermost = kind == CP_NATIVE_OUTERMOST;
    step->is_signal_frame = step->caller.interrupted = kind == CP_NATIVE_INTERRUPTED;
    /* After a call through a null pointer, the made-up frame looks like the outermost. */
    if (!step->is_signal_frame && is_in_runtime(mono, from->registers.value[cpu_of(mono)->pc]) &&
        return_to_fault(mono, thread, &step->caller))
        step->is_outermost = false;
    return CLRPEEK_OK;
}

/* An AOT image's table of calls to other code lies outside its methods. */
static bool is_native_library(struct cp_mono *mono, uint64_t pc)
{
    struct cp_source *source = mono->runtime.source;
    struct cp_elf_image image;
    struct cp_range symbol;
    return cp_images_path_at(mono->runtime.images, pc) &&
           !(cp_elf_image_containing(source, pc, &image) &&
             cp_elf_image_export(source, &image, "mono_aot_file_info", &symbol));
}

static cp_status unwind(struct cp_mono *mono, const struct cp_mono_thread *thread,
                        const struct cp_mono_position *from, struct cp_mono_step *step,
                        struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = cpu_of(mono);
    uint64_t pc = from->registers.value[cpu->pc];
    /* A return address may be the first byte after its function. */
    cp_status lookup = cp_mono_code_find(mono, pc - !from->interrupted, &step->code, error);
    if (lookup)
        step->code = &NOT_MANAGED;
    if (step->code->program.start) {
        struct cp_reader reader = cp_reader_over(
            cp_snapshot_for_unwinding(mono->runtime.snapshot, !step->code->may_be_freed));
        cp_mono_unwind(cpu, &reader, step->code, from->interrupted, &step->caller.registers);
        if (step->code->kind == MONO_CODE_TRAMPOLINE && !from->interrupted && !reader.status)
            return_to_check(mono, from, step);
        return cp_reader_check(&reader, "a method's frame", error);
    }

    if (step->code->kind == MONO_CODE_NONE) {
        cp_status status = unwind_native(mono, thread, from, step, lookup ? NULL : error);
        if (!status || lookup)
            return status ? lookup : CLRPEEK_OK;
        if (status != CLRPEEK_NOT_FOUND || is_native_library(mono, pc))
            return status;
    }
    if (mono_code_is_method(step->code) || step->code->kind == MONO_CODE_TRAMPOLINE ||
        !unwind_stub(mono, from, step))
        return cp_fail(error, CLRPEEK_NOT_FOUND, "no unwind information covers 0x%" PRIx64, pc);
    if (could_be_code(mono, pc))
        step->code = &STUB;
    return CLRPEEK_OK;
}

cp_status cp_mono_step(struct cp_mono *mono, const struct cp_mono_thread *thread,
                       const struct cp_mono_position *from, struct cp_mono_step *step,
                       struct clrpeek_error *error)
{
    *step = (struct cp_mono_step){.code = &NOT_MANAGED, .caller.registers = from->registers};
    cp_status status = unwind(mono, thread, from, step, error);
    const struct cp_registers *caller = &step->caller.registers;
    unsigned pc = cpu_of(mono)->pc;
    if (status || step->is_outermost || step->caller.interrupted ||
        could_be_code(mono, caller->value[pc]))
        return status;
    return cp_fail(error, CLRPEEK_CORRUPT,
                   "the return address 0x%" PRIx64 " at 0x%" PRIx64 " is not in any code",
                   caller->value[pc], caller->saved_at[pc]);
}
