/* Mono's frames are unwound by its own programs, and native ones by .eh_frame. Past a frame that
 * cannot be, the walk goes on from the next record of a call out of managed code. */
#include <errno.h>
#include <ucontext.h>

#include "arch/host.h"
#include "library/eh_frame.h"
#include "library/frames.h"
#include "library/own_memory.h"
#include "library/threads.h"
#include "mono/unwind/cpu.h"
#include "mono/unwind/lmf.h"
#include "mono/unwind/program.h"

enum {
    FRAME_MAX = 1 << 20,
    STACK_SWITCH_MAX = 64,
};

static const struct cp_cpu *const cpu = CP_HOST_CPU;

struct walk {
    struct cp_frame_sink sink;
    struct cp_mono_position position;
    struct cp_range stack;  /* as Mono knows it; empty if the thread is not attached */
    uint64_t jit_data;      /* 0 if it is not */
    struct cp_mono_lmf lmf; /* the next; its address is 0 after the last */
    unsigned frame_count, stack_switches;
    bool after_gap, is_over;
    cp_status status;
    const char *problem;
};

/* printf is not safe in a signal handler. */
static int fail_plainly(struct clrpeek_error *error, int status, const char *message)
{
    if (error) {
        *error = (struct clrpeek_error){.status = (uint32_t)status};
        strncat(error->message, message, sizeof(error->message) - 1);
    }
    return status;
}

static void note_problem(struct walk *walk, cp_status status, const char *problem)
{
    walk->status = status;
    walk->problem = problem;
    walk->is_over |= status == CLRPEEK_CANCELLED || status == CLRPEEK_LIMIT;
}

static struct cp_layout_reader reader_of(const struct walk *walk)
{
    return layout_reader(&cp_process.layout, walk->sink.memory);
}

static void deliver(struct walk *walk, struct clrpeek_frame frame, const struct cp_mono_code *code,
                    const struct cp_registers *registers)
{
    if (walk->is_over)
        return;
    frame.flags |= walk->after_gap ? CLRPEEK_FRAME_AFTER_GAP : 0;
    walk->after_gap = false;
    if (walk->frame_count++ == FRAME_MAX)
        note_problem(walk, CLRPEEK_LIMIT, "the stack has too many frames");
    else if (cp_frame_deliver(&walk->sink, frame, code, registers))
        note_problem(walk, CLRPEEK_CANCELLED, "the visitor ended the walk");
}

/* The chain runs up the stack, and ends in a record that is not on it. */
static void move_to_lmf(struct walk *walk, uint64_t address)
{
    struct cp_layout_reader reader = reader_of(walk);
    struct cp_mono_lmf next = {0};
    if (cp_range_contains(walk->stack, address) && address > walk->lmf.address)
        next = cp_mono_lmf_read(&reader, address);
    walk->lmf = layout_ok(&reader) ? next : (struct cp_mono_lmf){0};
}

static void deliver_interpreted(struct walk *walk, const struct cp_mono_lmf *lmf)
{
    struct cp_layout_reader reader = reader_of(walk);
    struct cp_list_guard guard = {0};
    for (uint64_t frame = lmf->interpreter_frame;
         layout_list_continues(&reader, &guard, frame, FRAME_MAX);
         frame = layout_read(&reader, frame, MONO_InterpFrame_Parent)) {
        uint64_t record = layout_read(&reader, frame, MONO_InterpFrame_Method);
        if (!record)
            continue;
        struct cp_mono_code code = {.owner = layout_read(&reader, record, MONO_InterpMethod_Method),
                                    .domain =
                                        layout_read(&reader, record, MONO_InterpMethod_Domain)};
        struct clrpeek_frame found = {.kind = CLRPEEK_FRAME_INTERPRETED,
                                      .pc = layout_read(&reader, frame, MONO_InterpFrame_Ip),
                                      .sp = lmf->address};
        if (layout_ok(&reader))
            deliver(walk, found, &code, NULL);
    }
}

/* Only the records of the debugger and the interpreter are frames. */
static void pass_lmf(struct walk *walk)
{
    struct cp_mono_lmf lmf = walk->lmf;
    move_to_lmf(walk, lmf.previous);
    if (lmf.kind == MONO_LMF_CALL || lmf.kind == MONO_LMF_TRAMPOLINE)
        return;
    struct clrpeek_frame frame = {.kind = lmf.kind == MONO_LMF_DEBUGGER_INVOKE
                                              ? CLRPEEK_FRAME_DEBUGGER_INVOKE
                                              : CLRPEEK_FRAME_INTERPRETER_TO_MANAGED,
                                  .sp = lmf.address};
    deliver(walk, frame, &(struct cp_mono_code){0}, NULL);
    deliver_interpreted(walk, &lmf);
}

