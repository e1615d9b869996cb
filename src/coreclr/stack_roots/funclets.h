/* Which frames report their references while exceptions are in flight. docs/gc-formats.md gives
 * the rules. Nothing here reads the target. Put the frames to it innermost first. */
#pragma once

#include "coreclr/stack_roots/trackers.h"

enum cp_clr_duty {
    CLR_REPORT_NOTHING,   /* it lies between a handler and its parent */
    CLR_REPORT_CODE_ONLY, /* an exception has left it, but its code must stay loaded */
    CLR_REPORT_ALL,
    CLR_REPORT_AS_PARENT,     /* its funclet has reported the slots that they share */
    CLR_REPORT_AT_CATCH,      /* what will be live when its catch handler starts */
    CLR_REPORT_SAVED_FUNCLET, /* what was live in the handler that has just returned */
    CLR_REPORT_GUESS,         /* its funclet was scanned conservatively, and so must it be */
};

struct cp_clr_funclet_frame {
    struct cp_range extent; /* from its sp to its caller's */
    bool is_funclet, is_filter;
    bool caller_is_managed;
};

/* Zero but for `trackers` at the start of a thread. */
struct cp_clr_funclets {
    const cp_clr_trackers *trackers;
    uint64_t parent; /* of a handler that was met; frames are passed over until then */
    uint64_t filter_parent;
    bool funclet_was_silent, funclet_has_returned;
    bool passed_newest_tracker;
    uint64_t dispatcher_end; /* of the managed code that called a handler, which stays live */
};

enum cp_clr_duty cp_clr_method_duty(struct cp_clr_funclets *state,
                                    const struct cp_clr_funclet_frame *frame);
enum cp_clr_duty cp_clr_transition_duty(struct cp_clr_funclets *state, uint64_t address);
