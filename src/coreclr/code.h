/* From an address to the managed code that holds it. */
#pragma once

#include "coreclr/state.h"

enum cp_clr_code_kind {
    CLR_CODE_NONE, /* the runtime does not manage this address */
    CLR_CODE_STUB,
    CLR_CODE_JIT,
    CLR_CODE_READY_TO_RUN,
};

struct cp_clr_code {
    enum cp_clr_code_kind kind;
    bool may_be_freed; /* it is in a heap of dynamic methods, or of a collectible assembly */

    /* The rest is for the code of a method. */
    uint64_t method;
    uint64_t start;                     /* of the whole method; offsets count from here */
    uint64_t base;                      /* what relative addresses count from */
    struct cp_unwind_function function; /* the main body or funclet that holds the address */
    bool is_funclet;
    bool is_cold; /* in a part that was moved away, so offsets from `start` mean nothing */

    uint64_t header; /* the RealCodeHeader or the ReadyToRunInfo */
    /* Runtime functions in that header's table: the method's first, and the one found. */
    uint32_t first_function, function_index;
};

static inline bool clr_code_is_method(const struct cp_clr_code *code)
{
    return code->kind == CLR_CODE_JIT || code->kind == CLR_CODE_READY_TO_RUN;
}

CP_CHECKED cp_status cp_clr_code_find(struct cp_clr *clr, uint64_t address,
                                      const struct cp_clr_code **code, struct clrpeek_error *error);

/* An entry of the table of runtime functions that a method's code is in. */
struct cp_unwind_function cp_clr_code_function(struct cp_layout_reader *reader,
                                               const struct cp_clr_code *code, uint32_t index);

/* The module of the ReadyToRun image that holds `address`, or 0. */
uint64_t cp_clr_ready_to_run_module_at(struct cp_layout_reader *reader, uint64_t address);
