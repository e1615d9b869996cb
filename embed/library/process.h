/* Where this process's Mono keeps its records of compiled code. */
#pragma once

#include "mono/unwind/code.h"

struct cp_process {
    struct cp_layout layout;
    struct cp_range runtime; /* Mono's own image */
    uint64_t programs;       /* the variable that points at the unwind programs, or 0 */
};

extern struct cp_process cp_process;

/* Fills cp_process, and starts following domains. */
CP_CHECKED cp_status cp_process_study(struct clrpeek_error *error);

/* The code of any domain that holds `address`. It is safe in a signal handler. */
struct cp_mono_code cp_process_find_code(struct cp_memory *memory, uint64_t address);
