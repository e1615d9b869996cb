#include "mono/stacks.h"

#include "mono/exceptions.h"
#include "mono/methods.h"
#include "mono/walk.h"

void cp_mono_describe_thread(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                             struct clrpeek_thread *record)
{
    struct cp_mono *mono = mono_of(runtime);
    const struct cp_mono_thread *attached = mono_thread_of(mono, thread);
    if (!attached)
        return;
    record->exception = cp_mono_exception_in_flight(mono, attached);

    uint64_t object = cp_mono_internal_thread(mono, attached);
    if (!object)
        return;
    struct cp_layout_reader reader = mono_reader(mono);
    record->managed_id = (uint32_t)layout_read(&reader, object, MONO_InternalThread_ManagedId);
    record->name =
        cp_mono_text_read(mono, &reader, layout_read(&reader, object, MONO_InternalThread_Name));
}

struct translation {
    struct cp_mono *mono;
    cp_frame_visitor *visit;
    void *context;
};

static void translate_record(const struct cp_mono_lmf *lmf, struct cp_frame *frame)
{
    frame->sp = lmf->address;
    frame->flags &= ~CLRPEEK_FRAME_INTERRUPTED;
    if (lmf->kind == MONO_LMF_DEBUGGER_INVOKE) {
        frame->kind = CLRPEEK_FRAME_DEBUGGER_INVOKE;
        frame->transition = "debugger-invoke";
    } else {
        frame->kind = CLRPEEK_FRAME_INTERPRETER_TO_MANAGED;
        frame->transition = lmf->kind == MONO_LMF_INTERPRETER_EXIT
                                ? "interpreter-exit"
                                : "interpreter-exit-with-context";
    }
}

/* Its pc is an address in the interpreter's own instructions. */
static void translate_interpreted(struct cp_mono *mono, const struct cp_mono_interpreted *found,
                                  struct cp_frame *frame)
{
    bool is_placed = found->ip && !found->is_running;
    struct cp_layout_reader reader = mono_reader(mono);
    frame->may_be_freed = found->domain != mono->root_domain ||
                          layout_read(&reader, found->method, MONO_Method_IsDynamic);
    bool calls_native =
        layout_read(&reader, found->method, MONO_Method_WrapperType) == MONO_WRAPS_NATIVE_CODE;
    frame->kind = calls_native ? CLRPEEK_FRAME_MANAGED_TO_NATIVE : CLRPEEK_FRAME_INTERPRETED;
    frame->flags &= ~CLRPEEK_FRAME_INTERRUPTED;
    frame->flags |= is_placed ? 0 : CLRPEEK_FRAME_INTERRUPTED;
    frame->pc = is_placed ? found->ip : found->code;
    frame->sp = found->native_stack;
    frame->method = found->method;
}

static void translate_code(struct cp_mono *mono, const struct cp_mono_code *code,
                           struct cp_frame *frame)
{
    if (!mono_code_is_method(code))
        frame->kind =
            code->kind == MONO_CODE_NONE ? CLRPEEK_FRAME_NATIVE : CLRPEEK_FRAME_TRAMPOLINE;
    else if (cp_mono_wrapper_of(mono, code) == MONO_WRAPS_NATIVE_CODE)
        frame->kind = CLRPEEK_FRAME_MANAGED_TO_NATIVE;
    frame->flags |= code->kind == MONO_CODE_AOT ? CLRPEEK_FRAME_PRECOMPILED : 0;
    frame->method = mono_code_id(code);
    frame->may_be_freed = code->may_be_freed;
}

static cp_status translate(void *context, const struct cp_mono_frame *found)
{
    static const struct cp_registers no_registers;
    const struct translation *translation = context;
    const struct cp_cpu *cpu = translation->mono->runtime.source->cpu;
    const struct cp_registers *registers = &found->position->registers;
    struct cp_frame frame = {
        .kind = CLRPEEK_FRAME_MANAGED,
        .flags = (found->position->interrupted ? CLRPEEK_FRAME_INTERRUPTED : 0) |
                 (found->is_signal_frame ? CLRPEEK_FRAME_SIGNAL : 0) |
                 (found->is_handler ? CLRPEEK_FRAME_FUNCLET : 0) |
                 (found->after_gap ? CLRPEEK_FRAME_AFTER_GAP : 0),
        .pc = registers->value[cpu->pc],
        .sp = registers->value[cpu->sp],
        .registers = found->code ? registers : &no_registers,
        .detail = found,
    };
    if (found->code)
        translate_code(translation->mono, found->code, &frame);
    else if (found->lmf)
        translate_record(found->lmf, &frame);
    else if (found->interpreted)
        translate_interpreted(translation->mono, found->interpreted, &frame);
    return translation->visit(translation->context, &frame);
}

cp_status cp_mono_walk_stack(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                             cp_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    struct translation translation = {mono_of(runtime), visit, context};
    return cp_mono_walk(translation.mono, thread, translate, &translation, error);
}
