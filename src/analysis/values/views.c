#include "analysis/values/views.h"

#include <inttypes.h>

#include "analysis/values/texts.h"

enum {
    TRACE_MAX = 10 * 1000
};

/* ---- Collections ---- */

/* NULL unless it is an array with several dimensions, or that does not start at 0. */
static const char *index_name(struct cp_value_reader *reader, struct cp_datum array, uint64_t flat)
{
    uint32_t rank = array.shape->rank;
    struct cp_dimension dimensions[CP_RANK_MAX];
    if (!rank ||
        array.runtime->backend->values->dimensions(array.runtime, array.address, array.shape,
                                                   dimensions, NULL) != CLRPEEK_OK ||
        (rank == 1 && !dimensions[0].lower_bound))
        return NULL;
    int64_t indexes[CP_RANK_MAX];
    for (uint32_t i = rank; i-- > 0;) {
        uint64_t length = cp_max(dimensions[i].length, 1);
        indexes[i] = (int64_t)(flat % length) + dimensions[i].lower_bound;
        flat /= length;
    }
    CP_AUTO_TEXT struct cp_text text = {0};
    for (uint32_t i = 0; i < rank; i++)
        cp_text_printf(&text, "%s%" PRId64, i ? "," : "", indexes[i]);
    return text.data ? cp_value_text(reader, "[%s]", text.data) : NULL;
}

static struct clrpeek_value *read_call(struct cp_value_reader *reader, struct cp_datum delegate)
{
    if (!delegate.shape)
        return cp_value_of_datum(reader, delegate);
    struct clrpeek_value *call = cp_value_new(reader, CLRPEEK_VALUE_CALL);
    call->text =
        reader->runtime->backend->values->delegate_method(reader->runtime, delegate.address);
    /* In CoreCLR, a delegate to a static method is its own target. */
    struct cp_datum target = cp_datum_field(delegate, CP_FIELD_DELEGATE_TARGET);
    if (cp_datum_bits(target) && cp_datum_bits(target) != delegate.address)
        call->target = cp_value_of_datum(reader, target);
    return call;
}

struct clrpeek_value *cp_value_of_next_item(struct cp_value_reader *reader,
                                            struct cp_collection *walk)
{
    uint64_t position = walk->given;
    struct cp_item item = cp_collection_next(walk);
    if (walk->kind == CLRPEEK_VALUE_DELEGATE)
        return read_call(reader, item.value);
    const struct clrpeek_value *key =
        walk->kind == CLRPEEK_VALUE_DICTIONARY ? cp_value_of_datum(reader, item.key) : NULL;
    struct clrpeek_value *value = cp_value_of_datum(reader, item.value);
    value->key = key;
    value->name = index_name(reader, walk->object, position);
    return value;
}

static void open_collection(struct cp_value_reader *reader, struct cp_view *view,
                            struct clrpeek_value *value, struct cp_value_list *fields CP_UNUSED)
{
    struct cp_value_list items = {0};
    while (cp_collection_has_more(&view->walk) && cp_value_list_has_room(reader, &items))
        cp_value_list_add(reader, &items, cp_value_of_next_item(reader, &view->walk));
    cp_value_set_items(reader, value, &items);
}

/* Of the library's fields that are left out, those that say something are put back. */
static void add_if_set(struct cp_value_reader *reader, struct cp_datum object, enum cp_field_id id,
                       struct cp_value_list *fields)
{
    struct cp_datum field = cp_datum_field(object, id);
    if (!field.slot || (field.slot->kind == CP_SLOT_REFERENCE && !cp_datum_bits(field)))
        return;
    struct clrpeek_value *shown = cp_value_of_datum(reader, field);
    shown->name = cp_shape_field(object.shape, id)->name;
    cp_value_list_add(reader, fields, shown);
}

/* ---- Exceptions ---- */

static bool measure_exception(struct cp_value_reader *reader, struct cp_datum exception,
                              struct clrpeek_value *value)
{
    struct cp_datum message = cp_datum_field(exception, CP_FIELD_EXCEPTION_MESSAGE);
    value->text = cp_datum_string(message, reader->limits.max_characters);
    if (cp_datum_length(message) > reader->limits.max_characters)
        value->flags |= CLRPEEK_VALUE_CUT;
    value->kind = CLRPEEK_VALUE_EXCEPTION;
    return value->text || (cp_datum_exists(message) && !cp_datum_bits(message));
}

struct trace {
    struct cp_value_reader *reader;
    CP_VECTOR(const struct clrpeek_frame *) frames;
};

