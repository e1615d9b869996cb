/* Choosing the table of a CPU. This is the one file of the folder that knows them all. */
#include <elf.h>

#include "arch/arm64.h"
#include "arch/x86_64.h"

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
