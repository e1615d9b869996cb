/* The chains of runtime-async methods. It mirrors RuntimeAsyncTask in AsyncHelpers.CoreCLR.cs.
 *
 * A chain is read from its task, because continuations that have been resumed stay on the heap and
 * look the same. The task refers to the chain's head. That is a record of what is awaited, or else
 * the innermost method, which either has a custom awaiter or is queued to go on. A task with no
 * head is running, and its chain is found from the stack of the thread that runs it. */
#include <stdio.h>

#include "analysis/async/async.h"
#include "analysis/frames.h"
#include "runtime/cache.h"
#include "symbols/csharp_names.h"

enum {
    CONTINUATION_MAX = 100 * 1000 * 1000
};

struct place {
    struct cp_suspension suspension;
    const struct clrpeek_frame *frame; /* NULL if the method is not shown */
    const char *awaiter_type;          /* named on first use */
};

struct running {
    const struct clrpeek_frame *frame;
    uint64_t caller;
};

static struct place *place_at(struct cp_async_reader *reader, uint64_t pc)
{
    struct place *place = cp_map_get(&reader->suspensions, pc);
    if (place || !(place = cp_async_remember(reader, &reader->suspensions, pc, sizeof(*place))))
        return place;
    place->suspension = cp_suspension_at(reader->runtime, pc);
    struct clrpeek_frame frame = place->suspension.frame;
    if (place->suspension.only_passes_on)
        return place;
    if (!frame.method)
        cp_note_gap(reader->runtime->notes, CP_NAMES_MISSING, "some async methods have no name");
    frame.pc = frame.flags = 0;
    frame.native_offset = CLRPEEK_NO_OFFSET;
    /* Each tier of a method's code puts the same await at an offset of its own. */
    if (place->suspension.has_await && frame.il_offset != CLRPEEK_NO_OFFSET)
        frame.il_offset = place->suspension.await.il_offset;
    place->frame = cp_async_frame(reader, &frame);
    return place;
}

/* ---- Tasks that are running ---- */

struct search {
    struct cp_async_reader *reader;
    struct cp_map records; /* by method */
    struct cp_resumption resumption;
    CP_VECTOR(const struct clrpeek_frame *) frames; /* of the current thread's methods */
};

static const struct clrpeek_frame *record_of(struct search *search, const struct cp_frame *frame)
{
    struct clrpeek_frame *record = cp_map_get(&search->records, frame->method);
    if (record || !(record = cp_async_remember(search->reader, &search->records, frame->method,
                                               sizeof(*record))))
        return record;
    struct cp_frame method = {.kind = frame->kind, .method = frame->method};
    *record = cp_frame_describe(search->reader->runtime, &method, 0);
    return record;
}

static cp_status note_dispatch(void *context, const struct cp_frame *frame)
{
    struct search *search = context;
    struct cp_async_reader *reader = search->reader;
    if (frame->kind != CLRPEEK_FRAME_MANAGED || !frame->method)
        return CLRPEEK_OK;
    const struct clrpeek_frame *record = record_of(search, frame);
    if (!record || !cp_vector_push(&search->frames, record))
        return CLRPEEK_NO_MEMORY;
    const struct cp_dispatch *dispatch = &search->resumption.dispatch;
    if (cp_resumption_step(reader->runtime, &search->resumption, frame, record->method,
                           search->frames.count - 1) != CP_RESUMPTION_FOUND ||
        !dispatch->is_captured)
        return CLRPEEK_OK;
    struct running *running =
        cp_async_remember(reader, &reader->running, dispatch->task, sizeof(*running));
    if (!running)
        return CLRPEEK_NO_MEMORY;
    running->frame = cp_async_frame(reader, search->frames.items[search->resumption.stub - 1]);
    running->caller = dispatch->caller;
    return CLRPEEK_OK;
}

/* What is wrong with a stack matters only if a task is then not found, which is noted. */
static void list_running(struct cp_async_reader *reader)
{
    struct cp_runtime *runtime = reader->runtime;
    struct search search = {.reader = reader};
    CP_NOTES_SCOPE(scope, runtime);
    CP_FOR_EACH(thread, &runtime->snapshot->threads) {
        struct clrpeek_error ignored;
        search.resumption = (struct cp_resumption){0};
        search.frames.count = 0;
        reader->lacks_memory |=
            runtime->backend->walk_stack(runtime, thread, note_dispatch, &search, &ignored) ==
            CLRPEEK_NO_MEMORY;
    }
    cp_notes_deinit(&scope.notes);
    cp_map_deinit(&search.records);
    cp_vector_deinit(&search.frames);
    reader->has_running = true;
}

/* ---- Chains ---- */

static void add_link(struct cp_async_reader *reader, const struct clrpeek_frame *frame,
                     uint64_t object)
{
    if (frame)
        reader->lacks_memory |=
            !cp_vector_push(&reader->chain, (struct cp_async_link){frame, object});
}

const struct clrpeek_frame *cp_async_unknown_frame(struct cp_async_reader *reader,
                                                   const char *reason)
{
    struct clrpeek_frame frame = cp_blank_frame(CLRPEEK_FRAME_MANAGED, 0);
    frame.method = "[unknown async methods]";
    cp_note_gap(reader->runtime->notes, CP_WAITS_UNKNOWN, "some async methods are unknown: %s",
                reason);
    return cp_async_frame(reader, &frame);
}

