/* Mono's hand-written code on x86-64, from mono/mini/exceptions-amd64.c and tramp-amd64.c. */
#include "arch/x86_64.h"

#include "mono/unwind/cpu.h"

enum {
    FAULT_FRAME_MAX = 1024
};

static const struct cp_cpu *const cpu = &cp_cpu_x86_64;

/*     push rbp
 *     mov rbp, rsp
 *     push ...          each register that survives a call, in the order of their encoding
 *     push rbp          at `slot`
 */
static bool leave_call_filter(struct cp_layout_reader reader, uint64_t slot,
                              struct cp_registers *caller)
{
    uint64_t frame = slot + layout_value(&reader, MONO_CallFilterSavedBytes);
    if (layout_pointer(&reader, slot) != frame)
        return false;

    *caller = (struct cp_registers){0};
    uint64_t saved = frame;
    for (unsigned i = 0; i < cpu->encoding_count; i++) {
        unsigned number = cpu->from_encoding[i];
        if (number != CP_RSP && (cpu->callee_saved & CP_REGISTER_BIT(number)))
            cp_register_load(caller, number, &reader.bytes, saved -= CP_POINTER_SIZE);
    }
    cp_register_load(caller, cpu->fp, &reader.bytes, frame);
    cp_register_set(caller, CP_RSP, frame + CP_POINTER_SIZE, 0);
    cpu->unwind_leaf(&reader.bytes, caller);
    return layout_ok(&reader);
}

/* Code that the runtime keeps no record of has no frame, except for call_filter, which pushes a
 * few words. A trampoline for one method also calls the shared one, which pops that address. */
static bool leave_stub(struct cp_layout_reader fresh, const struct cp_mono_callers *callers,
                       struct cp_mono_position *position)
{
    uint64_t sp = position->registers.value[CP_RSP];
    struct cp_registers caller;
    bool is_found = leave_call_filter(fresh, sp, &caller) &&
                    cp_range_contains(callers->runtime, caller.value[CP_RIP]);
    uint64_t most = layout_value(&fresh, MONO_CallFilterSavedBytes) + CP_POINTER_SIZE;
    for (uint64_t pushed = 0; !is_found && position->interrupted && pushed <= most;
         pushed += CP_POINTER_SIZE) {
        struct cp_reader reader = fresh.bytes;
        caller = position->registers;
        caller.value[CP_RSP] += pushed;
        if (pushed)
            cp_register_load(&caller, cpu->fp, &reader, sp + pushed - CP_POINTER_SIZE);
        cpu->unwind_leaf(&reader, &caller);

        uint64_t pc = caller.value[CP_RIP];
        bool plausible = pushed ? cp_range_contains(callers->runtime, pc)
                                : callers->could_be_code(callers->context, pc);
        is_found = !reader.status && plausible && cpu->follows_call(reader.memory, pc);
    }
    if (is_found)
        *position = (struct cp_mono_position){.registers = caller};
    return is_found;
}

/* The true state is in the made-up frame or in the thread's record, by the version and the signal.
 * A fault in native code goes the same way, and ends in a crash. */
static uint64_t find_fault(struct cp_layout_reader fresh, uint64_t jit_data,
                           CP_UNUSED const struct cp_mono_position *from,
                           const struct cp_registers *caller)
{
    uint64_t pc = caller->value[CP_RIP], sp = caller->value[CP_RSP];
    const uint64_t *offsets = fresh.layout->value;
    uint64_t contexts[] = {sp + offsets[MONO_FaultFrame_Context],
                           jit_data + offsets[MONO_JitTlsData_FaultContext],
                           jit_data + offsets[MONO_JitTlsData_ThrowContext]};
    for (size_t i = 0; i < CP_COUNT_OF(contexts); i++) {
        struct cp_layout_reader reader = fresh;
        if (layout_read(&reader, contexts[i], MONO_Context_Pc) == pc &&
            layout_read(&reader, contexts[i], MONO_Context_Sp) - sp <= FAULT_FRAME_MAX)
            return contexts[i];
    }
    return 0;
}

const struct cp_mono_cpu cp_mono_x86_64 = {
    .pthread_points_at_itself = true,
    .fault_frame_returns = true,
    .leave_call_filter = leave_call_filter,
    .leave_stub = leave_stub,
    .find_fault = find_fault,
};
