#include "coreclr/hijacks.h"

#include "base/clock.h"
#include "coreclr/assembly_stubs.h"

enum {
    /* Before a slot can stand for another return address, a whole collection has to pass. */
    QUICKEST_REHIJACK = CP_MILLISECOND,
};

/* A core may lack the stub's code, but has the thread's record. */
static bool is_replaced(struct cp_clr *clr, const struct cp_clr_thread *thread, uint64_t slot,
                        uint64_t pc)
{
    return cp_range_contains(clr->runtime.identity.image.range, pc) &&
           ((thread && thread->is_hijacked && thread->hijacked_slot == slot) ||
            cp_clr_stub_find_hijack(clr, pc) == pc);
}

/* What the runtime noted for the slot, or 0. A sample has no thread's record, but that outlasts the
 * hijack, and so may be read a moment later. */
static uint64_t noted_return(struct cp_clr *clr, const struct cp_clr_thread *thread, uint64_t slot)
{
    const struct cp_sampling *sampling = clr->runtime.snapshot->sampling;
    if (!sampling)
        return thread && thread->hijacked_slot == slot ? thread->hijacked_return : 0;
    uint64_t address = cp_clr_threads_find_hijacked_return(clr, slot);
    return cp_now() - sampling->time_ns < QUICKEST_REHIJACK ? address : 0;
}

/* Once it is in the runtime, the stub has the return address in its place again. */
static uint64_t restored_return(struct cp_clr *clr, const struct cp_clr_position *from,
                                uint64_t slot)
{
    struct cp_reader reader = cp_reader_over(&clr->runtime.snapshot->memory);
    uint64_t address = from->interrupted ? 0 : cp_read_pointer(&reader, slot);
    const struct cp_clr_code *code;
    return address && !cp_clr_code_find(clr, address - 1, &code, NULL) &&
                   clr_code_is_method(code) &&
                   clr->runtime.source->cpu->follows_call(reader.memory, address)
               ? address
               : 0;
}

/* Managed code uses the frame pointer for nothing else, so it leads past the unknown caller. The
 * registers that the skipped frames saved are lost, and unwinding needs none of them. */
static bool skip_caller(struct cp_clr *clr, uint64_t slot, struct cp_clr_step *step)
{
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    struct cp_reader reader =
        cp_reader_over(cp_snapshot_for_unwinding(clr->runtime.snapshot, false));
    uint64_t frame = step->caller.registers.value[cpu->fp];
    if (!cp_register_known(&step->caller.registers, cpu->fp) || frame <= slot)
        return false;
    struct cp_registers outer = {0};
    cp_register_load(&outer, cpu->fp, &reader, frame);
    cp_register_set(&outer, cpu->sp, frame + CP_POINTER_SIZE, 0);
    cpu->unwind_leaf(&reader, &outer);
    if (reader.status || !cpu->follows_call(&clr->runtime.snapshot->memory, outer.value[cpu->pc]))
        return false;
    step->caller = (struct cp_clr_position){.registers = outer};
    step->skips_caller = true;
    return true;
}

cp_status cp_clr_hijack_undo(struct cp_clr *clr, const struct cp_clr_thread *thread,
                             const struct cp_clr_position *from, struct cp_clr_step *step,
                             struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    struct cp_registers *caller = &step->caller.registers;
    uint64_t slot = caller->saved_at[cpu->pc], pc = caller->value[cpu->pc], address = 0;
    if (cp_clr_stub_find_hijack(clr, from->registers.value[cpu->pc])) {
        /* It was returned to and not called, so its unwind rules are one word off. */
        slot -= CP_POINTER_SIZE;
        address = restored_return(clr, from, slot);
    } else if (step->caller.interrupted || !is_replaced(clr, thread, slot, pc)) {
        return CLRPEEK_OK;
    }
    address = address ? address : noted_return(clr, thread, slot);
    if (!address && clr->runtime.snapshot->sampling && skip_caller(clr, slot, step))
        return CLRPEEK_OK;
    if (!address)
        return cp_fail(error, CLRPEEK_CHANGED,
                       "the runtime had replaced the return address at 0x%" PRIx64
                       ", to stop the thread for a collection",
                       slot);
    cp_register_set(caller, cpu->pc, address, slot);
    cp_register_set(caller, cpu->sp, slot + CP_POINTER_SIZE, 0);
    step->caller.interrupted = false;
    step->caller.hijacked = true;
    return CLRPEEK_OK;
}