static void add_unknown(struct cp_async_reader *reader, uint64_t task, const char *reason)
{
    add_link(reader, cp_async_unknown_frame(reader, reason), task);
}

static void add_methods(struct cp_async_reader *reader, uint64_t task, uint64_t first)
{
    /* Sound chains share no continuation, so only damage makes them long again and again. */
    size_t limit = CONTINUATION_MAX - reader->continuation_count;
    cp_status status = cp_callers_read(reader->runtime, first, limit, &reader->callers);
    reader->continuation_count += reader->callers.count;
    reader->lacks_memory |= status == CLRPEEK_NO_MEMORY;
    CP_FOR_EACH(caller, &reader->callers) {
        const struct place *place = place_at(reader, caller->pc);
        add_link(reader, place ? place->frame : NULL, caller->object);
    }
    if (status == CLRPEEK_LIMIT)
        add_unknown(reader, task, "there are more than 100 million continuations");
    else if (status)
        add_unknown(reader, task, "a chain of continuations is damaged or cannot be read");
}

static void read_running(struct cp_async_reader *reader, struct cp_async_call *call)
{
    call->is_running = true;
    if (!reader->has_running)
        list_running(reader);
    const struct running *running = cp_map_get(&reader->running, call->task);
    if (!running) {
        add_unknown(reader, call->task, "a thread is just starting, resuming or suspending them");
        return;
    }
    add_link(reader, running->frame, call->task);
    add_methods(reader, call->task, running->caller);
}

/* As the method declares it, since an optimised one may not save it. */
static const char *name_local_type(struct cp_async_reader *reader, const struct cp_suspension *at)
{
    const struct cp_assembly *assembly = at->image->assembly;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    struct cp_sig_locals locals;
    if (cp_sig_decode_locals(cp_assembly_local_signature(assembly, at->frame.token), &scratch,
                             &locals) != CLRPEEK_OK ||
        at->await.awaiter_local >= locals.count)
        return NULL;
    struct cp_name_scope scope = {.metadata = cp_assembly_metadata(assembly),
                                  .method = at->frame.token};
    scope.type = cp_metadata_declaring_type(scope.metadata, scope.method);
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_name_sig_type(&name, &scope, &locals.types[at->await.awaiter_local]);
    return cp_text_keep(&name, reader->runtime->arena);
}

/* Only the continuation of an awaited call says where it is to go on. That is the head once the
 * call has returned, if it could not go on there and then. */
static void read_method_head(struct cp_async_reader *reader, struct cp_datum head,
                             struct cp_async_call *call)
{
    uint64_t flags = cp_datum_number_or_zero(head, CP_FIELD_CONTINUATION_FLAGS);
    call->is_queued =
        flags & (CP_CONTINUES_ON_POOL | CP_CONTINUES_ON_CONTEXT | CP_CONTINUES_ON_SCHEDULER);
    call->captured_context = flags & CP_CONTINUES_ON_CONTEXT;
    if (call->is_queued || !reader->callers.count)
        return;
    struct place *place = place_at(reader, reader->callers.items[0].pc);
    const struct cp_suspension *at = place ? &place->suspension : NULL;
    if (!at || !at->has_await || at->await.awaiter_local == CP_NO_LOCAL)
        return;
    char field[sizeof("local65535")];
    snprintf(field, sizeof(field), CP_UNNAMED_LOCAL, (uint32_t)(uint16_t)at->await.awaiter_local);
    call->awaiter = cp_datum_member(head, cp_shape_field_named(head.shape, field));
    if (!place->awaiter_type)
        place->awaiter_type = name_local_type(reader, at);
    call->awaiter_type = place->awaiter_type;
    call->is_queued = cp_classlib_names_type(cp_classlib_of(reader->runtime), CP_TYPE_YIELD_AWAITER,
                                             call->awaiter_type);
}

bool cp_async_chain_read(struct cp_async_reader *reader, struct cp_datum task,
                         struct cp_async_call *call)
{
    struct cp_datum field = cp_datum_field(task, CP_FIELD_CHAIN_HEAD);
    struct cp_datum head = cp_datum_object(field);
    *call = (struct cp_async_call){
        .task = task.address, .awaiter.runtime = task.runtime, .is_runtime_async = true};
    reader->chain.count = 0;
    if (cp_datum_exists(field) && !cp_datum_bits(field)) {
        read_running(reader, call);
    } else if (cp_is_instance(head, CP_TYPE_TASK_HEAD) ||
               cp_is_instance(head, CP_TYPE_SOURCE_HEAD)) {
        add_methods(reader, task.address,
                    cp_datum_number_or_zero(head, CP_FIELD_CONTINUATION_NEXT));
        call->await_record = head.address;
        call->awaiter = cp_datum_field(head, CP_FIELD_HEAD_AWAITED);
        call->captured_context = cp_is_instance(cp_datum_follow(head, CP_FIELD_HEAD_CONTEXT),
                                                CP_TYPE_SYNCHRONIZATION_CONTEXT);
    } else if (cp_is_instance(head, CP_TYPE_CONTINUATION)) {
        add_methods(reader, task.address, head.address);
        read_method_head(reader, head, call);
    }
    if (!reader->chain.count)
        add_unknown(reader, task.address, "a chain of continuations is damaged or cannot be read");
    if (!reader->chain.count)
        return false;
    call->frame = reader->chain.items[0].frame;
    call->outermost = reader->chain.items[reader->chain.count - 1].frame;
    return true;
}
