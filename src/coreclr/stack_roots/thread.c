#include "coreclr/stack_roots/thread.h"

#include "coreclr/stack_roots/arguments.h"
#include "coreclr/stack_roots/filters.h"
#include "coreclr/stack_roots/loaders.h"
#include "coreclr/stack_roots/methods.h"
#include "coreclr/stack_roots/records.h"
#include "coreclr/stacks.h"

/* The collector does not unwind native code. It sees a method's frame only if the callee was one
 * that it saw, or a transition frame leads there. */
struct way_in {
    bool exists;
    enum cp_clr_stop stop;
    bool is_hijacked;
    uint64_t pc; /* instead of the frame's own, or 0 */
};

struct thread_scan {
    struct cp_clr_scan scan;
    cp_clr_trackers trackers;
    struct cp_clr_funclets funclets;

    struct way_in next;
    uint64_t inlined_call_pc;   /* of a native call that the next method is making */
    bool at_top;                /* of a thread that may be holding references anywhere */
    struct cp_registers helper; /* of the native code that was running there */
    bool callee_was_guessed, funclet_was_guessed;

    /* What a conservative collector scans of the stack, and we have yet to. Otherwise empty. */
    struct cp_range conservative;
};

/* As in ScanStackRoots of vm/gcenv.ee.cpp, it scans from the newest transition frame, besides what
 * the methods report. A thread that is running would be given such a frame for its registers. */
static void begin_conservative_scan(struct thread_scan *state)
{
    struct cp_clr_scan *scan = &state->scan;
    struct cp_layout_reader reader = clr_reader(scan->clr);
    bool is_conservative =
        layout_read(&reader, clr_global(&reader, CLR_Config), CLR_EEConfig_IsConservative);
    if (!cp_clr_scan_check(scan, &reader, "the collector's settings") || !is_conservative)
        return;
    const struct cp_registers *registers = &scan->origin.thread->registers;
    struct cp_range stack = scan->thread->stack;
    uint64_t top = scan->thread->first_transition;
    if (scan->thread->is_cooperative) {
        cp_clr_guess_registers(scan, registers);
        if (cp_range_contains(stack, registers->value[scan->cpu->sp]))
            top = registers->value[scan->cpu->sp];
    }
    state->conservative =
        (struct cp_range){cp_range_contains(stack, top) ? top : stack.end, stack.end};
}

static void scan_conservatively(struct thread_scan *state, uint64_t end)
{
    struct cp_range *rest = &state->conservative;
    if (end <= rest->start || end > rest->end)
        return;
    cp_clr_guess_slots(&state->scan, (struct cp_range){rest->start, end});
    rest->start = end;
}

static void begin_frame(struct cp_clr_scan *scan, const struct cp_frame *frame, uint32_t kinds,
                        const char *transition)
{
    scan->origin.frame = frame;
    scan->origin.frame_kinds = kinds;
    scan->origin.transition = transition;
}

static enum cp_clr_stop stop_at(struct cp_clr *clr, const struct cp_clr_transition *transition)
{
    struct cp_layout_reader reader = clr_reader(clr);
    switch (transition->kind->state) {
    case CLR_STATE_FAULT_CONTEXT:
        return CLR_STOP_FAULTED;
    case CLR_STATE_THROW_CONTEXT:
        return CLR_STOP_THREW;
    case CLR_STATE_CONTEXT_POINTER:
        return CLR_STOP_SUSPENDED;
    case CLR_STATE_HIJACK_ARGUMENTS:
        return clr_has(clr, CLR_Thread_HijackReturnKind) ? CLR_STOP_IN_CALL : CLR_STOP_SUSPENDED;
    case CLR_STATE_HELPER:
        return layout_read(&reader, transition->address, CLR_HelperMethodFrame_Attributes) &
                       layout_value(&reader, CLR_HelperMethodFrameThrows)
                   ? CLR_STOP_THREW
                   : CLR_STOP_IN_CALL;
    default:
        return CLR_STOP_IN_CALL;
    }
}

