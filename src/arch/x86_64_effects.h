/* The effects of x86-64 instructions. The encoding is that of Intel's manual, volume 2, chapter 2
 * and appendix A. */
#pragma once

#include "arch/x86_64.h"

enum {
    CP_X86_64_INSTRUCTION_MAX = CP_INSTRUCTION_MAX
};

struct cp_effect cp_x86_64_effect_of(struct cp_span code);
bool cp_x86_64_runs_thread(struct cp_memory *memory, uint64_t pc);
