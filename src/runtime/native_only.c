#include "runtime/native_only.h"

#include <inttypes.h>

struct native_only {
    struct cp_runtime runtime;
    struct cp_backend backend; /* with the name of the runtime that it serves */
    struct cp_arena texts;
};

static void close_runtime(struct cp_runtime *runtime)
{
    struct native_only *state = CP_CONTAINER_OF(runtime, struct native_only, runtime);
    cp_arena_deinit(&state->texts);
    free(state);
}

static cp_status capture(struct cp_runtime *runtime, CP_UNUSED struct clrpeek_error *error)
{
    cp_note_warning(runtime->notes, CP_UNSUPPORTED, "%s", runtime->backend->limit);
    return CLRPEEK_OK;
}

static void release(CP_UNUSED struct cp_runtime *runtime)
{
}

static void describe_thread(CP_UNUSED struct cp_runtime *runtime,
                            CP_UNUSED const struct cp_os_thread *thread,
                            CP_UNUSED struct clrpeek_thread *record)
{
}

static cp_status walk_frames(struct cp_runtime *runtime, struct cp_registers registers,
                             cp_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = runtime->source->cpu;
    struct cp_memory *memory = cp_snapshot_for_unwinding(runtime->snapshot, false);
    enum cp_native_step step = CP_NATIVE_INTERRUPTED;
    for (unsigned count = 0, switches = 0; step != CP_NATIVE_OUTERMOST; count++) {
        if (count == CP_FRAME_MAX)
            return cp_fail(error, CLRPEEK_LIMIT, "it has more than %d frames", CP_FRAME_MAX);
        bool interrupted = step == CP_NATIVE_INTERRUPTED;
        struct cp_frame frame = {.kind = CLRPEEK_FRAME_NATIVE,
                                 .flags = interrupted ? CLRPEEK_FRAME_INTERRUPTED : 0,
                                 .pc = registers.value[cpu->pc],
                                 .sp = registers.value[cpu->sp],
                                 .registers = &registers};
        cp_status status = visit(context, &frame);
        if (status)
            return cp_fail(error, status, "the walk was ended early");
        status = cp_native_unwind(runtime->native, memory, interrupted, &registers, &step, error);
        if (status)
            return status;
        if (registers.value[cpu->sp] <= frame.sp && ++switches > CP_STACK_SWITCH_MAX)
            return cp_fail(error, CLRPEEK_CORRUPT, "the stack loops at 0x%" PRIx64, frame.sp);
    }
    return CLRPEEK_OK;
}

static cp_status walk_native(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                             cp_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    cp_status status = cp_register_known(&thread->registers, runtime->source->cpu->pc)
                           ? walk_frames(runtime, thread->registers, visit, context, error)
                           : CLRPEEK_OK;
    if (thread->problem && status != CLRPEEK_NO_MEMORY)
        return cp_fail(error, CLRPEEK_CHANGED, "%s", thread->problem);
    return status;
}

cp_status cp_walk_without_managed_frames(struct cp_runtime *runtime,
                                         const struct cp_os_thread *thread, const char *reason,
                                         cp_frame_visitor *visit, void *context,
                                         struct clrpeek_error *error)
{
    /* A walk that reaches the outermost frame may still have passed interpreted methods. */
    cp_status status = walk_native(runtime, thread, visit, context, error);
    if (status && status != CLRPEEK_NOT_FOUND)
        return status;
    return cp_fail(error, CLRPEEK_UNSUPPORTED, "managed frames cannot be shown: %s", reason);
}

static cp_status walk_stack(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                            cp_frame_visitor *visit, void *context, struct clrpeek_error *error)
{
    const char *reason = runtime->problem;
    return reason ? cp_walk_without_managed_frames(runtime, thread, reason, visit, context, error)
                  : walk_native(runtime, thread, visit, context, error);
}

static struct native_only *new_state(const struct cp_runtime *common)
{
    struct native_only *state = calloc(1, sizeof(*state));
    if (!state)
        return NULL;
    state->backend = (struct cp_backend){
        .name = common->backend->name,
        .limit = common->backend->limit,
        .close = close_runtime,
        .capture = capture,
        .release = release,
        .describe_thread = describe_thread,
        .walk_stack = walk_stack,
    };
    state->runtime = *common;
    state->runtime.backend = &state->backend;
    /* The image's frames are all that there is to show, so they are not folded away as the
     * runtime's. */
    state->runtime.identity.image.range = (struct cp_range){0};
    return state;
}

cp_status cp_native_only_open(const struct cp_runtime *common, struct cp_runtime **runtime,
                              struct clrpeek_error *error)
{
    struct native_only *state = new_state(common);
    if (!state)
        return cp_fail_no_memory(error);
    *runtime = &state->runtime;
    return CLRPEEK_OK;
}

cp_status cp_native_only_stand_in(const struct cp_runtime *common, const char *reason,
                                  struct cp_runtime **runtime, struct clrpeek_error *error)
{
    struct native_only *state = new_state(common);
    if (!state)
        return cp_fail_no_memory(error);
    state->runtime.problem = cp_arena_strdup(&state->texts, reason);
    state->backend.limit = cp_arena_printf(
        &state->texts, "%s; only `stack`, with native frames, %s`files` work on this target",
        reason, common->source->live ? "`dump` and " : "and ");
    if (!state->runtime.problem || !state->backend.limit) {
        close_runtime(&state->runtime);
        return cp_fail_no_memory(error);
    }
    *runtime = &state->runtime;
    return CLRPEEK_OK;
}
