#include "coreclr/stacks.h"

#include "coreclr/debug_info.h"
#include "coreclr/il_origin.h"
#include "coreclr/modules.h"
#include "coreclr/names.h"
#include "coreclr/values/generic_context.h"
#include "coreclr/walk.h"
#include "runtime/native_only.h"

void cp_clr_describe_thread(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                            struct clrpeek_thread *record)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_thread *managed = clr_thread_of(clr, thread);
    if (!managed)
        return;
    record->managed_id = managed->managed_id;
    record->name = cp_clr_thread_name(clr, managed);
    record->exception = cp_clr_exception_describe(clr, managed->exception);
    struct clrpeek_error error;
    if (managed->tracker && cp_clr_exceptions_check(clr, &error))
        cp_note_failure(runtime->notes, CP_VALUES_MISSING, &error);
}

struct translation {
    struct cp_clr *clr;
    cp_frame_visitor *visit;
    void *context;
};

/* Frames that hold no state are the runtime's bookkeeping, and tell the user nothing. */
static bool record_transition(struct cp_clr *clr, const struct cp_clr_transition *transition,
                              struct cp_registers *registers, struct cp_frame *frame)
{
    if (!cp_clr_transition_registers(clr, transition, registers))
        return false;
    *frame = (struct cp_frame){
        .kind = CLRPEEK_FRAME_RUNTIME,
        .pc = registers->value[clr->runtime.source->cpu->pc],
        .sp = transition->address,
        .method = cp_clr_transition_method(clr, transition),
        .transition = transition->kind->name,
        .registers = registers,
    };
    return true;
}

static enum clrpeek_frame_kind kind_of(struct cp_clr *clr, const struct cp_clr_code *code)
{
    if (!clr_code_is_method(code))
        return code->kind == CLR_CODE_STUB ? CLRPEEK_FRAME_TRAMPOLINE : CLRPEEK_FRAME_NATIVE;
    /* Asking would make the snapshot remember a method that it may outlive. */
    if (code->may_be_freed && clr->runtime.snapshot->sampling)
        return CLRPEEK_FRAME_MANAGED;
    struct cp_clr_method *method;
    bool calls_native = cp_clr_method_get(clr, code->method, &method, NULL) == CLRPEEK_OK &&
                        cp_clr_method_calls_native(method);
    return calls_native ? CLRPEEK_FRAME_MANAGED_TO_NATIVE : CLRPEEK_FRAME_MANAGED;
}

bool cp_clr_frame_record(struct cp_clr *clr, const struct cp_clr_frame *found,
                         struct cp_registers *saved, struct cp_frame *frame)
{
    if (found->transition)
        return record_transition(clr, found->transition, saved, frame);

    const struct cp_cpu *cpu = clr->runtime.source->cpu;
    *frame = (struct cp_frame){
        .kind = kind_of(clr, found->code),
        .flags = (found->interrupted ? CLRPEEK_FRAME_INTERRUPTED : 0) |
                 (found->code->is_funclet ? CLRPEEK_FRAME_FUNCLET : 0) |
                 (found->code->kind == CLR_CODE_READY_TO_RUN ? CLRPEEK_FRAME_PRECOMPILED : 0) |
                 (found->is_signal_frame ? CLRPEEK_FRAME_SIGNAL : 0) |
                 (found->after_gap ? CLRPEEK_FRAME_AFTER_GAP : 0),
        .pc = found->registers->value[cpu->pc],
        .sp = found->registers->value[cpu->sp],
        .method = clr_code_is_method(found->code) ? found->code->method : 0,
        .registers = found->registers,
        .detail = found,
        .may_be_freed = found->code->may_be_freed,
    };
    return true;
}

static cp_status translate(void *context, const struct cp_clr_frame *found)
{
    const struct translation *translation = context;
    struct cp_registers saved;
    struct cp_frame frame;
    if (!cp_clr_frame_record(translation->clr, found, &saved, &frame))
        return CLRPEEK_OK;
    return translation->visit(translation->context, &frame);
}

cp_status cp_clr_walk_stack(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                            cp_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    struct translation translation = {clr_of(runtime), visit, context};
    struct clrpeek_error cause;
    if (cp_clr_walk_check(translation.clr, &cause))
        return cp_walk_without_managed_frames(runtime, thread, cause.message, visit, context,
                                              error);
    return cp_clr_walk(translation.clr, thread, translate, &translation, error);
}

