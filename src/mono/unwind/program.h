/* Mono's unwind programs: DWARF call frame instructions without a CIE, and one of Mono's own. */
#pragma once

#include "mono/unwind/code.h"

/* Steps from a frame of `code` to its caller. `interrupted` says that pc is not a return address.
 * Afterwards only pc, sp and the registers that survive a call are known. A failure latches in
 * `reader`, and the registers are then meaningless. */
void cp_mono_unwind(const struct cp_cpu *cpu, struct cp_reader *reader,
                    const struct cp_mono_code *code, bool interrupted,
                    struct cp_registers *registers);
