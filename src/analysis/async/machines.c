/* The state machines of async methods. CoreCLR keeps one that is a struct inside its task. Mono
 * boxes it, and in a debug build or an async iterator it is a class. */
#include "analysis/async/async.h"
#include "symbols/awaits.h"

enum {
    STATE_RUNNING = -1,
    WRAPPERS_MAX = 4, /* structs around the reference in a builder or an awaiter */
    HOPS_MAX = 8,     /* from a continuation to its state machine */
};

struct place {
    int32_t state;
    uint32_t il_offset;
    bool has_awaiter;
    const struct cp_field *awaiter;    /* may be NULL even so */
    const struct clrpeek_frame *frame; /* made on first use */
};

struct machine_type {
    struct clrpeek_frame move_next;
    const struct cp_image *image;
    const struct cp_shape *shape;
    /* F# has this in place of a state. It keeps its value while the method runs on, so it tells the
     * line of the last await, and nothing more. */
    const struct cp_field *resumption;
    bool is_iterator;
    struct place elsewhere; /* at no known await */
    struct place *awaits;   /* by state */
    size_t await_count;
};

/* A box, or a machine that is an object of its own. */
struct holder_type {
    struct machine_type *machine; /* NULL for any other type */
    const struct cp_field *boxed; /* NULL unless it is a box */
};

/* A machine that is a class is an object of its own, and its box only refers to it. A box that
 * lacks the field counts too, so that reading it notes the gap. */
static bool is_box(const struct cp_shape *shape)
{
    if (!cp_shape_is(shape, CP_TYPE_MACHINE_BOX))
        return false;
    const struct cp_field *field = cp_shape_field(shape, CP_FIELD_BOXED_MACHINE);
    return !field || field->slot.kind == CP_SLOT_STRUCT;
}

bool cp_async_holds_machine(const struct cp_shape *shape)
{
    return is_box(shape) || (!cp_shape_is(shape, CP_TYPE_TASK) && shape->async_state);
}

static uint64_t reference_in(struct cp_datum datum)
{
    return datum.slot && datum.slot->kind == CP_SLOT_REFERENCE ? cp_datum_bits(datum) : 0;
}

/* The first reference that is not null in a struct, or in one within it, in the field `id`.
 * CP_FIELD_NONE takes any field. */
static uint64_t reference_within(struct cp_datum datum, enum cp_field_id id, unsigned depth)
{
    const struct cp_shape *shape = depth < WRAPPERS_MAX ? cp_datum_shape(datum) : NULL;
    uint64_t found = shape && id ? reference_in(cp_datum_field(datum, id)) : 0;
    for (size_t i = 0; shape && i < shape->field_count && !found; i++) {
        const struct cp_field *field = &shape->fields[i];
        struct cp_datum inner = {datum.runtime, datum.address + field->offset, NULL, &field->slot};
        if (field->slot.kind == CP_SLOT_STRUCT)
            found = reference_within(inner, id, depth + 1);
        else if (!id)
            found = reference_in(inner);
    }
    return found;
}

static struct cp_datum task_of_builder(struct cp_datum builder)
{
    return cp_object_at(builder.runtime, reference_within(builder, CP_FIELD_BUILDER_TASK, 0));
}

uint64_t cp_async_awaited_address(struct cp_datum awaiter)
{
    if (awaiter.slot && awaiter.slot->kind == CP_SLOT_STRUCT)
        return reference_within(awaiter, CP_FIELD_NONE, 0);
    return reference_in(awaiter);
}

struct cp_datum cp_async_awaited_by(struct cp_datum awaiter)
{
    return cp_object_at(awaiter.runtime, cp_async_awaited_address(awaiter));
}

static int compare_places(const void *a, const void *b)
{
    const struct place *left = a, *right = b;
    return (left->state > right->state) - (left->state < right->state);
}

static void list_awaits(struct cp_async_reader *reader, struct machine_type *type)
{
    const char *state_field = (type->shape->async_state ?: type->resumption)->name;
    const struct cp_assembly *assembly = type->image->assembly;
    struct cp_cursor code = cp_cursor_at(cp_assembly_il(assembly, type->move_next.token), 0);
    CP_VECTOR(struct place) found = {0};
    for (struct cp_await at; (type->shape->async_state ? cp_await_next : cp_resumption_next)(
             &code, cp_assembly_metadata(assembly), state_field, &at);) {
        struct place place = {at.state, at.il_offset, .has_awaiter = at.awaiter};
        place.awaiter = at.awaiter ? cp_shape_field_named(type->shape, at.awaiter) : NULL;
        reader->lacks_memory |= !cp_vector_push(&found, place);
    }
    cp_vector_sort(&found, compare_places);
    type->awaits = cp_arena_copy(&reader->arena, found.items, found.count * sizeof(*found.items));
    type->await_count = type->awaits ? found.count : 0;
    reader->lacks_memory |= found.count && !type->awaits;
    cp_vector_deinit(&found);
}