static void recover(struct walk *walk)
{
    note_problem(walk, CLRPEEK_NOT_FOUND, "a frame has no usable unwind information");
    for (bool usable = false; !usable && !walk->is_over;) {
        struct cp_layout_reader reader = reader_of(walk);
        walk->is_over = !walk->lmf.address;
        if (walk->is_over)
            return;
        walk->position.interrupted = false;
        usable = cp_mono_lmf_registers(cpu, &reader, &walk->lmf, &walk->position.registers);
        walk->after_gap = true;
        pass_lmf(walk);
    }
}

static bool is_known_code(void *memory, uint64_t address)
{
    return cp_process_find_code(memory, address - 1).kind != MONO_CODE_STUB;
}

/* Stubs, and calls to a bad address, mostly have no frame. */
static bool leave_stub(struct walk *walk, struct cp_mono_position *position)
{
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(cpu);
    struct cp_layout_reader reader = reader_of(walk);
    const struct cp_mono_callers callers = {cp_process.runtime, is_known_code, walk->sink.memory};
    if (generated->stubs_have_frames)
        return generated->leave_stub(reader, &callers, position);
    if (!position->interrupted)
        return false;
    position->interrupted = false;
    cpu->unwind_leaf(&reader.bytes, &position->registers);
    uint64_t caller = position->registers.value[cpu->pc];
    return layout_ok(&reader) && cpu->follows_call(walk->sink.memory, caller) &&
           is_known_code(walk->sink.memory, caller);
}

/* The runtime's made-up frame for a fault may have no true return address. */
static void return_to_fault(struct walk *walk, const struct cp_mono_position *from,
                            struct cp_mono_position *caller)
{
    const struct cp_mono_cpu *generated = cp_mono_cpu_of(cpu);
    if (generated->fault_frame_returns ||
        !cp_range_contains(cp_process.runtime, from->registers.value[cpu->pc]))
        return;
    struct cp_layout_reader reader = reader_of(walk);
    uint64_t context = generated->find_fault(reader, walk->jit_data, from, &caller->registers);
    if (!context)
        return;
    cp_mono_context_load(cpu, &reader, context, &caller->registers);
    caller->interrupted = caller->faulted = true;
}

static enum cp_eh_step unwind(struct walk *walk, const struct cp_mono_code *code,
                              struct cp_mono_position *position)
{
    struct cp_reader reader = cp_reader_over(walk->sink.memory);
    struct cp_registers *registers = &position->registers;
    uint64_t pc = registers->value[cpu->pc];
    const struct cp_mono_position *from = &walk->position;
    bool interrupted = from->interrupted;
    position->faulted = false;
    enum cp_eh_step step = CP_EH_CALLER;
    position->interrupted =
        code->kind == MONO_CODE_NONE && cpu->is_signal_return(reader.memory, pc);
    if (position->interrupted)
        cpu->unwind_signal_return(&reader, registers);
    else if (cp_range_size(code->program))
        cp_mono_unwind(cpu, &reader, code, interrupted, registers);
    else
        step = cp_eh_unwind(&reader, pc - !interrupted, registers);

    bool is_native = code->kind == MONO_CODE_NONE;
    if (step == CP_EH_CALLER && is_native && !position->interrupted && !reader.status)
        return_to_fault(walk, from, position);
    if (step == CP_EH_UNKNOWN && !mono_code_is_method(code) && (interrupted || !is_native)) {
        *position = *from;
        step = leave_stub(walk, position) ? CP_EH_CALLER : CP_EH_UNKNOWN;
    }
    return reader.status ? CP_EH_UNKNOWN : step;
}

static uint32_t kind_of(const struct cp_mono_code *code, bool holds_call_record)
{
    if (!mono_code_is_method(code))
        return code->kind == MONO_CODE_NONE ? CLRPEEK_FRAME_NATIVE : CLRPEEK_FRAME_TRAMPOLINE;
    return holds_call_record ? CLRPEEK_FRAME_MANAGED_TO_NATIVE : CLRPEEK_FRAME_MANAGED;
}

