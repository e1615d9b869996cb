/* The runtime's records of a thread's exceptions in flight. They say which frames an exception has
 * left, and whose funclet is running. A frame is known here by its caller's sp. */
#pragma once

#include "coreclr/threads.h"

struct cp_clr_tracker {
    uint64_t address;
    bool is_unwinding; /* in the second pass */
    bool has_scanned;
    struct cp_range scanned; /* from the sp of the frame that threw to that of the last one met */
    bool bounds_are_callers; /* those two, and the establishers, are the callers' sps instead */

    uint64_t funclet, funclet_parent;
    uint64_t catching_frame;
    uint32_t catch_start, catch_end; /* offsets in its method */

    /* Where the tracker is on the stack: the last funclet that a collection met. */
    bool is_on_stack;
    uint64_t saved_pc, saved_fp;
    bool saved_was_active, saved_was_aborted;

    /* Where it is not, an exception that passes native code really unwinds the stack. */
    bool in_filter, funclet_entered;
    uint64_t collapsed_funclet, collapsed_parent; /* of an exception that this one replaced */
    uint64_t current_establisher, unwound_establisher;
    struct cp_range unwound_transitions;
};

/* Newest first. */
typedef CP_VECTOR(struct cp_clr_tracker) cp_clr_trackers;

/* On failure, `trackers` still holds those before the damage. */
CP_CHECKED cp_status cp_clr_trackers_read(struct cp_clr *clr, const struct cp_clr_thread *thread,
                                          cp_clr_trackers *trackers, struct clrpeek_error *error);

/* Whether an exception has left the method's frame that lies in `frame`. */
bool cp_clr_method_is_unwound(const cp_clr_trackers *trackers, struct cp_range frame);
bool cp_clr_transition_is_unwound(const cp_clr_trackers *trackers, uint64_t address);

/* The frame whose handler or filter `funclet` is; 0 if an exception has left both. */
uint64_t cp_clr_funclet_parent(const cp_clr_trackers *trackers, uint64_t funclet);

/* Whether `frame` ran a handler that has since been unwound from the stack. */
bool cp_clr_lost_funclet(const cp_clr_trackers *trackers, uint64_t frame);
