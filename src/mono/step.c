#include "mono/step.h"

#include "mono/code.h"
#include "mono/methods.h"
#include "mono/unwind/cpu.h"
#include "mono/unwind/lmf.h"
#include "mono/unwind/program.h"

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
static bool could_be_code(void *context, uint64_t address)
{
    struct cp_mono *mono = context;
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
    caller->interrupted = caller->faulted = false;
    return cp_mono_cpu_of(cpu)->leave_call_filter(mono_reader(mono), slot, &caller->registers) &&
           is_in_runtime(mono, caller->registers.value[cpu->pc]);
}

const char *cp_mono_stub_name(struct cp_mono *mono, const struct cp_mono_code *code,
                              const struct cp_mono_position *position)
{
    if (code->kind == MONO_CODE_TRAMPOLINE)
        return cp_mono_trampoline_name(mono, code);
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(cpu_of(mono));
    if (code->kind != MONO_CODE_STUB || position->interrupted || !generated->name_throw_stub)
        return NULL;
    return generated->name_throw_stub(&mono->runtime.snapshot->memory,
                                      position->registers.value[cpu_of(mono)->pc]);
}

/* If `from` is the runtime's made-up frame for a fault, makes the faulting instruction its caller.
 */
static cp_status return_to_fault(struct cp_mono *mono, const struct cp_mono_thread *thread,
                                 const struct cp_mono_position *from, struct cp_mono_step *step,
                                 struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = cpu_of(mono);
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(cpu);
    struct cp_registers *caller = &step->caller.registers;
    uint64_t pc = caller->value[cpu->pc];
    const struct cp_mono_code *code = is_in_runtime(mono, pc) ? NULL : method_at(mono, pc);
    bool is_wrapper = code && cp_mono_wrapper_of(mono, code) == MONO_WRAPS_NATIVE_CODE;
    if (is_wrapper && generated->fault_frame_returns)
        return CLRPEEK_OK;

    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t context = generated->find_fault(reader, thread ? thread->jit_data : 0, from, caller);
    if (context) {
        cp_mono_context_load(cpu, &reader, context, caller);
        step->caller.interrupted = step->caller.faulted = true;
        /* With 0 for a return address, the made-up frame looks like the outermost. */
        step->is_outermost = false;
        return CLRPEEK_OK;
    }
    if (generated->fault_frame_returns)
        return CLRPEEK_OK;
    bool is_suspect = code ? !is_wrapper : pc && !could_be_code(mono, pc);
    if (!generated->is_made_up(reader, from, caller, is_suspect))
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_CHANGED,
                   "Mono no longer has the registers of a fault or an abort that it is handling");
}

/* A failed check of a cast, an index or the like jumps to the end of its method. The code there
 * calls a trampoline, and tells it where the check is (mono_arch_emit_exceptions). */
static void return_to_check(struct cp_mono *mono, const struct cp_mono_position *from,
                            struct cp_mono_step *step)
{
    const char *name = from->interrupted ? NULL : cp_mono_stub_name(mono, step->code, from);
    if (!name || strcmp(name, "throw_corlib_exception") != 0)
        return;
    const struct cp_cpu *cpu = cpu_of(mono);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t pc = step->caller.registers.value[cpu->pc], sp = from->registers.value[cpu->sp];
    uint64_t check = layout_has(&mono->layout, MONO_ThrowTrampoline_Check)
                         ? layout_read(&reader, sp, MONO_ThrowTrampoline_Check)
                         : pc - layout_read(&reader, sp, MONO_ThrowTrampoline_Distance);
    const struct cp_mono_code *code = method_at(mono, pc - 1);
    if (!layout_ok(&reader) || !code || !cp_range_contains(code->range, check))
        return;
    cp_register_set(&step->caller.registers, cpu->pc, check, 0);
    step->caller.interrupted = true;
}

static bool unwind_stub(struct cp_mono *mono, const struct cp_mono_position *from,
                        struct cp_mono_step *step)
{
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(cpu_of(mono));
    bool is_trampoline = step->code->kind == MONO_CODE_TRAMPOLINE;
    if (mono_code_is_method(step->code) || (is_trampoline && !generated->stubs_have_frames))
        return false;
    const struct cp_mono_callers callers = {mono->runtime.identity.image.range, could_be_code,
                                            mono};
    struct cp_mono_position position = *from;
    if (!generated->leave_stub(mono_reader(mono), &callers, &position))
        return false;
    step->caller = position;
    if (!is_trampoline && could_be_code(mono, from->registers.value[cpu_of(mono)->pc]))
        step->code = &STUB;
    return_to_check(mono, from, step);
    return true;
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
    if (!step->is_signal_frame && is_in_runtime(mono, from->registers.value[cpu_of(mono)->pc]))
        return return_to_fault(mono, thread, from, step, error);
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
    if (cp_range_size(step->code->program)) {
        struct cp_reader reader = cp_reader_over(
            cp_snapshot_for_unwinding(mono->runtime.snapshot, !step->code->may_be_freed));
        cp_mono_unwind(cpu, &reader, step->code, from->interrupted, &step->caller.registers);
        if (step->code->kind == MONO_CODE_TRAMPOLINE && !reader.status)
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
    if (!unwind_stub(mono, from, step))
        return cp_fail(error, CLRPEEK_NOT_FOUND, "no unwind information covers 0x%" PRIx64, pc);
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
