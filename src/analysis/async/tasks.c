/* What the class libraries' tasks and other awaitable objects mean. It mirrors Task.cs and
 * TaskContinuation.cs. A join is a task that other tasks complete, such as that of WhenAll. */
#include "analysis/async/async.h"

static const struct join {
    enum cp_type_id type;
    const char *words;
    bool needs_all;
} JOINS[] = {
    {CP_TYPE_UNWRAP, "Task.Run or Unwrap", true},
    {CP_TYPE_WHEN_ALL, "Task.WhenAll", true},
    {CP_TYPE_WHEN_ANY, "Task.WhenAny", false},
    {CP_TYPE_WAIT_ASYNC, "Task.WaitAsync", false},
    {CP_TYPE_CONTINUE_WITH, "Task.ContinueWith", true},
    {CP_TYPE_AS_TASK, "ValueTask.AsTask", true},
    {CP_TYPE_WAIT_EVENT, "a thread blocked in Wait or Result", false},
    {CP_TYPE_WAIT_ALL_EVENT, "a thread blocked in WaitAll", false},
};

static const struct {
    enum cp_type_id type;
    enum clrpeek_await_kind kind;
} ENDS[] = {
    {CP_TYPE_AWAITED_DELAY, CLRPEEK_AWAIT_DELAY},
    {CP_TYPE_AWAITED_SEMAPHORE, CLRPEEK_AWAIT_SEMAPHORE},
    {CP_TYPE_AWAITED_CHANNEL, CLRPEEK_AWAIT_CHANNEL},
    {CP_TYPE_AWAITED_SOCKET, CLRPEEK_AWAIT_SOCKET},
    {CP_TYPE_AWAITED_PIPE, CLRPEEK_AWAIT_PIPE},
};

enum {
    COMPLETE = CP_TASK_FAULTED | CP_TASK_CANCELED | CP_TASK_RAN_TO_COMPLETION
};

struct task_type {
    const struct clrpeek_frame *join;
    enum clrpeek_await_kind kind;
};

static uint64_t flags_of(struct cp_datum task)
{
    return cp_datum_number_or_zero(task, CP_FIELD_TASK_FLAGS);
}

bool cp_async_is_complete(struct cp_datum task)
{
    return flags_of(task) & COMPLETE;
}

bool cp_async_is_pending(struct cp_datum task)
{
    uint64_t flags;
    return cp_is_instance(task, CP_TYPE_TASK) &&
           cp_datum_number(task, CP_FIELD_TASK_FLAGS, &flags) && !(flags & COMPLETE);
}

bool cp_async_runs_delegate(struct cp_datum task)
{
    uint64_t flags = flags_of(task);
    return (flags & CP_TASK_DELEGATE_INVOKED) && !(flags & CP_TASK_WAITING_ON_CHILDREN);
}

static const struct join *join_of(const struct cp_shape *shape)
{
    for (size_t i = 0; i < CP_COUNT_OF(JOINS); i++) {
        if (cp_shape_is(shape, JOINS[i].type))
            return &JOINS[i];
    }
    return NULL;
}

bool cp_async_needs_all(struct cp_datum task)
{
    const struct join *join = join_of(task.shape);
    return join && join->needs_all;
}

struct cp_items cp_items_of(struct cp_datum object)
{
    if (!cp_is_instance(object, CP_TYPE_LIST))
        return (struct cp_items){.only = object.address, .count = object.shape != NULL};
    struct cp_datum array = cp_datum_follow(object, CP_FIELD_LIST_ITEMS);
    uint64_t count = cp_datum_number_or_zero(object, CP_FIELD_LIST_SIZE);
    return (struct cp_items){.count = cp_min(count, cp_datum_length(array)), .array = array};
}

uint64_t cp_async_choice_count(struct cp_datum when_any)
{
    if (cp_is_instance(when_any, CP_TYPE_ANY_OF_TWO))
        return 2;
    struct cp_datum tasks = cp_datum_follow(when_any, CP_FIELD_ANY_TASKS);
    return cp_is_instance(tasks, CP_TYPE_LIST) ? cp_items_of(tasks).count : cp_datum_length(tasks);
}

struct cp_items cp_async_continuations(struct cp_datum task)
{
    return cp_items_of(cp_datum_follow(task, CP_FIELD_TASK_CONTINUATION));
}

bool cp_items_next(struct cp_items *items, uint64_t *address)
{
    if (items->next == items->count)
        return false;
    uint64_t index = items->next++;
    *address = items->only;
    if (!items->array.shape)
        return true;
    struct cp_datum item = cp_datum_element(items->array, index);
    *address = cp_datum_bits(item);
    if (!item.slot)
        cp_note_gap(item.runtime->notes, CP_VALUES_MISSING, "a list of tasks cannot be read");
    return item.slot;
}

