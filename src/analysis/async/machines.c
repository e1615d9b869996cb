/* The state machines of async methods. CoreCLR keeps one that is a struct inside its task. Mono
 * boxes it, and in a debug build or an async iterator it is a class. */
#include "analysis/async/async.h"
#include "symbols/awaits.h"

enum {
    STATE_RUNNING = -1,
    WRAPPERS_MAX = 4, /* structs around the reference in a builder or an awaiter */
    HOPS_MAX = 8,     /* from a continuation to its state machine */
};

static const char STATE[] = "<>1__state|$PC";
static const char BUILDER[] = "<>t__builder|$builder";

struct place {
    int32_t state;
    uint32_t il_offset;
    const char *awaiter;
    const struct clrpeek_frame *frame; /* made on first use */
};

struct machine_type {
    struct clrpeek_frame move_next;
    const struct cp_image *image;
    struct place elsewhere; /* at no known await */
    struct place *awaits;   /* by state */
    size_t await_count;
};

static const struct cp_field *inner_machine(const struct cp_shape *shape)
{
    if (!strstr(shape->definition, "StateMachineBox"))
        return NULL;
    const struct cp_field *field = cp_shape_field(shape, "StateMachine");
    return field && field->slot.kind == CP_SLOT_STRUCT ? field : NULL;
}

bool cp_async_holds_machine(const struct cp_shape *shape)
{
    return inner_machine(shape) || (cp_shape_field(shape, STATE) && cp_shape_field(shape, BUILDER));
}

const struct cp_shape *cp_async_shape_of(struct cp_datum datum)
{
    const struct cp_shape *shape = datum.shape;
    if (datum.slot && datum.slot->kind == CP_SLOT_STRUCT &&
        datum.runtime->backend->values->shape(datum.runtime, datum.slot->type, &shape, NULL))
        return NULL;
    return shape;
}

/* The first object that a struct, or one within it, refers to by a field named `name`. NULL takes
 * any field. */
static struct cp_datum object_within(struct cp_datum datum, const char *name, unsigned depth)
{
    const struct cp_shape *shape = depth < WRAPPERS_MAX ? cp_async_shape_of(datum) : NULL;
    struct cp_datum found = {.runtime = datum.runtime};
    for (size_t i = 0; shape && i < shape->field_count && !found.shape; i++) {
        const struct cp_field *field = &shape->fields[i];
        struct cp_datum inner = {datum.runtime, datum.address + field->offset, NULL, &field->slot};
        if (field->slot.kind == CP_SLOT_STRUCT)
            found = object_within(inner, name, depth + 1);
        else if (!name || strcmp(field->name, name) == 0)
            found = cp_datum_object(inner);
    }
    return found;
}

struct cp_datum cp_async_awaited_by(struct cp_datum awaiter)
{
    if (awaiter.slot && awaiter.slot->kind == CP_SLOT_STRUCT)
        return object_within(awaiter, NULL, 0);
    return cp_datum_object(awaiter);
}

static int compare_places(const void *a, const void *b)
{
    const struct place *left = a, *right = b;
    return (left->state > right->state) - (left->state < right->state);
}

static void list_awaits(struct cp_async_graph *graph, struct machine_type *type,
                        const char *state_field)
{
    const struct cp_assembly *assembly = type->image->assembly;
    struct cp_cursor code = cp_cursor_at(cp_assembly_il(assembly, type->move_next.token), 0);
    CP_VECTOR(struct place) found = {0};
    for (struct cp_await at;
         cp_await_next(&code, cp_assembly_metadata(assembly), state_field, &at);)
        graph->lacks_memory |=
            !cp_vector_push(&found, (struct place){at.state, at.il_offset, at.awaiter, NULL});
    cp_vector_sort(&found, compare_places);
    type->awaits = cp_arena_copy(&graph->arena, found.items, found.count * sizeof(*found.items));
    type->await_count = type->awaits ? found.count : 0;
    graph->lacks_memory |= found.count && !type->awaits;
    cp_vector_deinit(&found);
}

