/* Sorted tables of the functions and funclets in some code, as the JIT and ReadyToRun keep them. */
#pragma once

#include "coreclr/state.h"

struct cp_clr_function_table {
    uint64_t entries;
    uint32_t count;
    uint64_t base; /* what the entries' addresses count from */
};

struct cp_unwind_function cp_clr_function_at(struct cp_layout_reader *reader,
                                             const struct cp_clr_function_table *table,
                                             uint32_t index);

/* False if no function holds `address`. */
bool cp_clr_function_find(struct cp_layout_reader *reader,
                          const struct cp_clr_function_table *table, uint64_t address,
                          uint32_t *index);
