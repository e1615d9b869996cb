/* Unwinding this process's native code by its loaded .eh_frame. libdw allocates and libgcc cannot
 * start below a managed frame, so neither serves here. It is safe in a signal handler. */
#pragma once

#include "arch/cpu.h"

enum cp_eh_step {
    CP_EH_CALLER,
    CP_EH_OUTERMOST,
    CP_EH_UNKNOWN, /* nothing covers the code, or a rule is an expression */
};

/* `address` lies within the instruction that the frame is at. */
enum cp_eh_step cp_eh_unwind(struct cp_reader *reader, uint64_t address,
                             struct cp_registers *registers);
