#include "mono/unwind/cpu.h"

extern const struct cp_mono_cpu cp_mono_x86_64, cp_mono_arm64;

const struct cp_mono_cpu *cp_mono_cpu_of(const struct cp_cpu *cpu)
{
    static const struct cp_mono_cpu *const tables[CP_CPU_COUNT] = {
        [CP_CPU_X86_64] = &cp_mono_x86_64,
        [CP_CPU_ARM64] = &cp_mono_arm64,
    };
    return tables[cpu->id];
}
