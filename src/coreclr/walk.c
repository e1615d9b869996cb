#include "coreclr/walk.h"

#include "coreclr/step.h"

enum {
    HELPER_DEPTH_MAX = 4,
};

struct walk {
    struct cp_clr *clr;
    const struct cp_cpu *cpu;
    const struct cp_os_thread *os_thread;
    const struct cp_clr_thread *thread; /* may be NULL */
    cp_clr_frame_visitor *visit;
    void *context;

    struct cp_clr_position position;
    bool after_gap;
    unsigned stack_switches;

    struct cp_clr_transitions chain;
    size_t visited; /* of the chain */

    /* The managed code that the last transition frame leads back to, until the walk gets there. */
    struct cp_clr_position destination;
    bool has_destination;

    struct clrpeek_error problem; /* the first */
};

static uint64_t sp_of(const struct walk *walk, const struct cp_clr_position *position)
{
    return position->registers.value[walk->cpu->sp];
}

static void note_problem(struct walk *walk, const struct clrpeek_error *error)
{
    if (!walk->problem.status)
        walk->problem = *error;
}

static bool saved_position(struct walk *walk, const struct cp_clr_transition *transition,
                           struct cp_clr_position *position)
{
    struct cp_clr_position saved = {
        .interrupted = clr_transition_interrupts(transition),
        .hijacked = transition->kind->state == CLR_STATE_HIJACK_ARGUMENTS,
    };
    if (!cp_clr_transition_registers(walk->clr, transition, &saved.registers))
        return false;
    *position = saved;
    return true;
}

/* A collection updates registers where this frame's unwinding finds them, and deeper copies go
 * stale. */
static bool helper_caller(struct walk *walk, const struct cp_clr_transition *transition,
                          struct cp_clr_position *caller)
{
    struct cp_clr_position position;
    struct cp_clr_step step;
    if (!saved_position(walk, transition, &position))
        return false;
    for (unsigned depth = 0; depth < HELPER_DEPTH_MAX; depth++, position = step.caller) {
        const struct cp_clr_code *code;
        if (cp_clr_step(walk->clr, walk->thread, &position, &step, NULL) || step.is_outermost ||
            cp_clr_code_find(walk->clr, step.caller.registers.value[walk->cpu->pc] - 1, &code,
                             NULL))
            return false;
        if (clr_code_is_method(code)) {
            *caller = step.caller;
            return true;
        }
    }
    return false;
}

static cp_status visit_transitions_before(struct walk *walk, size_t end)
{
    cp_status status = CLRPEEK_OK;
    for (; walk->visited < end && !status; walk->visited++) {
        const struct cp_clr_transition *transition = &walk->chain.items[walk->visited];
        enum cp_clr_transition_state state = transition->kind->state;
        if (state == CLR_STATE_HELPER)
            walk->has_destination |= helper_caller(walk, transition, &walk->destination);
        else if (state != CLR_STATE_INLINED_CALL)
            walk->has_destination |= saved_position(walk, transition, &walk->destination);
        status = walk->visit(walk->context, &(struct cp_clr_frame){.transition = transition});
    }
    return status;
}

/* Visits the transition frames that are stored in one frame's part of the stack. */
static cp_status visit_transitions_within(struct walk *walk, struct cp_range part)
{
    size_t end = walk->visited;
    /* One that lies behind us on this stack was stepped over, and must not block the rest. */
    struct cp_range stack = walk->thread ? walk->thread->stack : (struct cp_range){0};
    bool on_own_stack = cp_range_contains(stack, part.start);
    for (; end < walk->chain.count; end++) {
        uint64_t address = walk->chain.items[end].address;
        bool behind = on_own_stack && (address < part.start || address >= stack.end);
        if (!cp_range_contains(part, address) && !behind)
            break;
    }
    return visit_transitions_before(walk, end);
}

/* Goes on from the next state that the runtime saved. CLRPEEK_NOT_FOUND if there is none. */
static cp_status recover(struct walk *walk)
{
    walk->after_gap = true;
    if (walk->has_destination) {
        walk->has_destination = false;
        walk->position = walk->destination;
        return CLRPEEK_OK;
    }
    for (size_t i = walk->visited; i < walk->chain.count; i++) {
        if (saved_position(walk, &walk->chain.items[i], &walk->position)) {
            cp_status status = visit_transitions_before(walk, i + 1);
            walk->has_destination = false;
            return status;
        }
    }
    return CLRPEEK_NOT_FOUND;
}

/* Whether the step reaches, or passes, the state that a transition frame saved. That state wins. */
static bool arrives(const struct walk *walk, const struct cp_clr_position *caller)
{
    if (!walk->has_destination)
        return false;
    /* The handler of a stack overflow unwinds to the right instruction, but on its own stack. */
    const uint64_t *saved = walk->destination.registers.value;
    if (caller->interrupted && walk->destination.interrupted &&
        caller->registers.value[walk->cpu->pc] == saved[walk->cpu->pc])
        return true;
    uint64_t goal = sp_of(walk, &walk->destination);
    return goal == sp_of(walk, caller) ||
           (sp_of(walk, &walk->position) < goal && goal < sp_of(walk, caller));
}