static void follow(struct thread_scan *state, const struct cp_clr_transition *transition,
                   const struct cp_frame *frame)
{
    enum cp_clr_transition_state kind = transition->kind->state;
    if (kind == CLR_STATE_INLINED_CALL) {
        state->inlined_call_pc = frame->pc;
        if (transition->address == state->conservative.start &&
            cp_range_contains(state->scan.thread->stack, frame->sp))
            state->conservative.start = cp_min(frame->sp, transition->address);
        return;
    }
    state->at_top = state->callee_was_guessed = false;
    state->next = (struct way_in){.exists = true,
                                  .stop = stop_at(state->scan.clr, transition),
                                  .is_hijacked = kind == CLR_STATE_HIJACK_ARGUMENTS};
}

static void scan_transition(struct thread_scan *state, const struct cp_clr_frame *found)
{
    struct cp_clr_scan *scan = &state->scan;
    const struct cp_clr_transition *transition = found->transition;
    struct cp_registers registers;
    struct cp_frame frame;
    bool has_state = cp_clr_frame_record(scan->clr, found, &registers, &frame);
    if (has_state)
        follow(state, transition, &frame);

    enum cp_clr_duty duty = cp_clr_transition_duty(&state->funclets, transition->address);
    begin_frame(scan, has_state ? &frame : NULL, 0, transition->kind->name);
    if (duty == CLR_REPORT_ALL)
        cp_clr_report_transition(scan, transition);
    if (duty != CLR_REPORT_NOTHING && has_state)
        cp_clr_report_method_loader(scan, frame.method);
    scan->origin.frame = NULL;
}

static bool is_method_at(struct cp_clr *clr, uint64_t return_address)
{
    const struct cp_clr_code *code;
    return cp_clr_code_find(clr, return_address - 1, &code, NULL) == CLRPEEK_OK &&
           clr_code_is_method(code);
}

/* A native call stays announced for a few instructions after it has returned. The thread has by
 * then claimed to run managed code, but a collection that has begun still sees it in that call. */
static bool is_at_inlined_call(const struct thread_scan *state, const struct cp_clr_frame *found)
{
    bool is_running = state->at_top && found->interrupted;
    return state->inlined_call_pc &&
           (!is_running || found->registers->value[state->scan.cpu->pc] >= state->inlined_call_pc);
}

static struct way_in take_way_in(struct thread_scan *state, const struct cp_clr_frame *found)
{
    struct way_in way = state->next;
    if (!way.exists && is_at_inlined_call(state, found))
        way = (struct way_in){.exists = true, .pc = state->inlined_call_pc};
    else if (state->at_top)
        way = (struct way_in){.exists = true,
                              .stop = found->interrupted ? CLR_STOP_ANYWHERE : CLR_STOP_IN_HELPER};
    state->next = (struct way_in){0};
    state->inlined_call_pc = 0;
    state->at_top = false;
    return way;
}

static uint32_t kinds_of(const struct cp_clr_method_frame *frame, const struct way_in *way,
                         bool is_filtering)
{
    bool is_active = frame->stop == CLR_STOP_SUSPENDED || frame->stop == CLR_STOP_ANYWHERE;
    bool is_parent = frame->duty > CLR_REPORT_ALL || is_filtering;
    return CLRPEEK_ROOT_IN_MANAGED | (is_active ? CLRPEEK_ROOT_IN_ACTIVE : 0) |
           (frame->code->is_funclet ? CLRPEEK_ROOT_IN_FUNCLET : 0) |
           (frame->is_filter ? CLRPEEK_ROOT_IN_FILTER : 0) |
           (is_parent ? CLRPEEK_ROOT_IN_PARENT_OF_FUNCLET : 0) |
           (way->is_hijacked ? CLRPEEK_ROOT_IN_HIJACKED : 0) |
           (frame->stop == CLR_STOP_FAULTED ? CLRPEEK_ROOT_IN_FAULTED : 0);
}

