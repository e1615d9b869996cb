/* Choosing the table of a CPU. This is the one file of the folder that knows them all. */
#include "arch/cpu_choice.h"

#include <elf.h>

#include "arch/arm64.h"
#include "arch/arm64_calls.h"
#include "arch/x86_64.h"
#include "arch/x86_64_calls.h"

static const struct cp_cpu *const supported[CP_CPU_COUNT] = {&cp_cpu_x86_64, &cp_cpu_arm64};

/* The other CPUs that .NET or Mono runs on. */
static const struct {
    uint16_t machine;
    const char *name;
} cpu_names[] = {
    {EM_X86_64, "x32"},    {EM_386, "x86"},     {EM_AARCH64, "arm64 ILP32"}, {EM_ARM, "arm"},
    {EM_RISCV, "RISC-V"},  {EM_S390, "s390"},   {EM_LOONGARCH, "LoongArch"}, {EM_MIPS, "MIPS"},
    {EM_PPC64, "PowerPC"}, {EM_PPC, "PowerPC"},
};

cp_status cp_cpu_for_elf(uint16_t machine, uint8_t elf_class, const struct cp_cpu **cpu,
                         struct clrpeek_error *error)
{
    for (size_t i = 0; i < CP_COUNT_OF(supported); i++) {
        if (machine == supported[i]->elf_machine && elf_class == ELFCLASS64) {
            *cpu = supported[i];
            return CLRPEEK_OK;
        }
    }
    for (size_t i = 0; i < CP_COUNT_OF(cpu_names); i++) {
        if (cpu_names[i].machine == machine)
            return cp_fail(error, CLRPEEK_UNSUPPORTED,
                           "the target is a %d-bit %s program; only x86-64 and arm64 are supported",
                           elf_class == ELFCLASS64 ? 64 : 32, cpu_names[i].name);
    }
    return cp_fail(
        error, CLRPEEK_UNSUPPORTED,
        "the target runs on an unknown CPU (ELF machine %u); only x86-64 and arm64 are supported",
        machine);
}

cp_status cp_cpu_for_name(const char *name, const struct cp_cpu **cpu, struct clrpeek_error *error)
{
    for (size_t i = 0; i < CP_COUNT_OF(supported); i++) {
        if (strcmp(name, supported[i]->name) == 0) {
            *cpu = supported[i];
            return CLRPEEK_OK;
        }
    }
    return cp_fail(error, CLRPEEK_INVALID, "the CPU is x86-64 or arm64, not '%s'", name);
}

const struct cp_call_convention *cp_cpu_calls(const struct cp_cpu *cpu)
{
    static const struct cp_call_convention *const conventions[CP_CPU_COUNT] = {
        [CP_CPU_X86_64] = &cp_calls_x86_64, [CP_CPU_ARM64] = &cp_calls_arm64};
    return conventions[cpu->id];
}

const struct cp_gcinfo_encoding *cp_cpu_gcinfo(const struct cp_cpu *cpu)
{
    static const struct cp_gcinfo_encoding *const encodings[CP_CPU_COUNT] = {
        [CP_CPU_X86_64] = &cp_gcinfo_x86_64, [CP_CPU_ARM64] = &cp_gcinfo_arm64};
    return encodings[cpu->id];
}
