/* Mono's unwind programs: DWARF call frame instructions without a CIE, and one of Mono's own. */
#pragma once

#include "mono/unwind/code.h"

/* The register under which call frame instructions describe the return address. */
static inline unsigned cp_cfi_return_column(const struct cp_cpu *cpu)
{
    return cpu->lr == CP_NO_REGISTER ? cpu->pc : cpu->lr;
}

/* Once they have restored the saved registers, gives the caller its sp and pc. */
static inline void cp_cfi_finish_frame(const struct cp_cpu *cpu, struct cp_registers *registers,
                                       uint64_t cfa)
{
    unsigned column = cp_cfi_return_column(cpu);
    cp_register_set(registers, cpu->sp, cfa, 0);
    cp_register_set(registers, cpu->pc, cp_cpu_strip(cpu, registers->value[column]),
                    registers->saved_at[column]);
    registers->known &= ~CP_REGISTER_BIT(cpu->lr);
}

/* Whether `array` could be the runtime's array of programs. */
bool cp_mono_is_program_array(const struct cp_cpu *cpu, struct cp_layout_reader reader,
                              uint64_t array);

/* Steps from a frame of `code` to its caller. `interrupted` says that pc is not a return address.
 * Afterwards only pc, sp and the registers that survive a call are known. A failure latches in
 * `reader`, and the registers are then meaningless. */
void cp_mono_unwind(const struct cp_cpu *cpu, struct cp_reader *reader,
                    const struct cp_mono_code *code, bool interrupted,
                    struct cp_registers *registers);