static struct machine_type *type_of(struct cp_async_reader *reader, const struct cp_shape *shape)
{
    struct cp_runtime *runtime = reader->runtime;
    struct machine_type *type = cp_map_get(&reader->machine_types, shape->type);
    if (type)
        return type;
    type = cp_async_remember(reader, &reader->machine_types, shape->type, sizeof(*type));
    if (!type)
        return NULL;
    type->elsewhere.il_offset = type->move_next.native_offset = CLRPEEK_NO_OFFSET;
    type->image =
        runtime->backend->values->find_method(runtime, shape->type, "MoveNext", &type->move_next);
    if (!type->move_next.method)
        type->move_next.method = shape->name;
    type->shape = shape;
    type->is_iterator = cp_shape_field_named(shape, "<>v__promiseOfValueOrEnd"); /* Roslyn's */
    type->resumption = shape->async_state ? NULL : cp_shape_field_named(shape, "ResumptionPoint");
    if (type->image && (shape->async_state || type->resumption))
        list_awaits(reader, type);
    return type;
}

static const struct holder_type *holder_type_of(struct cp_async_reader *reader,
                                                const struct cp_shape *shape)
{
    struct cp_runtime *runtime = reader->runtime;
    struct holder_type *type = cp_map_get(&reader->holder_types, shape->type);
    if (type)
        return type;
    type = cp_async_remember(reader, &reader->holder_types, shape->type, sizeof(*type));
    if (!type || !cp_async_holds_machine(shape))
        return type;
    const struct cp_shape *machine = shape;
    if (is_box(shape)) {
        type->boxed = cp_shape_field(shape, CP_FIELD_BOXED_MACHINE);
        machine = type->boxed ? cp_slot_shape(runtime, &type->boxed->slot) : NULL;
        if (!type->boxed)
            cp_note_missing_field(runtime, shape, CP_FIELD_BOXED_MACHINE);
    }
    if (machine)
        type->machine = type_of(reader, machine);
    else
        cp_note_gap(runtime->notes, CP_VALUES_MISSING, "the state machine in %s cannot be read",
                    shape->name ? shape->name : "a task");
    return type;
}

static struct place *place_of(struct machine_type *type, int32_t state)
{
    struct place key = {.state = state};
    struct place *found = type->await_count ? bsearch(&key, type->awaits, type->await_count,
                                                      sizeof(key), compare_places)
                                            : NULL;
    return found ? found : &type->elsewhere;
}

static const struct clrpeek_frame *frame_at(struct cp_async_reader *reader,
                                            const struct machine_type *type, struct place *place)
{
    if (!place->frame) {
        struct clrpeek_frame frame = type->move_next;
        frame.il_offset = place->il_offset;
        if (type->image && !reader->skips_lines)
            cp_image_find_line(type->image, &frame, reader->runtime->notes);
        if (!type->shape->async_state && place == &type->elsewhere && !reader->skips_lines) {
            frame.line_problem = type->resumption ? "it has not reached an await"
                                                  : "its state machine is of no known compiler";
            cp_note_gap(reader->runtime->notes, CP_LINES_MISSING, "%s has no line: %s",
                        frame.method ? frame.method : "an async method", frame.line_problem);
        }
        place->frame = cp_async_frame(reader, &frame);
    }
    return place->frame;
}

/* CoreCLR zeroes the machine in a box that has finished, which then looks like one at its first
 * await. A box from a pool is no task, but its builder refers to it while it is in use. */
static bool is_pending(struct cp_datum holder, bool is_boxed, struct cp_datum task, int64_t state)
{
    if (task.address != holder.address && cp_async_is_complete(task))
        return false;
    if (is_boxed || state == STATE_RUNNING)
        return task.shape && state >= STATE_RUNNING;
    return state >= 0;
}

