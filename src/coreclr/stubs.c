#include "coreclr/stubs.h"

const struct cp_clr_stubs *const cp_clr_stubs_by_cpu[CP_CPU_COUNT] = {
    [CP_CPU_X86_64] = &cp_clr_stubs_x86_64,
    [CP_CPU_ARM64] = &cp_clr_stubs_arm64,
};
