/* What a CPU's table leads to that only the readers of managed code need, and a CPU by its name. */
#pragma once

#include "arch/calls.h"
#include "arch/cpu.h"
#include "arch/gcinfo_encoding.h"

const struct cp_call_convention *cp_cpu_calls(const struct cp_cpu *cpu);
const struct cp_gcinfo_encoding *cp_cpu_gcinfo(const struct cp_cpu *cpu);

/* CLRPEEK_INVALID, with the names that there are, for any other. */
CP_CHECKED cp_status cp_cpu_for_name(const char *name, const struct cp_cpu **cpu,
                                     struct clrpeek_error *error);
