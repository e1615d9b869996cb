/* What Mono's generated code does differently on each CPU, beyond the offsets in its layout. Each
 * table mirrors that CPU's mini-*.c, tramp-*.c and exceptions-*.c in mono/mini. */
#pragma once

#include "mono/unwind/code.h"

/* Says whether a word that may be a return address is one. */
struct cp_mono_callers {
    struct cp_range runtime; /* the image of Mono itself */
    bool (*could_be_code)(void *context, uint64_t address);
    void *context;
};

struct cp_mono_cpu {
    bool pthread_points_at_itself;

    /* Whether the runtime's frame for a fault returns to the faulting instruction. If not, it has
     * whatever return address was in a register then. */
    bool fault_frame_returns;

    /* Whether some stubs keep a frame, or call other code, without an unwind program. */
    bool stubs_have_frames;

    /* The runtime runs a filter, or a finally block for an exception, through its call_filter code.
     * If that has stored its frame pointer at `slot`, gives the registers of its caller. */
    bool (*leave_call_filter)(struct cp_layout_reader reader, uint64_t slot,
                              struct cp_registers *caller);

    /* Steps out of code that has no unwind program. After a failure `position` is as it was. */
    bool (*leave_stub)(struct cp_layout_reader reader, const struct cp_mono_callers *callers,
                       struct cp_mono_position *position);

    /* The runtime handles a fault or an abort on the thread's own stack, in a made-up frame. If
     * `from` is that frame, gives the MonoContext of the fault; else 0. `caller` is what unwinding
     * it gave, and `jit_data` is the thread's MonoJitTlsData, or 0. */
    uint64_t (*find_fault)(struct cp_layout_reader reader, uint64_t jit_data,
                           const struct cp_mono_position *from, const struct cp_registers *caller);

    /* Where `fault_frame_returns` is false: whether `from` is such a frame, though find_fault() has
     * no context for it. `is_suspect` says that it returns to no code, or to a method that is not a
     * wrapper of native code. */
    bool (*is_made_up)(struct cp_layout_reader reader, const struct cp_mono_position *from,
                       const struct cp_registers *caller, bool is_suspect);

    /* The three below are NULL where the runtime's own records say it all. */

    /* For a frame that was interrupted where its unwind program is wrong, because the caller's
     * registers are all in the CPU: gives the caller's sp. Else 0. The program says that the frame
     * has `frame_size` bytes. */
    uint64_t (*find_unframed_sp)(struct cp_memory *memory, const struct cp_registers *registers,
                                 uint64_t frame_size);

    /* Whether a method that was interrupted at `pc` may have restored a register of its caller. */
    bool (*is_in_epilogue)(struct cp_memory *memory, uint64_t pc);

    /* What the runtime calls the stub that `return_address` is in, if it throws; else NULL. */
    const char *(*name_throw_stub)(struct cp_memory *memory, uint64_t return_address);
};

const struct cp_mono_cpu *cp_mono_cpu_of(const struct cp_cpu *cpu);