static void scan_method(struct thread_scan *state, const struct cp_clr_frame *found,
                        const struct cp_frame *record)
{
    struct cp_clr_scan *scan = &state->scan;
    struct way_in way = take_way_in(state, found);
    if (!way.exists || !found->caller)
        return;

    struct cp_layout_reader reader = clr_reader(scan->clr);
    struct cp_clr_method_frame frame = {
        .code = found->code,
        .registers = *found->registers,
        .caller_sp = found->caller->value[scan->cpu->sp],
        .stop = way.stop,
        .is_filter = cp_clr_code_is_filter(&reader, found->code),
        .callee_was_guessed = state->callee_was_guessed,
        .tracker = state->trackers.items,
    };
    cp_clr_scan_check(scan, &reader, "a method's exception clauses");
    if (way.pc)
        frame.registers.value[scan->cpu->pc] = way.pc;

    bool is_filtering = state->funclets.filter_parent == frame.caller_sp;
    state->next.exists = is_method_at(scan->clr, found->caller->value[scan->cpu->pc]);
    frame.duty = cp_clr_method_duty(&state->funclets,
                                    &(struct cp_clr_funclet_frame){{record->sp, frame.caller_sp},
                                                                   found->code->is_funclet,
                                                                   frame.is_filter,
                                                                   state->next.exists});
    if (frame.duty == CLR_REPORT_AS_PARENT && state->funclet_was_guessed)
        frame.duty = CLR_REPORT_GUESS;

    begin_frame(scan, record, kinds_of(&frame, &way, is_filtering),
                way.pc ? "InlinedCallFrame" : NULL);
    if (way.stop == CLR_STOP_IN_HELPER) {
        /* A stub or helper that has not announced itself may hold references anywhere. */
        cp_clr_guess_registers(scan, &state->helper);
        cp_clr_guess_slots(scan, (struct cp_range){state->helper.value[scan->cpu->sp], record->sp});
        frame.callee_was_guessed = true;
    }
    state->callee_was_guessed = !cp_clr_report_method(scan, &frame);
    scan_conservatively(state, frame.caller_sp);
    if (state->callee_was_guessed || frame.duty > CLR_REPORT_ALL)
        state->funclet_was_guessed = state->callee_was_guessed && found->code->is_funclet;
}

static cp_status scan_frame(void *context, const struct cp_clr_frame *found)
{
    struct thread_scan *state = context;
    struct cp_frame record;
    if (found->transition) {
        scan_transition(state, found);
    } else if (clr_code_is_method(found->code)) {
        cp_clr_frame_record(state->scan.clr, found, NULL, &record);
        scan_method(state, found, &record);
    } else if (state->at_top && found->interrupted) {
        state->helper = *found->registers;
    }
    state->scan.origin.frame = NULL;
    return state->scan.status;
}

cp_status cp_clr_thread_roots(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                              cp_root_visitor *visit, void *context, struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    struct thread_scan state = {
        .scan = {.clr = clr,
                 .cpu = runtime->source->cpu,
                 .thread = clr_thread_of(clr, thread),
                 .origin = {.kind = CLRPEEK_ROOT_STACK, .thread = thread},
                 .visit = visit,
                 .context = context},
    };
    struct cp_clr_scan *scan = &state.scan;
    if (!scan->thread)
        return CLRPEEK_OK;
    state.funclets.trackers = &state.trackers;
    state.at_top = scan->thread->is_cooperative;

    struct clrpeek_error damage;
    if (cp_clr_trackers_read(clr, scan->thread, &state.trackers, &damage) != CLRPEEK_OK)
        cp_clr_scan_gap(scan, &damage);
    begin_conservative_scan(&state);
    cp_status status = cp_clr_walk(clr, thread, scan_frame, &state, error);
    begin_frame(scan, NULL, 0, NULL);
    scan_conservatively(&state, state.conservative.end);

    scan->origin = (struct cp_root){
        .kind = CLRPEEK_ROOT_RUNTIME, .thread = thread, .name = "an argument of a tail call"};
    cp_clr_report_tail_call(scan);
    cp_clr_report_gc_frames(scan, &state.trackers);
    cp_vector_deinit(&state.trackers);
    return scan->status ? scan->status : status;
}