static const struct task_type *type_of(struct cp_async_reader *reader, const struct cp_shape *shape)
{
    struct task_type *type = cp_map_get(&reader->task_types, shape->type);
    if (type)
        return type;
    type = cp_async_remember(reader, &reader->task_types, shape->type, sizeof(*type));
    if (!type)
        return NULL;
    const struct join *join = join_of(shape);
    if (join) {
        struct clrpeek_frame frame = cp_blank_frame(CLRPEEK_FRAME_RUNTIME, 0);
        frame.transition = join->words;
        type->join = cp_async_frame(reader, &frame);
    }
    for (size_t i = 0; i < CP_COUNT_OF(ENDS); i++) {
        if (cp_shape_is(shape, ENDS[i].type))
            type->kind = ENDS[i].kind;
    }
    if (cp_classlib_names_type(cp_classlib_of(reader->runtime), CP_TYPE_BARE_TASK, shape->name))
        type->kind = CLRPEEK_AWAIT_COMPLETION_SOURCE;
    return type;
}

/* WaitAsync has a timeout, or else a cancellation token. */
static struct cp_waiter wait_of(struct cp_datum task)
{
    struct cp_waiter wait = {.needs_any = cp_is_instance(task, CP_TYPE_WHEN_ANY)};
    if (cp_is_instance(task, CP_TYPE_WAIT_ASYNC)) {
        bool has_timer = cp_datum_number_or_zero(task, CP_FIELD_WAIT_ASYNC_TIMER);
        wait.end = has_timer ? CP_WAIT_IS_TIMED : CP_WAIT_MAY_END;
    }
    return wait;
}

static enum clrpeek_await_kind kind_of_work(struct cp_datum task)
{
    uint64_t flags = flags_of(task);
    if (flags & CP_TASK_DELEGATE_INVOKED)
        return CLRPEEK_AWAIT_RUNNING_WORK;
    return flags & CP_TASK_STARTED ? CLRPEEK_AWAIT_QUEUED_WORK : CLRPEEK_AWAIT_UNSTARTED_WORK;
}

struct cp_async_description cp_async_describe(struct cp_async_reader *reader,
                                              struct cp_datum object)
{
    const struct task_type *type = type_of(reader, object.shape);
    if (!type)
        return (struct cp_async_description){0};
    struct cp_async_description found = {type->join,
                                         .end = {type->kind, .type = object.shape->name}};
    if (!cp_is_instance(object, CP_TYPE_TASK))
        return found;
    if (cp_async_is_complete(object))
        return (struct cp_async_description){.end.kind = CLRPEEK_AWAIT_THREAD};
    found.wait = wait_of(object);
    /* The box of an async method keeps its own MoveNext there. */
    uint64_t work = cp_datum_number_or_zero(object, CP_FIELD_TASK_DELEGATE);
    if (work && !cp_is_instance(object, CP_TYPE_MACHINE_BOX)) {
        found.end.method = reader->runtime->backend->values->delegate_method(reader->runtime, work);
        found.end.kind = kind_of_work(object);
    }
    return found;
}

const struct clrpeek_frame *cp_async_callback_frame(struct cp_async_reader *reader,
                                                    struct cp_datum continuation)
{
    struct cp_datum wrapped = cp_datum_follow(continuation, CP_FIELD_WRAPPED_CONTINUATION);
    struct cp_datum callback = wrapped.shape ? wrapped : continuation;
    struct cp_runtime *runtime = reader->runtime;
    struct clrpeek_frame frame = cp_blank_frame(CLRPEEK_FRAME_RUNTIME, 0);
    frame.transition = "a callback, which may complete another task";
    if (cp_is_instance(callback, CP_TYPE_DELEGATE))
        frame.method = runtime->backend->values->delegate_method(runtime, callback.address);
    if (!frame.method)
        frame.method = callback.shape->name;
    return cp_async_frame(reader, &frame);
}

struct cp_datum cp_async_waiter_of(struct cp_datum continuation)
{
    if (!continuation.shape || cp_is_instance(continuation, CP_TYPE_WAIT_EVENT) ||
        cp_is_instance(continuation, CP_TYPE_WAIT_ALL_EVENT))
        return continuation;
    /* ContinueWith's record holds the task that it gave out. */
    struct cp_datum task = cp_is_instance(continuation, CP_TYPE_TASK)
                               ? continuation
                               : cp_datum_follow(continuation, CP_FIELD_CONTINUE_WITH_TASK);
    return cp_async_is_complete(task) ? cp_object_at(task.runtime, 0) : task;
}