static void find_offsets(struct cp_clr *clr, const struct cp_clr_frame *frame, uint64_t flags,
                         struct clrpeek_frame *record)
{
    if (frame->code->is_cold)
        return;
    record->native_offset = (uint32_t)(record->pc - frame->code->start);
    if (flags & CLRPEEK_STACKS_NO_IL_OFFSETS)
        return;
    /* A return address may belong to the next statement; the call before it does not. */
    uint32_t offset = record->native_offset - !frame->interrupted;
    struct clrpeek_error error;
    if (cp_clr_find_il_offset(clr, frame->code, offset, &record->il_offset, &error))
        cp_note_failure(clr->runtime.notes, CP_LINES_MISSING, &error);
}

static void move_offset_to_file(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                const struct cp_clr_method *method, struct clrpeek_frame *record)
{
    if (record->il_offset == CLRPEEK_NO_OFFSET)
        return;
    struct cp_clr_il_origin origin = cp_clr_il_origin_of(clr, method, frame ? frame->code : NULL);
    record->il_offset = cp_clr_il_offset_in_file(clr, &origin, record->il_offset);
    record->line_problem = origin.line_problem;
}

static const char *name_actual_method(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                      struct cp_clr_method *method)
{
    struct cp_clr_method *actual = cp_clr_actual_method(clr, frame, method);
    return actual == method ? NULL : cp_clr_method_name(clr, actual);
}

void cp_clr_describe_frame(struct cp_runtime *runtime, const struct cp_frame *frame, uint64_t flags,
                           struct clrpeek_frame *record)
{
    struct cp_clr *clr = clr_of(runtime);
    if (frame->detail)
        find_offsets(clr, frame->detail, flags, record);

    struct cp_clr_method *method;
    struct clrpeek_error error;
    if (cp_clr_method_get(clr, frame->method, &method, &error) != CLRPEEK_OK) {
        cp_note_failure(runtime->notes, CP_NAMES_MISSING, &error);
        return;
    }
    record->method = cp_clr_method_name(clr, method);
    record->token = method->token;
    if (!method->token)
        return;
    if ((flags & CLRPEEK_STACKS_ACTUAL_METHODS) && frame->detail)
        record->actual_method = name_actual_method(clr, frame->detail, method);

    const struct cp_clr_module *module = cp_clr_module_get(clr, method->type->module);
    record->module = module->name;
    record->module_path = module->path;
    record->origin = module->origin;
    /* The IL of a P/Invoke or a thunk is not the source's. */
    if (method->is_async_thunk) {
        record->il_offset = CLRPEEK_NO_OFFSET;
        record->transition = "async thunk";
    }
    if (frame->kind != CLRPEEK_FRAME_MANAGED || method->is_async_thunk)
        return;
    move_offset_to_file(clr, frame->detail, method, record);
    if (module->image)
        cp_image_find_line(module->image, record, runtime->notes);
}

cp_status cp_clr_describe_inlined(struct cp_runtime *runtime, const struct cp_frame *frame,
                                  cp_frame_records *records)
{
    const struct cp_clr_frame *found = frame->detail;
    if (!found || found->code->is_cold)
        return CLRPEEK_OK;
    uint32_t offset = (uint32_t)(frame->pc - found->code->start) - !found->interrupted;
    cp_clr_inlinees inlinees = {0};
    struct clrpeek_error error;
    cp_status status =
        cp_clr_find_inlinees(clr_of(runtime), found->code, offset, &inlinees, &error);
    if (status)
        cp_note_failure(runtime->notes, CP_LINES_MISSING, &error);
    for (size_t i = 0; !status && i < inlinees.count; i++) {
        struct cp_frame call = {.kind = CLRPEEK_FRAME_MANAGED, .method = inlinees.items[i].method};
        struct clrpeek_frame record = {
            .kind = call.kind,
            .flags = CLRPEEK_FRAME_INLINED,
            .pc = frame->pc,
            .sp = frame->sp,
            .native_offset = CLRPEEK_NO_OFFSET,
            .il_offset = inlinees.items[i].il_offset,
        };
        cp_clr_describe_frame(runtime, &call, 0, &record);
        const struct clrpeek_frame *kept = cp_arena_copy(runtime->arena, &record, sizeof(record));
        if (!kept || !cp_vector_push(records, kept))
            status = CLRPEEK_NO_MEMORY;
    }
    cp_vector_deinit(&inlinees);
    return status == CLRPEEK_NO_MEMORY ? status : CLRPEEK_OK;
}
