#include "coreclr/hijacks.h"

#include "base/clock.h"

enum {
    /* Before a slot can stand for another return address, a whole collection has to pass. */
    QUICKEST_REHIJACK = CP_MILLISECOND,
    /* Far less than lies between the frames of two threads. */
    FRAME_SIZE_MAX = 32 * 1024,
};

static uint64_t find_stub(struct cp_clr *clr, uint64_t pc)
{
    if (!cp_range_contains(clr->runtime.identity.image.range, pc))
        return 0;
    return clr_stubs(clr)->find_hijack(cp_snapshot_for_unwinding(clr->runtime.snapshot, true), pc);
}

/* A core may lack the stub's code, but has the thread's record. */
static bool is_replaced(struct cp_clr *clr, const struct cp_clr_thread *thread, uint64_t slot,
                        uint64_t pc)
{
    return cp_range_contains(clr->runtime.identity.image.range, pc) &&
           ((thread && thread->is_hijacked && thread->hijacked_slot == slot) ||
            find_stub(clr, pc) == pc);
}

/* Where the replaced address may have been. Once it is in a link register, or the stub has stored
 * that, all that is known is that it was in the frame of the method that returned. */
static struct cp_range possible_slots(const struct cp_cpu *cpu, uint64_t slot, uint64_t sp)
{
    if (cpu->call_pushes)
        return (struct cp_range){slot, slot + 1};
    return (struct cp_range){cp_min(sp - FRAME_SIZE_MAX, slot ? slot : sp), sp};
}

/* What the runtime noted for one of the slots, or 0. A sample has no thread's record, but that
 * outlasts the hijack, and so may be read a moment later. */
static uint64_t noted_return(struct cp_clr *clr, const struct cp_clr_thread *thread,
                             struct cp_range slots)
{
    const struct cp_sampling *sampling = clr->runtime.snapshot->sampling;
    if (!sampling)
        return thread && cp_range_contains(slots, thread->hijacked_slot) ? thread->hijacked_return
                                                                         : 0;
    uint64_t address = cp_clr_threads_find_hijacked_return(clr, slots);
    return cp_now() - sampling->time_ns < QUICKEST_REHIJACK ? address : 0;
}

/* Once it is in the runtime, the stub has the return address in its place again. */
static uint64_t restored_return(struct cp_clr *clr, const struct cp_clr_position *from,
                                uint64_t slot)
{
    struct cp_reader reader = cp_reader_over(&clr->runtime.snapshot->memory);
    uint64_t address = from->interrupted ? 0 : cp_read_pointer(&reader, slot);
    address = cp_source_strip(clr->runtime.source, address);
    const struct cp_clr_code *code;
    return address && !cp_clr_code_find(clr, address - 1, &code, NULL) &&
                   clr_code_is_method(code) &&
                   clr->runtime.source->cpu->follows_call(reader.memory, address)
               ? address
               : 0;
}

/* Where a call pushes nothing, a frame record does not tell where its frame ends. Only a method's
 * main body can be unwound without that, from its own frame pointer. */
static bool can_unwind_from_record(struct cp_clr *clr, uint64_t pc)
{
    const struct cp_clr_code *code;
    return clr->runtime.source->cpu->call_pushes || (!cp_clr_code_find(clr, pc - 1, &code, NULL) &&
                                                     clr_code_is_method(code) && !code->is_funclet);
}

/* Managed code uses the frame pointer for nothing else, so it leads past the unknown caller. The
 * registers that the skipped frames saved are lost, and unwinding needs none of them. */
bool cp_clr_skip_caller(struct cp_clr *clr, uint64_t sp, struct cp_clr_step *step)
{
    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    struct cp_reader reader =
        cp_reader_over(cp_snapshot_for_unwinding(clr->runtime.snapshot, false));
    uint64_t frame = step->caller.registers.value[cpu->fp];
    if (!cp_register_known(&step->caller.registers, cpu->fp) || frame < sp)
        return false;
    struct cp_registers outer = {0};
    uint64_t slot = frame + CP_POINTER_SIZE;
    uint64_t pc = cp_source_strip(clr->runtime.source, cp_read_pointer(&reader, slot));
    cp_register_load(&outer, cpu->fp, &reader, frame);
    cp_register_set(&outer, cpu->pc, pc, slot);
    cp_register_set(&outer, cpu->sp, slot + CP_POINTER_SIZE, 0);
    if (reader.status || !cpu->follows_call(&clr->runtime.snapshot->memory, pc) ||
        !can_unwind_from_record(clr, pc))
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
    uint64_t sp = caller->value[cpu->sp];
    if (find_stub(clr, from->registers.value[cpu->pc])) {
        /* It was returned to and not called, so its unwind rules are off by what a call pushes. */
        slot -= cpu->call_pushes;
        sp -= cpu->call_pushes;
        address = restored_return(clr, from, slot);
    } else if (step->caller.interrupted || !is_replaced(clr, thread, slot, pc)) {
        return CLRPEEK_OK;
    }
    address = address ? address : noted_return(clr, thread, possible_slots(cpu, slot, sp));
    if (!address && clr->runtime.snapshot->sampling && cp_clr_skip_caller(clr, sp, step))
        return CLRPEEK_OK;
    if (!address)
        return cp_fail(error, CLRPEEK_CHANGED,
                       "the runtime had replaced the return address at 0x%" PRIx64
                       ", to stop the thread for a collection",
                       slot ? slot : sp);
    cp_register_set(caller, cpu->pc, cp_source_strip(clr->runtime.source, address), slot);
    cp_register_set(caller, cpu->sp, sp, 0);
    step->caller.interrupted = false;
    step->caller.hijacked = true;
    return CLRPEEK_OK;
}
