#include "mono/walk.h"

#include "mono/code.h"
#include "mono/unwind/cpu.h"

enum {
    HANDLER_BYTES_MAX = 1024,  /* that a filter or finally block takes from the stack */
    DISPATCH_BYTES_MIN = 1024, /* that the runtime takes to dispatch an exception */
};

struct walk {
    struct cp_mono *mono;
    const struct cp_cpu *cpu;
    const struct cp_mono_thread *thread; /* may be NULL */
    cp_mono_frame_visitor *visit;
    void *context;

    struct cp_mono_position position;
    bool after_gap;
    unsigned stack_switches, frame_count;

    struct cp_mono_lmf lmf; /* the next; its address is 0 after the last */
    struct cp_list_guard lmf_guard;
    struct cp_mono_interpreter_search interpreter;
    uint64_t interpreted_until; /* the interpreted frames below this address have been visited */

    struct clrpeek_error problem; /* the first */
};

static void note_problem(struct walk *walk, const struct clrpeek_error *error)
{
    if (!walk->problem.status)
        walk->problem = *error;
}

static void note_reader(struct walk *walk, const struct cp_layout_reader *reader, const char *what)
{
    struct clrpeek_error error;
    if (layout_check(reader, what, &error))
        note_problem(walk, &error);
}

/* CLRPEEK_NOT_FOUND, here and below, ends the walk. */
static cp_status visit_frame(struct walk *walk, struct cp_mono_frame frame)
{
    if (walk->frame_count++ == CP_FRAME_MAX) {
        struct clrpeek_error error;
        cp_error_set(&error, CLRPEEK_LIMIT, "it has more than %d frames", CP_FRAME_MAX);
        note_problem(walk, &error);
        return CLRPEEK_NOT_FOUND;
    }
    frame.position = &walk->position;
    frame.after_gap = walk->after_gap;
    walk->after_gap = false;
    return walk->visit(walk->context, &frame);
}

/* The chain ends in a record that is not on the stack, and stands for no frame. */
static void move_to_lmf(struct walk *walk, uint64_t address)
{
    walk->lmf = (struct cp_mono_lmf){0};
    if (!walk->thread || address == walk->thread->first_lmf)
        return;
    struct cp_layout_reader reader = mono_reader(walk->mono);
    if (layout_list_continues(&reader, &walk->lmf_guard, address, CP_FRAME_MAX)) {
        struct cp_mono_lmf lmf = cp_mono_lmf_read(&reader, address);
        if (layout_ok(&reader))
            walk->lmf = lmf;
    }
    note_reader(walk, &reader, "the record of a call out of managed code");
}

/* Visits a frame of the interpreter and its callers, back to where the interpreter was entered. */
static cp_status visit_interpreted(struct walk *walk, uint64_t frame, bool is_running)
{
    struct cp_layout_reader reader = mono_reader(walk->mono);
    struct cp_list_guard guard = {0};
    cp_status status = CLRPEEK_OK;
    for (; !status && layout_list_continues(&reader, &guard, frame, CP_FRAME_MAX);
         is_running = false) {
        struct cp_mono_interpreted found = cp_mono_interpreted_read(&reader, frame);
        found.is_running = is_running;
        if (found.method && layout_ok(&reader))
            status = visit_frame(walk, (struct cp_mono_frame){.interpreted = &found});
        walk->interpreted_until = cp_max(walk->interpreted_until, found.native_stack);
        frame = found.parent;
    }
    note_reader(walk, &reader, "a frame of the interpreter");
    return status;
}

/* Passes the next LMF record. Only those of the debugger and the interpreter are frames. */
static cp_status visit_lmf(struct walk *walk)
{
    struct cp_mono_lmf lmf = walk->lmf;
    move_to_lmf(walk, lmf.previous);
    if (lmf.kind == MONO_LMF_CALL || lmf.kind == MONO_LMF_TRAMPOLINE)
        return CLRPEEK_OK;
    cp_status status = visit_frame(walk, (struct cp_mono_frame){.lmf = &lmf});
    return status ? status : visit_interpreted(walk, lmf.interpreter_frame, false);
}

