#include "analysis/async/callers.h"

enum {
    /* From a stub to its dispatcher. A debugger or a tracer puts up to three frames between. */
    DISPATCHER_DISTANCE_MAX = 4,
};

/* The JIT places an await at the helper's call, or earlier in its statement. */
static void find_await(struct cp_suspension *suspension)
{
    const struct cp_assembly *assembly = suspension->image->assembly;
    struct cp_cursor code = cp_cursor_at(cp_assembly_il(assembly, suspension->frame.token), 0);
    size_t count = 0;
    for (struct cp_runtime_await each;
         cp_runtime_await_next(&code, cp_assembly_metadata(assembly), &each); count++) {
        if (!suspension->has_await && each.il_offset >= suspension->frame.il_offset) {
            suspension->await = each;
            suspension->has_await = true;
        }
    }
    suspension->is_only_await = count == 1;
}

struct cp_suspension cp_suspension_at(struct cp_runtime *runtime, uint64_t pc)
{
    struct cp_suspension found = {0};
    found.image = runtime->backend->continuations->describe(runtime, pc, &found.frame);
    if (!found.image)
        return found;
    const struct cp_metadata *metadata = cp_assembly_metadata(found.image->assembly);
    /* Hot reload may have added the method. */
    if (!cp_metadata_has(metadata, found.frame.token))
        return found;
    found.only_passes_on =
        !cp_is_runtime_async(metadata, found.frame.token) ||
        cp_is_async_helpers(metadata, cp_metadata_declaring_type(metadata, found.frame.token));
    find_await(&found);
    return found;
}

cp_status cp_callers_read(struct cp_runtime *runtime, uint64_t first, size_t limit,
                          cp_callers *callers)
{
    callers->count = 0;
    for (struct cp_continuation each = {.next = first}; each.next;) {
        uint64_t object = each.next;
        /* A cycle comes back to the one that is halfway. */
        bool repeats = callers->count && callers->items[callers->count / 2].object == object;
        if (repeats || !runtime->backend->continuations->read(runtime, object, &each))
            return CLRPEEK_CORRUPT;
        if (callers->count == limit)
            return CLRPEEK_LIMIT;
        if (!cp_vector_push(callers, (struct cp_caller){object, each.pc}))
            return CLRPEEK_NO_MEMORY;
    }
    return CLRPEEK_OK;
}

enum cp_resumption_event cp_resumption_step(struct cp_runtime *runtime,
                                            struct cp_resumption *resumption,
                                            const struct cp_frame *frame, const char *name,
                                            size_t position)
{
    const struct cp_continuation_ops *ops = runtime->backend->continuations;
    if (!ops || frame->kind != CLRPEEK_FRAME_MANAGED)
        return CP_RESUMPTION_NONE;
    if (frame->flags & CLRPEEK_FRAME_FUNCLET)
        resumption->handler = frame->method;
    /* A stub that is the innermost frame has called no method. */
    if (position && cp_is_resume_stub(runtime, name)) {
        resumption->stub = position;
        resumption->frames_left = DISPATCHER_DISTANCE_MAX;
        return CP_RESUMPTION_NONE;
    }
    if (!resumption->frames_left)
        return CP_RESUMPTION_NONE;
    if (!ops->find_dispatch(runtime, frame, &resumption->dispatch))
        return --resumption->frames_left ? CP_RESUMPTION_NONE : CP_RESUMPTION_UNKNOWN;
    resumption->frames_left = 0;
    /* The dispatcher's own catch moves on along the chain, while the thrower is still in sight. */
    return resumption->handler == frame->method ? CP_RESUMPTION_UNKNOWN : CP_RESUMPTION_FOUND;
}