bool cp_async_call_read(struct cp_async_reader *reader, struct cp_datum holder,
                        struct cp_async_call *call)
{
    const struct holder_type *held = holder_type_of(reader, holder.shape);
    struct machine_type *type = held ? held->machine : NULL;
    if (!type)
        return false;
    const struct cp_shape *shape = type->shape;
    struct cp_datum machine = holder;
    if (held->boxed)
        machine = (struct cp_datum){holder.runtime, holder.address + held->boxed->offset, NULL,
                                    &held->boxed->slot};
    struct cp_datum task = cp_is_instance(holder, CP_TYPE_TASK)
                               ? holder
                               : task_of_builder(cp_datum_member(machine, shape->async_builder));
    struct cp_datum state_field = cp_datum_member(machine, shape->async_state);
    /* A state that cannot be read must not pass for the first await. */
    if (shape->async_state && !cp_datum_exists(state_field)) {
        cp_note_gap(reader->runtime->notes, CP_VALUES_MISSING, "the state of %s cannot be read",
                    type->move_next.method ? type->move_next.method : "an async method");
        return false;
    }
    int32_t state = (int32_t)cp_datum_bits(state_field);
    if (!is_pending(holder, held->boxed, task, state))
        return false;

    struct place *place = place_of(
        type, type->resumption ? (int32_t)cp_datum_bits(cp_datum_member(machine, type->resumption))
                               : state);
    *call = (struct cp_async_call){
        .frame = frame_at(reader, type, place),
        .task = task.address,
        .is_running = state == STATE_RUNNING,
        .is_source = type->is_iterator || (task.shape && !cp_is_instance(task, CP_TYPE_TASK)),
        .awaiter = cp_datum_member(machine, place->awaiter),
    };
    call->outermost = call->frame;
    if (!call->is_running && cp_datum_exists(state_field) && !place->has_awaiter)
        cp_note_gap(reader->runtime->notes, CP_WAITS_UNKNOWN, "cannot tell at which await %s is",
                    type->move_next.method ? type->move_next.method : "an async method");
    return call->frame;
}

bool cp_async_foreign_call_read(struct cp_async_reader *reader, struct cp_datum task,
                                struct cp_async_call *call)
{
    if (!cp_is_instance(task, CP_TYPE_MACHINE_BOX) || is_box(task.shape))
        return false;
    struct cp_datum machine = cp_datum_follow(task, CP_FIELD_BOXED_MACHINE);
    struct machine_type *type = machine.shape && !cp_async_holds_machine(machine.shape)
                                    ? type_of(reader, machine.shape)
                                    : NULL;
    if (!type)
        return false;
    const struct clrpeek_frame *frame = frame_at(reader, type, &type->elsewhere);
    *call = (struct cp_async_call){frame, frame, task.address, .awaiter.runtime = task.runtime};
    return frame;
}

bool cp_async_call_of_task(struct cp_async_reader *reader, struct cp_datum task,
                           struct cp_async_call *call)
{
    if (cp_is_instance(task, CP_TYPE_CHAIN_TASK))
        return !cp_async_is_complete(task) && cp_async_chain_read(reader, task, call);
    struct cp_datum holder =
        is_box(task.shape) ? task : cp_datum_follow(task, CP_FIELD_BOXED_MACHINE);
    return holder.shape && !cp_async_is_complete(task) && cp_async_holds_machine(holder.shape) &&
           cp_async_call_read(reader, holder, call);
}

struct cp_datum cp_async_resumed_by(struct cp_datum continuation)
{
    struct cp_datum object = continuation;
    for (unsigned i = 0; i < HOPS_MAX && object.shape; i++) {
        if (cp_is_instance(object, CP_TYPE_TASK) || cp_async_holds_machine(object.shape))
            return object;
        bool is_delegate = cp_is_instance(object, CP_TYPE_DELEGATE);
        object = cp_datum_follow(object, is_delegate ? CP_FIELD_DELEGATE_TARGET
                                                     : CP_FIELD_WRAPPED_CONTINUATION);
    }
    return cp_object_at(continuation.runtime, 0);
}

bool cp_async_call_resumed_by(struct cp_async_reader *reader, struct cp_datum continuation,
                              struct cp_async_call *call)
{
    struct cp_datum object = cp_async_resumed_by(continuation);
    if (cp_is_instance(object, CP_TYPE_TASK))
        return cp_async_call_of_task(reader, object, call);
    return object.shape && cp_async_call_read(reader, object, call);
}

bool cp_async_is_ready(const struct cp_async_call *call)
{
    return call->is_queued ||
           (!call->is_running && cp_async_is_complete(cp_async_awaited_by(call->awaiter)));
}

/* A state machine does not tell which value ConfigureAwait was given. */
bool cp_async_wants_context(const struct cp_async_call *call)
{
    if (call->is_runtime_async)
        return call->captured_context;
    return !cp_shape_is(cp_datum_shape(call->awaiter), CP_TYPE_CONFIGURED_AWAITER);
}