static cp_status add_frame(void *context, const struct clrpeek_frame *frame)
{
    struct trace *trace = context;
    if (trace->frames.count == TRACE_MAX)
        return CLRPEEK_LIMIT;
    trace->reader->spent++;
    const struct clrpeek_frame *kept =
        cp_arena_copy(trace->reader->runtime->arena, frame, sizeof(*frame));
    return kept && cp_vector_push(&trace->frames, kept) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static void open_exception(struct cp_value_reader *reader, struct cp_view *view,
                           struct clrpeek_value *value, struct cp_value_list *fields)
{
    struct cp_datum exception = view->object;
    struct cp_runtime *runtime = reader->runtime;
    struct trace trace = {.reader = reader};
    struct clrpeek_error error = {.message = "it is too long"};
    if (runtime->backend->values->exception_trace(runtime, exception.address, add_frame, &trace,
                                                  &error) != CLRPEEK_OK)
        cp_note_gap(runtime->notes, CP_VALUES_MISSING, "an exception's trace is partial: %s",
                    error.message);
    value->trace = cp_arena_copy(runtime->arena, trace.frames.items,
                                 trace.frames.count * sizeof(*trace.frames.items));
    value->trace_count = value->trace ? trace.frames.count : 0;
    cp_vector_deinit(&trace.frames);

    add_if_set(reader, exception, CP_FIELD_EXCEPTION_REMOTE_TRACE, fields);
    add_if_set(reader, exception, CP_FIELD_EXCEPTION_INNER, fields);
}

/* ---- Tasks ---- */

/* As Task.Status decides. */
static bool measure_task(struct cp_value_reader *reader CP_UNUSED, struct cp_datum task,
                         struct clrpeek_value *value)
{
    static const struct {
        uint32_t flag;
        const char *name;
    } STATUSES[] = {
        {CP_TASK_FAULTED, "Faulted"},
        {CP_TASK_CANCELED, "Canceled"},
        {CP_TASK_RAN_TO_COMPLETION, "RanToCompletion"},
        {CP_TASK_WAITING_ON_CHILDREN, "WaitingForChildrenToComplete"},
        {CP_TASK_DELEGATE_INVOKED, "Running"},
        {CP_TASK_STARTED, "WaitingToRun"},
        {CP_TASK_WAITING_FOR_ACTIVATION, "WaitingForActivation"},
    };
    uint64_t flags;
    if (!cp_datum_number(task, CP_FIELD_TASK_FLAGS, &flags))
        return false;
    size_t i = 0;
    while (i < CP_COUNT_OF(STATUSES) && !(flags & STATUSES[i].flag))
        i++;
    value->text = i < CP_COUNT_OF(STATUSES) ? STATUSES[i].name : "Created";
    return true;
}

static void open_task(struct cp_value_reader *reader, struct cp_view *view,
                      struct clrpeek_value *value CP_UNUSED, struct cp_value_list *fields)
{
    struct cp_datum task = view->object;
    struct cp_datum holder =
        cp_datum_field(cp_datum_field(task, CP_FIELD_TASK_EXTRAS), CP_FIELD_TASK_FAULT_HOLDER);
    struct cp_collection faults;
    if (cp_collection_open(cp_datum_follow(holder, CP_FIELD_FAULTS), &faults) ==
        CP_COLLECTION_OPEN) {
        while (cp_collection_has_more(&faults) && faults.given < reader->limits.max_nested_items &&
               !cp_value_reader_is_spent(reader)) {
            struct cp_datum fault = cp_collection_next(&faults).value;
            struct clrpeek_value *shown =
                cp_value_of_datum(reader, cp_datum_field(fault, CP_FIELD_DISPATCHED_EXCEPTION));
            shown->name = faults.length == 1
                              ? "Exception"
                              : cp_value_text(reader, "Exception %" PRIu64 " of %" PRIu64,
                                              faults.given, faults.length) ?: "";
            cp_value_list_add(reader, fields, shown);
        }
    }
    add_if_set(reader, task, CP_FIELD_TASK_DELEGATE, fields);
    add_if_set(reader, task, CP_FIELD_TASK_STATE, fields);
    uint64_t flags = cp_datum_number_or_zero(task, CP_FIELD_TASK_FLAGS);
    if (flags & CP_TASK_RAN_TO_COMPLETION)
        add_if_set(reader, task, CP_FIELD_TASK_RESULT, fields);
    /* Once it is complete, this is only a marker. */
    if (!(flags & (CP_TASK_FAULTED | CP_TASK_CANCELED | CP_TASK_RAN_TO_COMPLETION)))
        add_if_set(reader, task, CP_FIELD_TASK_CONTINUATION, fields);
}

/* ---- Choosing ---- */

/* Each `measure` fails if the fields are not as expected, and the object is then shown raw. */
static const struct {
    enum cp_type_id type;
    __typeof__(measure_task) *measure;
    __typeof__(open_task) *open;
} VIEWS[] = {
    {CP_TYPE_EXCEPTION, measure_exception, open_exception},
    {CP_TYPE_RESULT_TASK, measure_task, open_task},
    {CP_TYPE_TASK, measure_task, open_task},
    {CP_TYPE_URI, cp_spell_uri, NULL},
    {CP_TYPE_VERSION, cp_spell_version, NULL},
    {CP_TYPE_STRING_BUILDER, cp_spell_string_builder, NULL},
    {CP_TYPE_IP_ADDRESS, cp_spell_ip_address, NULL},
    {CP_TYPE_IP_END_POINT, cp_spell_ip_end_point, NULL},
};

void cp_view_init(struct cp_view *view, struct cp_value_reader *reader, struct cp_datum object,
                  struct clrpeek_value *value)
{
    view->object = object;
    view->shape = NULL;
    view->open = NULL;
    if ((reader->limits.flags & CLRPEEK_SHOW_RAW) && object.shape->kind != CP_SHAPE_ARRAY)
        return;
    if (cp_collection_open(object, &view->walk) == CP_COLLECTION_OPEN) {
        value->kind = view->walk.kind;
        value->length = view->walk.length;
        view->shape = view->walk.shape;
        view->open = open_collection;
        return;
    }
    for (size_t i = 0; i < CP_COUNT_OF(VIEWS); i++) {
        if (!cp_is_instance(object, VIEWS[i].type))
            continue;
        struct clrpeek_value measured = *value;
        if (VIEWS[i].measure(reader, object, &measured)) {
            *value = measured;
            view->shape = cp_shape_ancestor(reader->runtime, object.shape, VIEWS[i].type);
            view->open = VIEWS[i].open;
        }
        return;
    }
}
