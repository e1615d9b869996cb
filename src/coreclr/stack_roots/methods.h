/* The references in a method's frame, by its GC information. */
#pragma once

#include "coreclr/stack_roots/funclets.h"
#include "coreclr/stack_roots/scan.h"
#include "coreclr/walk.h"

/* How a frame came to stand still, which decides what its GC information is worth. */
enum cp_clr_stop {
    CLR_STOP_IN_CALL,
    CLR_STOP_THREW,
    CLR_STOP_FAULTED,
    CLR_STOP_SUSPENDED, /* by the runtime, at a place of its choice */
    CLR_STOP_ANYWHERE,  /* by us, or by a signal */
    CLR_STOP_IN_HELPER, /* likewise, in a stub or helper that it called */
};

struct cp_clr_method_frame {
    const struct cp_clr_code *code;
    struct cp_registers registers;
    uint64_t caller_sp;
    enum cp_clr_stop stop;
    enum cp_clr_duty duty;
    bool is_filter;
    bool callee_was_guessed; /* so nothing has reported the arguments that it passed on the stack */
    const struct cp_clr_tracker *tracker; /* the newest, if the duty needs it */
};

/* Returns false if the frame had to be scanned conservatively. */
bool cp_clr_report_method(struct cp_clr_scan *scan, const struct cp_clr_method_frame *frame);
