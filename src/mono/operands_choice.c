#include "mono/operands_scan.h"

cp_mono_scanner cp_mono_scan_x86_64, cp_mono_scan_arm64;

cp_mono_scanner *cp_mono_scanner_of(const struct cp_cpu *cpu)
{
    static cp_mono_scanner *const scanners[CP_CPU_COUNT] = {
        [CP_CPU_X86_64] = cp_mono_scan_x86_64,
        [CP_CPU_ARM64] = cp_mono_scan_arm64,
    };
    return scanners[cpu->id];
}
