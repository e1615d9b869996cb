/* What the class libraries' tasks and other awaitable objects mean. */
#include "analysis/async/async.h"

/* In a task's m_stateFlags. */
enum {
    TASK_STARTED = 0x10000,
    TASK_DELEGATE_INVOKED = 0x20000,
    TASK_FAULTED = 0x200000,
    TASK_CANCELED = 0x400000,
    TASK_RAN_TO_COMPLETION = 0x1000000,
};

static const char TASKS[] = "System.Threading.Tasks";
static const char BLOCKED_THREAD[] = "SetOnInvokeMres";

/* By the start of a type's name in the metadata. */
static const struct join {
    const char *definition, *words;
    bool needs_all;
} JOINS[] = {
    {"UnwrapPromise", "Task.Run or Unwrap", true},
    {"WhenAllPromise", "Task.WhenAll", true},
    {"CompleteOnInvokePromise", "Task.WhenAny", false},
    {"TwoTaskWhenAnyPromise", "Task.WhenAny", false},
    {"CancellationPromise", "Task.WaitAsync", false},
    {"Continuation", "Task.ContinueWith", true},
    {"ValueTaskSourceAsTask", "ValueTask.AsTask", true},
    {BLOCKED_THREAD, "a thread blocked in Wait or Result", false},
};

/* By the start of a type's name in C#. */
static const struct {
    const char *name;
    enum clrpeek_await_kind kind;
} ENDS[] = {
    {"System.Threading.Tasks.Task.DelayPromise", CLRPEEK_AWAIT_DELAY},
    {"System.Threading.SemaphoreSlim.", CLRPEEK_AWAIT_SEMAPHORE},
    {"System.Threading.Channels.", CLRPEEK_AWAIT_CHANNEL},
    {"System.Net.Sockets.", CLRPEEK_AWAIT_SOCKET},
    {"Microsoft.AspNetCore.Server.Kestrel.Transport.Sockets.", CLRPEEK_AWAIT_SOCKET},
    {"System.IO.Pipelines.", CLRPEEK_AWAIT_PIPE},
};

struct task_type {
    const struct clrpeek_frame *join;
    enum clrpeek_await_kind kind;
};

bool cp_async_is_task(struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_shape_ancestor(runtime, shape, TASKS, "Task");
}

static uint64_t flags_of(struct cp_datum task)
{
    return cp_datum_bits(cp_datum_field(task, "m_stateFlags"));
}

bool cp_async_is_complete(struct cp_datum task)
{
    return flags_of(task) & (TASK_FAULTED | TASK_CANCELED | TASK_RAN_TO_COMPLETION);
}

static const struct join *join_of(const struct cp_shape *shape)
{
    for (size_t i = 0; i < CP_COUNT_OF(JOINS) && shape->name; i++) {
        if (cp_starts_with(shape->definition, JOINS[i].definition) &&
            cp_starts_with(shape->name, TASKS))
            return &JOINS[i];
    }
    return NULL;
}

bool cp_async_needs_all(struct cp_datum task)
{
    const struct join *join = task.shape ? join_of(task.shape) : NULL;
    return join && join->needs_all;
}

struct cp_continuations cp_async_continuations(struct cp_datum continuation)
{
    /* Mono's is a LowLevelListWithIList. */
    if (!continuation.shape ||
        strcmp(continuation.shape->name_space, "System.Collections.Generic") != 0)
        return (struct cp_continuations){.only = continuation.address, .count = 1};
    struct cp_datum items = cp_datum_object(cp_datum_field(continuation, "_items"));
    uint64_t count = cp_datum_bits(cp_datum_field(continuation, "_size"));
    return (struct cp_continuations){.count = cp_min(count, cp_datum_length(items)),
                                     .items = items};
}

uint64_t cp_async_continuation_at(struct cp_continuations continuations, uint64_t index)
{
    return continuations.items.shape ? cp_datum_bits(cp_datum_element(continuations.items, index))
                                     : continuations.only;
}

static const struct task_type *type_of(struct cp_async_graph *graph, const struct cp_shape *shape)
{
    struct task_type *type = cp_map_get(&graph->task_types, shape->type);
    if (type || !(type = cp_async_remember(graph, &graph->task_types, shape->type, sizeof(*type))))
        return type;
    const char *name = shape->name ? shape->name : "";
    const struct join *join = join_of(shape);
    if (join)
        type->join = cp_async_frame(graph, &(struct clrpeek_frame){
                                               .kind = CLRPEEK_FRAME_RUNTIME,
                                               .transition = join->words,
                                               .native_offset = CLRPEEK_NO_OFFSET,
                                               .il_offset = CLRPEEK_NO_OFFSET,
                                           });
    for (size_t i = 0; i < CP_COUNT_OF(ENDS); i++) {
        if (cp_starts_with(name, ENDS[i].name))
            type->kind = ENDS[i].kind;
    }
    if (strcmp(shape->name_space, TASKS) == 0 &&
        (strcmp(shape->definition, "Task") == 0 || strcmp(shape->definition, "Task`1") == 0))
        type->kind = CLRPEEK_AWAIT_COMPLETION_SOURCE;
    return type;
}

void cp_async_describe(struct cp_async_graph *graph, struct cp_datum object,
                       struct cp_async_node *node)
{
    const struct task_type *type = type_of(graph, object.shape);
    if (!type)
        return;
    node->frame = type->join;
    node->end = (struct cp_async_end){type->kind, .type = object.shape->name};
    if (!cp_async_is_task(graph->runtime, object.shape))
        return;
    if (cp_async_is_complete(object)) {
        node->frame = NULL;
        node->end = (struct cp_async_end){.kind = CLRPEEK_AWAIT_THREAD};
        return;
    }
    /* The box of an async method keeps its own MoveNext there. */
    uint64_t work = cp_datum_bits(cp_datum_field(object, "m_action"));
    if (!work || strstr(object.shape->definition, "StateMachineBox"))
        return;
    uint64_t flags = flags_of(object);
    node->end.method = graph->runtime->backend->values->delegate_method(graph->runtime, work);
    node->end.kind = flags & TASK_DELEGATE_INVOKED ? CLRPEEK_AWAIT_RUNNING_WORK
                     : flags & TASK_STARTED        ? CLRPEEK_AWAIT_QUEUED_WORK
                                                   : CLRPEEK_AWAIT_UNSTARTED_WORK;
}

struct cp_datum cp_async_waiter_of(struct cp_datum continuation)
{
    const struct cp_shape *shape = continuation.shape;
    if (!shape || strcmp(shape->definition, BLOCKED_THREAD) == 0)
        return continuation;
    /* ContinueWith's record holds the task that it gave out. */
    struct cp_datum task = cp_async_is_task(continuation.runtime, shape)
                               ? continuation
                               : cp_datum_object(cp_datum_field(continuation, "m_task"));
    return cp_async_is_complete(task) ? cp_object_at(task.runtime, 0) : task;
}