/* Visits what the runtime keeps in one frame's part of the stack. */
static cp_status visit_records_within(struct walk *walk, const struct cp_mono_code *code,
                                      struct cp_range part)
{
    if (!walk->thread)
        return CLRPEEK_OK;
    struct cp_range stack = walk->thread->stack;
    bool on_own_stack = cp_range_contains(stack, part.start);
    cp_status status = CLRPEEK_OK;
    while (!status && walk->lmf.address) {
        uint64_t address = walk->lmf.address;
        bool behind = on_own_stack && (address < part.start || address >= stack.end);
        if (!behind && !cp_range_contains(part, address))
            break;
        /* Only a record within a native frame stands for a frame of its own. */
        if (behind || code->kind != MONO_CODE_NONE)
            move_to_lmf(walk, walk->lmf.previous);
        else
            status = visit_lmf(walk);
    }

    uint64_t pc = walk->position.registers.value[walk->cpu->pc];
    if (status || !walk->mono->interprets || part.start <= walk->interpreted_until ||
        !cp_range_contains(walk->mono->runtime.identity.image.range, pc))
        return status;
    struct cp_layout_reader reader = mono_reader(walk->mono);
    uint64_t frame = cp_mono_interpreter_find(&reader, walk->thread, &walk->interpreter, part);
    note_reader(walk, &reader, "the interpreter's frames");
    return visit_interpreted(walk, frame, true);
}

/* Goes on from the next state that the runtime saved. */
static cp_status recover(struct walk *walk)
{
    walk->after_gap = true;
    while (walk->lmf.address) {
        struct cp_layout_reader reader = mono_reader(walk->mono);
        struct cp_mono_position saved = {0};
        const struct cp_mono_code *code;
        bool usable =
            cp_mono_lmf_registers(walk->cpu, &reader, &walk->lmf, &saved.registers) &&
            !cp_mono_code_find(walk->mono, saved.registers.value[walk->cpu->pc] - 1, &code, NULL) &&
            mono_code_is_method(code);
        cp_status status = visit_lmf(walk);
        if (usable)
            walk->position = saved;
        if (status || usable)
            return status;
        walk->after_gap = true;
    }
    return CLRPEEK_NOT_FOUND;
}

/* A sleeping thread's frame pointer is unknown until some frame has saved it. The wrapper that
 * called out of managed code did so in its record. */
static void learn_fp(struct walk *walk)
{
    struct cp_registers *registers = &walk->position.registers, saved;
    struct cp_layout_reader reader = mono_reader(walk->mono);
    unsigned fp = walk->cpu->fp, sp = walk->cpu->sp;
    if (!cp_register_known(registers, fp) && walk->lmf.address && walk->lmf.kind == MONO_LMF_CALL &&
        cp_mono_lmf_registers(walk->cpu, &reader, &walk->lmf, &saved) &&
        saved.value[sp] == registers->value[sp])
        cp_register_set(registers, fp, saved.value[fp], saved.saved_at[fp]);
}

/* Whether the frames from `position` on lead back to the frame that `handler` unwinds, or cannot be
 * followed once they have left the runtime. What an earlier exception left on the stack does not.
 */
static bool leads_back(struct walk *walk, struct cp_mono_position position,
                       const struct cp_mono_step *handler)
{
    unsigned sp = walk->cpu->sp;
    uint64_t end = handler->caller.registers.value[sp];
    /* A fault whose registers are lost hides the frames that threw, and the stack must say so. A
     * sample seldom has those registers, and shows the block as part of its method. */
    bool may_lose_fault =
        !cp_mono_cpu_of(walk->cpu)->fault_frame_returns && !walk->mono->runtime.snapshot->sampling;
    for (bool has_left_runtime = false;;) {
        struct cp_mono_step step;
        cp_status status = cp_mono_step(walk->mono, walk->thread, &position, &step, NULL);
        has_left_runtime |= step.code->kind != MONO_CODE_NONE;
        if (status)
            return has_left_runtime || (may_lose_fault && status == CLRPEEK_CHANGED);
        uint64_t next = step.caller.registers.value[sp];
        /* Code that has no frame may leave sp where its caller had it. */
        bool may_stay = position.interrupted && !step.caller.interrupted && !walk->cpu->call_pushes;
        if (step.is_outermost || next + may_stay <= position.registers.value[sp] || next >= end)
            return next == end && step.code->range.start == handler->code->range.start;
        position = step.caller;
    }
}