static cp_status visit_frame(struct walk *walk, const struct cp_clr_step *step, bool unwound)
{
    struct cp_clr_frame frame = {
        .thread = walk->os_thread,
        .code = step->code,
        .registers = &walk->position.registers,
        .caller = unwound ? &step->caller.registers : NULL,
        .interrupted = walk->position.interrupted,
        .hijacked = walk->position.hijacked,
        .is_signal_frame = step->is_signal_frame,
        .after_gap = walk->after_gap,
    };
    walk->after_gap = false;

    /* A method holds the record of a call that it makes; native code that of a call made to it. */
    uint64_t sp = sp_of(walk, &walk->position);
    struct cp_range part = {sp, unwound ? sp_of(walk, &step->caller) : sp};
    bool is_method = clr_code_is_method(step->code);
    cp_status status = is_method ? visit_transitions_within(walk, part) : CLRPEEK_OK;
    if (!status)
        status = walk->visit(walk->context, &frame);
    if (!status && !is_method)
        status = visit_transitions_within(walk, part);
    if (is_method)
        walk->has_destination = false;
    return status;
}

static cp_status check_progress(struct walk *walk, const struct cp_clr_position *caller,
                                struct clrpeek_error *error)
{
    uint64_t sp = sp_of(walk, &walk->position);
    bool is_leaf = sp_of(walk, caller) == sp && walk->position.interrupted && !caller->interrupted;
    if (sp_of(walk, caller) > sp || is_leaf || ++walk->stack_switches <= CP_STACK_SWITCH_MAX)
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_CORRUPT, "the stack loops at 0x%" PRIx64, sp);
}

/* A sleeping thread's frame pointer is unknown until some frame has saved it. The method that
 * called native code did so in its transition frame, whose sp is that from before any localloc. */
static void learn_fp(struct walk *walk)
{
    struct cp_registers *registers = &walk->position.registers, saved;
    unsigned fp = walk->cpu->fp, pc = walk->cpu->pc;
    if (!cp_register_known(registers, fp) && walk->visited < walk->chain.count &&
        cp_clr_transition_registers(walk->clr, &walk->chain.items[walk->visited], &saved) &&
        saved.value[pc] == registers->value[pc])
        cp_register_set(registers, fp, saved.value[fp], saved.saved_at[fp]);
}

/* CLRPEEK_NOT_FOUND ends the walk. */
static cp_status advance(struct walk *walk)
{
    learn_fp(walk);
    struct cp_clr_step step;
    struct clrpeek_error error;
    cp_status unwinding = cp_clr_step(walk->clr, walk->thread, &walk->position, &step, &error);
    if (!unwinding && !step.is_outermost)
        unwinding = check_progress(walk, &step.caller, &error);

    cp_status status = visit_frame(walk, &step, !unwinding && !step.is_outermost);
    if (status)
        return status;
    if (!unwinding && step.is_outermost)
        return CLRPEEK_NOT_FOUND;

    if (!unwinding && arrives(walk, &step.caller)) {
        walk->position = walk->destination;
        walk->has_destination = false;
        return CLRPEEK_OK;
    }
    if (!unwinding)
        unwinding = cp_clr_step_verify(walk->clr, &walk->position, &step, &error);
    if (!unwinding) {
        walk->position = step.caller;
        walk->after_gap = step.skips_caller;
        return CLRPEEK_OK;
    }
    note_problem(walk, &error);
    return recover(walk);
}

static cp_status run(struct walk *walk, const struct cp_os_thread *thread)
{
    struct clrpeek_error error;
    if (thread->problem) {
        cp_error_set(&error, CLRPEEK_CHANGED, "%s", thread->problem);
        note_problem(walk, &error);
    }
    if (walk->thread && cp_clr_transitions_read(walk->clr, walk->thread, &walk->chain, &error))
        note_problem(walk, &error);

    bool has_registers = cp_register_known(&thread->registers, walk->cpu->pc);
    cp_status status = has_registers ? CLRPEEK_OK : recover(walk);
    for (unsigned count = 0; !status; count++) {
        if (count == CP_FRAME_MAX) {
            cp_error_set(&error, CLRPEEK_LIMIT, "it has more than %d frames", CP_FRAME_MAX);
            note_problem(walk, &error);
            return CLRPEEK_OK;
        }
        status = advance(walk);
    }
    return status == CLRPEEK_NOT_FOUND ? visit_transitions_before(walk, walk->chain.count) : status;
}

cp_status cp_clr_walk_check(const struct cp_clr *clr, struct clrpeek_error *error)
{
    cp_status status = clr_require(clr, CLR_CONTRACT_ExecutionManager, "compiled code", error);
    return status ? status : clr_require(clr, CLR_CONTRACT_StackWalk, "transition frames", error);
}

cp_status cp_clr_walk(struct cp_clr *clr, const struct cp_os_thread *thread,
                      cp_clr_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    cp_status status = cp_clr_walk_check(clr, error);
    if (status)
        return status;
    struct walk walk = {
        .clr = clr,
        .cpu = clr->runtime.source->cpu,
        .os_thread = thread,
        .thread = clr_thread_of(clr, thread),
        .visit = visit,
        .context = context,
        .position = {.registers = thread->registers, .interrupted = true},
    };
    status = run(&walk, thread);
    cp_vector_deinit(&walk.chain);
    if (status == CLRPEEK_NO_MEMORY)
        return cp_fail_no_memory(error);
    if (status)
        return cp_fail(error, status, "the walk was ended early");
    if (error)
        *error = walk.problem;
    return walk.problem.status;
}
