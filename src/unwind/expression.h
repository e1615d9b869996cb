/* The DWARF expressions of call frame information, as libdw decodes them. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/cpu.h"

enum {
    CP_EXPRESSION_OPS_MAX = 256
};

struct cp_expression {
    const Dwarf_Op *ops;
    size_t count;
};

/* The frame that an expression speaks of. */
struct cp_expression_frame {
    const struct cp_registers *registers;
    uint64_t cfa;
    uint64_t bias;
};

/* The value that the expression leaves on top of its stack. A failure latches in `reader`. */
uint64_t cp_expression_evaluate(struct cp_expression expression,
                                const struct cp_expression_frame *frame, struct cp_reader *reader);
