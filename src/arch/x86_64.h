/* Shared by the files that make up the x86-64 table. */
#pragma once

#include "arch/cpu.h"

/* clang-format off */
enum cp_x86_64_register {
    CP_RAX, CP_RDX, CP_RCX, CP_RBX, CP_RSI, CP_RDI, CP_RBP, CP_RSP,
    CP_R8, CP_R9, CP_R10, CP_R11, CP_R12, CP_R13, CP_R14, CP_R15,
    CP_RIP,
};
/* clang-format on */

extern const struct cp_cpu cp_cpu_x86_64;