static void advance(struct walk *walk, bool is_shown)
{
    const struct cp_mono_position *here = &walk->position;
    uint64_t pc = here->registers.value[cpu->pc], sp = here->registers.value[cpu->sp];
    struct cp_mono_code code = cp_process_find_code(walk->sink.memory, pc - !here->interrupted);
    struct cp_mono_position caller = *here;
    enum cp_eh_step step = unwind(walk, &code, &caller);
    uint64_t caller_sp = step == CP_EH_CALLER ? caller.registers.value[cpu->sp] : 0;
    bool is_signal_frame =
        caller_sp && caller.interrupted && !caller.faulted && code.kind == MONO_CODE_NONE;
    bool holds_call_record = false;

    /* Records below sp belong to a handler, or to frames that an exception has left. */
    while (walk->lmf.address && cp_range_contains(walk->stack, sp) && walk->lmf.address < sp)
        move_to_lmf(walk, walk->lmf.previous);
    while (!is_signal_frame &&
           cp_range_contains((struct cp_range){sp, caller_sp}, walk->lmf.address)) {
        struct cp_layout_reader reader = reader_of(walk);
        holds_call_record = walk->lmf.kind == MONO_LMF_CALL &&
                            layout_read(&reader, walk->lmf.address, MONO_Lmf_StackPointer) == sp;
        pass_lmf(walk);
    }
    struct clrpeek_frame frame = {.kind = kind_of(&code, holds_call_record),
                                  .flags = (here->interrupted ? CLRPEEK_FRAME_INTERRUPTED : 0) |
                                           (is_signal_frame ? CLRPEEK_FRAME_SIGNAL : 0),
                                  .pc = pc,
                                  .sp = sp};
    if (is_shown)
        deliver(walk, frame, &code, &here->registers);

    walk->is_over |= step == CP_EH_OUTERMOST;
    /* A leaf's caller has the same sp, unless calls push their return address. */
    if (caller_sp > sp || (caller_sp == sp && here->interrupted && !caller.interrupted) ||
        (caller_sp && ++walk->stack_switches <= STACK_SWITCH_MAX))
        walk->position = caller;
    else if (!walk->is_over)
        recover(walk);
}

/* `context` is a ucontext_t: a handler's, or one from getcontext, whose own frame is not shown. */
static int walk_from(const void *context, bool interrupted, struct cp_frame_sink sink,
                     struct clrpeek_error *error)
{
    struct cp_own_memory own;
    cp_own_memory_init(&own);
    sink.memory = &own.memory;
    struct walk walk = {.sink = sink, .position.interrupted = interrupted};
    struct cp_layout_reader reader = reader_of(&walk);
    walk.position.registers.value[cpu->sp] = (uintptr_t)context - cpu->signal_context_offset;
    cpu->unwind_signal_return(&reader.bytes, &walk.position.registers);

    uint64_t thread = (uintptr_t)mono_thread_info_current_unchecked();
    walk.jit_data = thread ? layout_read(&reader, thread, MONO_ThreadInfo_JitData) : 0;
    if (walk.jit_data) {
        walk.stack = (struct cp_range){layout_read(&reader, thread, MONO_ThreadInfo_StackLimit),
                                       layout_read(&reader, thread, MONO_ThreadInfo_StackEnd)};
        move_to_lmf(&walk, layout_read(&reader, walk.jit_data, MONO_JitTlsData_Lmf));
    }
    if (!layout_ok(&reader) || !cp_process.programs)
        return fail_plainly(error, CLRPEEK_UNSUPPORTED,
                            "Mono's records were not found; a sandbox must allow process_vm_readv");
    if (mono_use_interpreter && (sink.flags & CLRPEEK_EMBED_WALK_SIGNAL_SAFE))
        note_problem(&walk, CLRPEEK_UNSUPPORTED,
                     "methods that a signal interrupts in the interpreter are not shown");
    for (bool is_shown = interrupted; !walk.is_over; is_shown = true)
        advance(&walk, is_shown);
    return walk.status ? fail_plainly(error, walk.status, walk.problem) : CLRPEEK_OK;
}

__attribute__((noinline)) int clrpeek_embed_walk(const struct clrpeek_embed_walk_options *options,
                                                 clrpeek_embed_visitor *visit, void *context,
                                                 struct clrpeek_error *error)
{
    const uint64_t safe_flags =
        CLRPEEK_EMBED_WALK_SIGNAL_SAFE | CLRPEEK_STACKS_NO_IL_OFFSETS | CLRPEEK_STACKS_REGISTERS;
    ucontext_t here;
    getcontext(&here);
    struct clrpeek_embed_walk_options own;
    if (!cp_copy_options(&own, sizeof(own), options))
        return fail_plainly(error, CLRPEEK_INVALID, "the options have no size, or are unknown");
    bool is_safe = own.flags & CLRPEEK_EMBED_WALK_SIGNAL_SAFE;
    if (own.flags & ~(safe_flags | (is_safe ? 0 : CLRPEEK_STACKS_ACTUAL_METHODS)))
        return fail_plainly(error, CLRPEEK_UNSUPPORTED,
                            "this walk gives no variables, nor actual methods if signal-safe");
    int status = is_safe ? CLRPEEK_OK : cp_require_scope(error);
    if (status)
        return status;
    if (!cp_visit_begin())
        return fail_plainly(error, CLRPEEK_EMBED_NOT_RUNNING, "Mono is not running");

    int saved_errno = errno;
    status = walk_from(own.signal_context ? own.signal_context : &here, own.signal_context,
                       (struct cp_frame_sink){own.flags, NULL, visit, context}, error);
    cp_visit_end();
    errno = saved_errno;
    return status;
}
