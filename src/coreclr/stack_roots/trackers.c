#include "coreclr/stack_roots/trackers.h"

/* Each nested exception takes kilobytes of stack. */
enum {
    TRACKER_MAX = 4096,
    SECOND_PASS = 2,
};

static void read_stack_parts(struct cp_layout_reader *reader, struct cp_clr_tracker *tracker)
{
    uint64_t address = tracker->address;
    if (layout_read(reader, address, CLR_ExceptionInfo_Pass) != SECOND_PASS ||
        !layout_has(reader->layout, CLR_ExceptionInfo_SavedFuncletPc))
        return;
    tracker->saved_pc = layout_read(reader, address, CLR_ExceptionInfo_SavedFuncletPc);
    tracker->saved_fp = layout_read(reader, address, CLR_ExceptionInfo_SavedFuncletFp);
    uint64_t flags = layout_read(reader, address, CLR_ExceptionInfo_SavedFuncletFlags);
    tracker->saved_was_active = flags & layout_value(reader, CLR_CodeManagerActiveFrame);
    tracker->saved_was_aborted = flags & layout_value(reader, CLR_CodeManagerAborted);
}

static void read_heap_parts(struct cp_layout_reader *reader, struct cp_clr_tracker *tracker)
{
    uint64_t address = tracker->address;
    tracker->in_filter = layout_read(reader, address, CLR_ExceptionInfo_ClauseKind) ==
                         layout_value(reader, CLR_ClauseKindFilter);
    tracker->funclet_entered = layout_read(reader, address, CLR_ExceptionInfo_FuncletEntered);
    tracker->collapsed_funclet = layout_read(reader, address, CLR_ExceptionInfo_CollapsedFunclet);
    tracker->collapsed_parent =
        layout_read(reader, address, CLR_ExceptionInfo_CollapsedFuncletParent);
    tracker->current_establisher =
        layout_read(reader, address, CLR_ExceptionInfo_CurrentEstablisher);
    tracker->unwound_establisher =
        layout_read(reader, address, CLR_ExceptionInfo_UnwoundEstablisher);
    uint64_t first = layout_read(reader, address, CLR_ExceptionInfo_FirstTransition);
    if (first)
        tracker->unwound_transitions = (struct cp_range){
            first, layout_read(reader, address, CLR_ExceptionInfo_LimitTransition)};
}

static struct cp_clr_tracker read_tracker(struct cp_layout_reader *reader, uint64_t address)
{
    struct cp_clr_tracker tracker = {.address = address};
    /* The second pass may be under way without this flag, as for an exception that leaves a filter.
     * The collector goes by the flag; see IsInFirstPass in vm/exinfo.h. */
    tracker.is_unwinding = layout_read(reader, address, CLR_ExceptionInfo_Flags) &
                           layout_value(reader, CLR_ExceptionInfoIsUnwinding);
    tracker.scanned.start = layout_read(reader, address, CLR_ExceptionInfo_ScannedLow);
    tracker.scanned.end = layout_read(reader, address, CLR_ExceptionInfo_ScannedHigh);
    tracker.bounds_are_callers = layout_value(reader, CLR_ScannedBoundsAreCallers);
    tracker.has_scanned = tracker.scanned.start != UINT64_MAX || tracker.scanned.end;
    tracker.funclet = layout_read(reader, address, CLR_ExceptionInfo_Funclet);
    tracker.funclet_parent = layout_read(reader, address, CLR_ExceptionInfo_FuncletParent);
    tracker.catching_frame = layout_read(reader, address, CLR_ExceptionInfo_CatchingFrame);

    uint64_t clause = layout_address(reader, address, CLR_ExceptionInfo_CatchClause);
    tracker.catch_start = (uint32_t)layout_read(reader, clause, CLR_Clause_HandlerStart);
    tracker.catch_end = (uint32_t)layout_read(reader, clause, CLR_Clause_HandlerEnd);

    tracker.is_on_stack = layout_has(reader->layout, CLR_ExceptionInfo_Pass);
    if (tracker.is_on_stack)
        read_stack_parts(reader, &tracker);
    else
        read_heap_parts(reader, &tracker);
    return tracker;
}

cp_status cp_clr_trackers_read(struct cp_clr *clr, const struct cp_clr_thread *thread,
                               cp_clr_trackers *trackers, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    for (uint64_t address = thread->tracker; address;) {
        layout_require(&reader, CLR_CONTRACT_Exception);
        struct cp_clr_tracker tracker = read_tracker(&reader, address);
        if (trackers->count == TRACKER_MAX)
            layout_reject(&reader, address);
        address = layout_read(&reader, address, CLR_ExceptionInfo_PreviousNestedInfo);
        if (!layout_ok(&reader))
            break;
        if (!cp_vector_push(trackers, tracker))
            return cp_fail_no_memory(error);
    }
    return layout_check(&reader, "an exception's tracker", error);
}

/* This and the next mirror HasFrameBeenUnwoundByAnyActiveException in vm/exceptionhandling.cpp. */
static bool has_passed(const struct cp_clr_tracker *tracker, uint64_t address)
{
    if (!tracker->is_unwinding)
        return false;
    if (tracker->bounds_are_callers)
        return cp_range_contains(tracker->scanned, address);
    return tracker->scanned.start < address && address <= tracker->scanned.end;
}

/* The last frame that was scanned is unwound once its handlers have run. */
static bool is_done_with(const struct cp_clr_tracker *tracker, struct cp_range frame)
{
    if (tracker->is_on_stack || !tracker->is_unwinding)
        return false;
    uint64_t last = tracker->scanned.end;
    if (tracker->bounds_are_callers)
        return frame.end == last &&
               (frame.end < tracker->current_establisher || last == tracker->unwound_establisher);
    return cp_range_contains(frame, last) &&
           (frame.end == tracker->current_establisher || last == tracker->unwound_establisher);
}

bool cp_clr_method_is_unwound(const cp_clr_trackers *trackers, struct cp_range frame)
{
    CP_FOR_EACH(tracker, trackers) {
        if (has_passed(tracker, frame.end) || is_done_with(tracker, frame))
            return true;
    }
    return false;
}

bool cp_clr_transition_is_unwound(const cp_clr_trackers *trackers, uint64_t address)
{
    CP_FOR_EACH(tracker, trackers) {
        if (has_passed(tracker, address) ||
            (tracker->is_unwinding && tracker->has_scanned &&
             cp_range_contains(tracker->unwound_transitions, address)))
            return true;
    }
    return false;
}

uint64_t cp_clr_funclet_parent(const cp_clr_trackers *trackers, uint64_t funclet)
{
    CP_FOR_EACH(tracker, trackers) {
        if (tracker->has_scanned && tracker->funclet == funclet)
            return tracker->funclet_parent;
        if (tracker->has_scanned && tracker->collapsed_funclet == funclet)
            return tracker->collapsed_parent;
    }
    return 0;
}

bool cp_clr_lost_funclet(const cp_clr_trackers *trackers, uint64_t frame)
{
    CP_FOR_EACH(tracker, trackers) {
        /* An older exception's handler has run, since the newer one came out of it. */
        bool has_run = tracker != trackers->items || tracker->funclet_entered;
        if (!tracker->is_on_stack && !tracker->in_filter &&
            ((has_run && tracker->funclet_parent == frame) || tracker->collapsed_parent == frame))
            return true;
    }
    return false;
}