static struct machine_type *type_of(struct cp_async_graph *graph, const struct cp_shape *shape)
{
    struct cp_runtime *runtime = graph->runtime;
    struct machine_type *type = cp_map_get(&graph->machine_types, shape->type);
    if (type)
        return type;
    type = cp_async_remember(graph, &graph->machine_types, shape->type, sizeof(*type));
    if (!type)
        return NULL;
    type->elsewhere.il_offset = type->move_next.native_offset = CLRPEEK_NO_OFFSET;
    type->image =
        runtime->backend->values->find_method(runtime, shape->type, "MoveNext", &type->move_next);
    if (!type->move_next.method)
        type->move_next.method = shape->name;
    const struct cp_field *state = cp_shape_field(shape, STATE);
    if (type->image && state)
        list_awaits(graph, type, state->name);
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

static const struct clrpeek_frame *frame_at(struct cp_async_graph *graph,
                                            const struct machine_type *type, struct place *place)
{
    if (!place->frame) {
        struct clrpeek_frame frame = type->move_next;
        frame.il_offset = place->il_offset;
        if (type->image && !graph->skips_lines)
            cp_image_find_line(type->image, &frame, graph->runtime->notes);
        place->frame = cp_async_frame(graph, &frame);
    }
    return place->frame;
}

/* CoreCLR zeroes the machine in a box that has finished, which then looks like one at its first
 * await. A box from a pool is no task, but its builder refers to it while it is in use. */
static bool is_pending(struct cp_datum holder, struct cp_datum task, int64_t state)
{
    if (task.address != holder.address && cp_async_is_complete(task))
        return false;
    if (inner_machine(holder.shape) || state == STATE_RUNNING)
        return task.shape && state >= STATE_RUNNING;
    return state >= 0;
}

bool cp_async_call_read(struct cp_async_graph *graph, struct cp_datum holder,
                        struct cp_async_call *call)
{
    bool is_box = inner_machine(holder.shape);
    struct cp_datum machine = is_box ? cp_datum_field(holder, "StateMachine") : holder;
    struct cp_datum task = is_box && cp_async_is_task(graph->runtime, holder.shape)
                               ? holder
                               : object_within(cp_datum_field(machine, BUILDER), "m_task", 0);
    struct cp_datum state_field = cp_datum_field(machine, STATE);
    int32_t state = (int32_t)cp_datum_bits(state_field);
    if (!is_pending(holder, task, state))
        return false;
    const struct cp_shape *shape = cp_async_shape_of(machine);
    if (!shape)
        cp_note_gap(graph->runtime->notes, "the state machine in %s cannot be read",
                    holder.shape->name ? holder.shape->name : "a task");
    struct machine_type *type = shape ? type_of(graph, shape) : NULL;
    if (!type)
        return false;

    struct place *place = place_of(type, state);
    *call = (struct cp_async_call){
        .frame = frame_at(graph, type, place),
        .task = task.address,
        .is_running = state == STATE_RUNNING,
        .awaiter = cp_datum_field(machine, place->awaiter ? place->awaiter : ""),
    };
    if (!call->is_running && cp_datum_exists(state_field) && !place->awaiter)
        cp_note_gap(graph->runtime->notes, "cannot tell at which await %s is",
                    type->move_next.method ? type->move_next.method : "an async method");
    return call->frame;
}

bool cp_async_call_of_task(struct cp_async_graph *graph, struct cp_datum task,
                           struct cp_async_call *call)
{
    struct cp_datum holder = task.shape && inner_machine(task.shape)
                                 ? task
                                 : cp_datum_object(cp_datum_field(task, "StateMachine"));
    return holder.shape && !cp_async_is_complete(task) && cp_async_holds_machine(holder.shape) &&
           cp_async_call_read(graph, holder, call);
}

bool cp_async_call_resumed_by(struct cp_async_graph *graph, struct cp_datum continuation,
                              struct cp_async_call *call)
{
    static const char NEXT[] =
        "m_action|_target|m_target|_continuation|m_continuation|m_stateMachine";
    struct cp_datum object = continuation;
    for (unsigned i = 0; i < HOPS_MAX && object.shape; i++) {
        if (cp_async_is_task(graph->runtime, object.shape))
            return cp_async_call_of_task(graph, object, call);
        if (cp_async_holds_machine(object.shape))
            return cp_async_call_read(graph, object, call);
        /* The program's own classes may have fields of these names. */
        if (!object.shape->name || !cp_starts_with(object.shape->name, "System."))
            break;
        object = cp_datum_object(cp_datum_field(object, NEXT));
    }
    return false;
}