/* Mono calls a filter or finally block on top of the stack, but with its method's frame pointer. So
 * unwinding the block passes over the frames that threw. This makes the runtime its caller. */
static bool return_to_dispatcher(struct walk *walk, struct cp_mono_step *step)
{
    uint64_t sp = walk->position.registers.value[walk->cpu->sp];
    if (!step->code->clause_count ||
        step->caller.registers.value[walk->cpu->sp] < sp + DISPATCH_BYTES_MIN)
        return false;
    for (uint64_t slot = sp; slot < sp + HANDLER_BYTES_MAX; slot += CP_POINTER_SIZE) {
        struct cp_mono_position dispatcher;
        if (!cp_mono_step_over_call_filter(walk->mono, slot, &dispatcher))
            continue;
        if (!leads_back(walk, dispatcher, step))
            return false;
        step->caller = dispatcher;
        return true;
    }
    return false;
}

static cp_status advance(struct walk *walk)
{
    learn_fp(walk);
    struct cp_mono_step step;
    struct clrpeek_error error;
    cp_status unwinding = cp_mono_step(walk->mono, walk->thread, &walk->position, &step, &error);
    bool is_handler = !unwinding && return_to_dispatcher(walk, &step);
    uint64_t sp = walk->position.registers.value[walk->cpu->sp];
    uint64_t caller_sp =
        unwinding || step.is_outermost ? 0 : step.caller.registers.value[walk->cpu->sp];
    if (caller_sp && caller_sp <= sp && ++walk->stack_switches > CP_STACK_SWITCH_MAX)
        unwinding = cp_fail(&error, CLRPEEK_CORRUPT, "the stack loops at 0x%" PRIx64, sp);

    bool stays_on_stack = caller_sp && !step.is_signal_frame;
    cp_status status = visit_records_within(walk, step.code,
                                            (struct cp_range){sp, stays_on_stack ? caller_sp : sp});
    if (!status)
        status = visit_frame(walk, (struct cp_mono_frame){.code = step.code,
                                                          .caller_sp = caller_sp,
                                                          .is_handler = is_handler,
                                                          .is_signal_frame = step.is_signal_frame});
    if (status)
        return status;
    if (unwinding) {
        note_problem(walk, &error);
        return recover(walk);
    }
    walk->position = step.caller;
    return step.is_outermost ? CLRPEEK_NOT_FOUND : CLRPEEK_OK;
}

cp_status cp_mono_walk(struct cp_mono *mono, const struct cp_os_thread *thread,
                       cp_mono_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    struct walk walk = {
        .mono = mono,
        .cpu = mono->runtime.source->cpu,
        .thread = mono_thread_of(mono, thread),
        .visit = visit,
        .context = context,
        .position = {thread->registers, .interrupted = true},
    };
    /* A sample has no thread's record, but its stack may hold the interpreter's frames. */
    const struct cp_sampling *sampling = mono->runtime.snapshot->sampling;
    struct cp_mono_thread sampled = {.stack = sampling ? sampling->stack : (struct cp_range){0}};
    if (sampling)
        walk.thread = &sampled;
    if (thread->problem)
        cp_error_set(&walk.problem, CLRPEEK_CHANGED, "%s", thread->problem);
    move_to_lmf(&walk, walk.thread ? walk.thread->lmf : 0);

    cp_status status =
        cp_register_known(&walk.position.registers, walk.cpu->pc) ? CLRPEEK_OK : recover(&walk);
    while (!status)
        status = advance(&walk);
    if (status == CLRPEEK_NO_MEMORY)
        return cp_fail_no_memory(error);
    if (status != CLRPEEK_NOT_FOUND)
        return cp_fail(error, status, "the walk was ended early");
    if (error)
        *error = walk.problem;
    return walk.problem.status;
}
