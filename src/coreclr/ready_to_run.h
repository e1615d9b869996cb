/* Code that was compiled ahead of time into an assembly. */
#pragma once

#include "coreclr/code.h"

enum cp_clr_ready_to_run_section {
    CLR_SECTION_IMPORTS = 101,
    CLR_SECTION_EXCEPTION_INFO = 104,
    CLR_SECTION_DEBUG_INFO = 105,
    CLR_SECTION_CALL_THUNKS = 106,
};

/* `info` is a ReadyToRunInfo, and `base` its image. The range is empty if there is no such one. */
struct cp_range cp_clr_ready_to_run_section(struct cp_layout_reader *reader, uint64_t info,
                                            uint64_t base, enum cp_clr_ready_to_run_section type);

/* Completes `code`, which has its base, if `address` is in a method of the module's image. */
void cp_clr_ready_to_run_find(struct cp_layout_reader *reader, uint64_t module, uint64_t address,
                              struct cp_clr_code *code);

/* The address of a method's debug information, or 0. */
uint64_t cp_clr_ready_to_run_debug_info(struct cp_layout_reader *reader,
                                        const struct cp_clr_code *code);
