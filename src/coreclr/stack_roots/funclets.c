#include "coreclr/stack_roots/funclets.h"

/* The parent of a finally that runs without an exception: it was called like any function. */
static const uint64_t NEXT_FRAME = UINT64_MAX;

static const struct cp_clr_tracker *newest_tracker(const struct cp_clr_funclets *state)
{
    return state->trackers->count ? state->trackers->items : NULL;
}

/* Between two handlers of the second pass, none is on the stack. The last one still counts. */
static void notice_returned_funclet(struct cp_clr_funclets *state, uint64_t sp)
{
    const struct cp_clr_tracker *tracker = newest_tracker(state);
    if (!tracker || !tracker->is_on_stack || sp <= tracker->address || state->passed_newest_tracker)
        return;
    state->passed_newest_tracker = true;
    if (tracker->saved_pc && tracker->funclet_parent && !state->parent && !state->filter_parent) {
        state->parent = tracker->funclet_parent;
        state->funclet_was_silent = state->funclet_has_returned = true;
    }
}

static enum cp_clr_duty duty_of_parent(struct cp_clr_funclets *state,
                                       const struct cp_clr_funclet_frame *frame)
{
    if (!state->funclet_was_silent)
        return CLR_REPORT_AS_PARENT;
    const struct cp_clr_tracker *tracker = newest_tracker(state);
    if (tracker && tracker->catching_frame == frame->extent.end) {
        state->funclet_was_silent = false;
        return CLR_REPORT_AT_CATCH;
    }
    /* A parent that is itself a funclet leaves the question to its own parent. */
    if (frame->is_funclet)
        return CLR_REPORT_AS_PARENT;
    state->funclet_was_silent = false;
    return state->funclet_has_returned ? CLR_REPORT_SAVED_FUNCLET : CLR_REPORT_AS_PARENT;
}

/* A dispatcher runs below its tracker. Where it is native code, no method lies there. */
static uint64_t end_of_dispatcher(const struct cp_clr_funclets *state, uint64_t funclet_sp)
{
    CP_FOR_EACH(tracker, state->trackers) {
        if (tracker->is_on_stack && tracker->address > funclet_sp)
            return tracker->address;
    }
    return 0;
}

static void enter_funclet(struct cp_clr_funclets *state, const struct cp_clr_funclet_frame *frame,
                          bool is_unwound)
{
    uint64_t parent = frame->caller_is_managed && !frame->is_filter
                          ? NEXT_FRAME
                          : cp_clr_funclet_parent(state->trackers, frame->extent.end);
    if (frame->is_filter) {
        state->filter_parent = parent;
    } else if (parent) {
        state->parent = parent;
        state->funclet_was_silent |= is_unwound;
        state->dispatcher_end =
            parent != NEXT_FRAME && !is_unwound ? end_of_dispatcher(state, frame->extent.start) : 0;
    }
}

static enum cp_clr_duty pass_over(struct cp_clr_funclets *state,
                                  const struct cp_clr_funclet_frame *frame, bool is_unwound)
{
    bool in_dispatcher = frame->extent.start < state->dispatcher_end;
    if (!frame->caller_is_managed)
        state->dispatcher_end = 0;
    if (is_unwound)
        return CLR_REPORT_CODE_ONLY;
    return in_dispatcher ? CLR_REPORT_ALL : CLR_REPORT_NOTHING;
}

enum cp_clr_duty cp_clr_method_duty(struct cp_clr_funclets *state,
                                    const struct cp_clr_funclet_frame *frame)
{
    uint64_t id = frame->extent.end;
    notice_returned_funclet(state, frame->extent.start);
    if (!state->parent && !state->filter_parent && cp_clr_lost_funclet(state->trackers, id)) {
        state->parent = id;
        state->funclet_was_silent = true;
    }

    bool is_unwound = cp_clr_method_is_unwound(state->trackers, frame->extent);
    enum cp_clr_duty duty = is_unwound ? CLR_REPORT_CODE_ONLY : CLR_REPORT_ALL;
    if (state->parent) {
        if (state->parent != id && state->parent != NEXT_FRAME)
            return pass_over(state, frame, is_unwound);
        if (is_unwound)
            state->funclet_was_silent = false;
        else
            duty = duty_of_parent(state, frame);
        state->parent = 0;
        state->funclet_has_returned = false;
        state->dispatcher_end = 0;
    }
    if (state->filter_parent == id)
        state->filter_parent = 0;
    if (frame->is_funclet)
        enter_funclet(state, frame, is_unwound);
    return duty;
}

enum cp_clr_duty cp_clr_transition_duty(struct cp_clr_funclets *state, uint64_t address)
{
    notice_returned_funclet(state, address);
    if (state->parent)
        return CLR_REPORT_NOTHING;
    return cp_clr_transition_is_unwound(state->trackers, address) ? CLR_REPORT_CODE_ONLY
                                                                  : CLR_REPORT_ALL;
}
