/* Which await of its method a suspension point stands for.
 *
 * The JIT gives the point a bound of its own. It loses that when it inlines a method that only
 * returns a task, such as Task.WaitAsync. The await is then the one that has no bound, if there is
 * just one such. */
#pragma once

#include "coreclr/code.h"
#include "coreclr/methods.h"

/* The pc that a ResumeInfo gives for its suspension point. A failure latches in `reader`. */
uint64_t cp_clr_suspension_pc(struct cp_clr *clr, struct cp_layout_reader *reader,
                              uint64_t resume_info);

struct cp_clr_await {
    uint32_t il_offset;  /* in the IL that was compiled, or CLRPEEK_NO_OFFSET */
    const char *problem; /* why it is missing, or may be wrong; static */
};

struct cp_clr_await cp_clr_await_at(struct cp_clr *clr, const struct cp_clr_code *code,
                                    const struct cp_clr_method *method, uint64_t pc);
