/* Edges are found from both ends. A method's awaiter names what it awaits, whatever context will
 * resume it. WhenAll, Task.Run and their like keep no list of that, but each is among the
 * continuations of the tasks that it waits for. */
#include "analysis/async/async.h"
#include "analysis/instances.h"

enum {
    POLL_INTERVAL = 1024
};

/* These two are linked once every method has its node. */
struct suspension {
    struct cp_async_node *node;
    struct cp_datum awaiter;
};

struct continued_task {
    uint64_t address, continuation, source;
};

struct work {
    CP_VECTOR(struct suspension) suspensions;
    CP_VECTOR(struct continued_task) tasks;
};

void cp_async_graph_deinit(struct cp_async_graph *graph)
{
    cp_vector_deinit(&graph->nodes);
    cp_vector_deinit(&graph->edges);
    cp_map_deinit(&graph->by_object);
    cp_map_deinit(&graph->machine_types);
    cp_map_deinit(&graph->task_types);
    cp_map_deinit(&graph->frames_by_text);
    cp_arena_deinit(&graph->arena);
}

void *cp_async_remember(struct cp_async_graph *graph, struct cp_map *map, uint64_t key, size_t size)
{
    void *record = cp_arena_alloc(&graph->arena, 1, size);
    if (record && cp_map_put(map, key, record))
        return record;
    graph->lacks_memory = true;
    return NULL;
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

const struct clrpeek_frame *cp_async_frame(struct cp_async_graph *graph,
                                           const struct clrpeek_frame *frame)
{
    const char *text = frame->method ? frame->method : frame->transition ? frame->transition : "";
    uint64_t key = cp_hash_bytes(text, strlen(text)) + frame->il_offset;
    const struct clrpeek_frame *known = cp_map_get(&graph->frames_by_text, key);
    if (known && known->il_offset == frame->il_offset && known->token == frame->token &&
        known->line == frame->line && same_text(known->method, frame->method) &&
        same_text(known->module, frame->module) && same_text(known->transition, frame->transition))
        return known;
    struct clrpeek_frame *kept = cp_arena_copy(graph->runtime->arena, frame, sizeof(*frame));
    if (kept && cp_map_put(&graph->frames_by_text, key, kept))
        return kept;
    graph->lacks_memory = true;
    return NULL;
}

static struct cp_async_node *add_node(struct cp_async_graph *graph, uint64_t object)
{
    struct cp_async_node *node = cp_async_remember(graph, &graph->by_object, object, sizeof(*node));
    if (!node)
        return NULL;
    node->object = object;
    graph->lacks_memory |= !cp_vector_push(&graph->nodes, node);
    return node;
}

static struct cp_async_node *node_of(struct cp_async_graph *graph, uint64_t address)
{
    struct cp_async_node *node = cp_map_get(&graph->by_object, address);
    struct cp_datum object = cp_object_at(graph->runtime, node ? 0 : address);
    if (object.shape && (node = add_node(graph, address)))
        cp_async_describe(graph, object, node);
    return node;
}

static void add_edge(struct cp_async_graph *graph, struct cp_async_node *awaited,
                     struct cp_async_node *waiter)
{
    if (!awaited || !waiter)
        return;
    graph->lacks_memory |= !cp_vector_push(&graph->edges, (struct cp_async_edge){awaited, waiter});
    if (!awaited->first_waiter)
        awaited->first_waiter = waiter;
    if (!waiter->first_awaited)
        waiter->first_awaited = awaited;
}

static void add_call(struct cp_async_graph *graph, struct cp_datum holder, struct work *work)
{
    struct cp_async_call call;
    if (!cp_async_holds_machine(holder.shape) || !cp_async_call_read(graph, holder, &call))
        return;
    struct cp_async_node *node = add_node(graph, holder.address);
    if (!node)
        return;
    graph->method_count++;
    node->frame = call.frame;
    node->end.kind = call.is_running ? CLRPEEK_AWAIT_NOTHING : CLRPEEK_AWAIT_OTHER;
    node->names_its_await = call.is_running;
    if (call.task && call.task != holder.address)
        graph->lacks_memory |= !cp_map_put(&graph->by_object, call.task, node);
    if (call.awaiter.slot)
        graph->lacks_memory |=
            !cp_vector_push(&work->suspensions, (struct suspension){node, call.awaiter});
}

static void add_object(struct cp_async_graph *graph, struct cp_datum object, struct work *work)
{
    /* A state machine's fields may have any names, a task's among them. */
    bool is_task = object.shape && cp_async_is_task(graph->runtime, object.shape);
    if (!object.shape || (is_task && cp_async_is_complete(object)))
        return;
    add_call(graph, object, work);
    if (!is_task)
        return;
    struct continued_task task = {
        .address = object.address,
        .continuation = cp_datum_bits(cp_datum_field(object, "m_continuationObject")),
    };
    if (cp_starts_with(object.shape->definition, "ValueTaskSourceAsTask"))
        task.source = cp_datum_bits(cp_datum_field(object, "_source"));
    if (task.continuation || task.source)
        graph->lacks_memory |= !cp_vector_push(&work->tasks, task);
}

static void link_await(struct cp_async_graph *graph, const struct suspension *suspension)
{
    struct cp_async_node *node = suspension->node;
    struct cp_datum awaited = cp_async_awaited_by(suspension->awaiter);
    if (!awaited.shape) {
        node->end.type = suspension->awaiter.slot->type_name;
        if (node->end.type && strstr(node->end.type, ".YieldAwaitable."))
            node->end = (struct cp_async_end){.kind = CLRPEEK_AWAIT_THREAD};
        return;
    }
    node->names_its_await = true;
    add_edge(graph, node_of(graph, awaited.address), node);
}

static void link_continuation(struct cp_async_graph *graph, uint64_t task, uint64_t continuation)
{
    struct cp_async_node *waiter = cp_map_get(&graph->by_object, continuation);
    if (!waiter) {
        struct cp_datum object = cp_async_waiter_of(cp_object_at(graph->runtime, continuation));
        waiter = object.shape ? node_of(graph, object.address) : NULL;
    }
    if (waiter && !waiter->names_its_await)
        add_edge(graph, node_of(graph, task), waiter);
}

static void link_task(struct cp_async_graph *graph, const struct continued_task *task)
{
    /* What ValueTask.AsTask() wraps is no task, and so has no continuations to read. */
    if (task->source)
        add_edge(graph, node_of(graph, task->source), node_of(graph, task->address));

    struct cp_continuations all = {.only = task->continuation, .count = 1};
    if (!cp_map_get(&graph->by_object, task->continuation))
        all = cp_async_continuations(cp_object_at(graph->runtime, task->continuation));
    for (uint64_t i = 0; i < all.count; i++)
        link_continuation(graph, task->address, cp_async_continuation_at(all, i));
}

static bool is_wanted(struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_async_is_task(runtime, shape) || cp_async_holds_machine(shape);
}

static cp_status poll(struct cp_async_graph *graph, const char *activity, size_t done, size_t total,
                      struct clrpeek_error *error)
{
    if (graph->lacks_memory)
        return cp_fail_no_memory(error);
    if (done % POLL_INTERVAL && done != total)
        return CLRPEEK_OK;
    return cp_snapshot_poll(graph->runtime->snapshot, activity, done, total, error);
}

cp_status cp_async_graph_read(struct cp_async_graph *graph, struct cp_heap *heap,
                              struct clrpeek_error *error)
{
    struct cp_runtime *runtime = graph->runtime;
    cp_addresses objects = {0};
    struct work work = {0};
    cp_status status = cp_instances_by_shape(heap, is_wanted, &objects, error);
    runtime->snapshot->is_sweeping = true;
    for (size_t i = 0; !status && i < objects.count; i++) {
        add_object(graph, cp_object_at(runtime, objects.items[i]), &work);
        status = poll(graph, "reading async methods", i + 1, objects.count, error);
    }
    for (size_t i = 0; !status && i < work.suspensions.count; i++) {
        link_await(graph, &work.suspensions.items[i]);
        status = poll(graph, "reading awaits", i + 1, work.suspensions.count, error);
    }
    for (size_t i = 0; !status && i < work.tasks.count; i++) {
        link_task(graph, &work.tasks.items[i]);
        status = poll(graph, "reading tasks", i + 1, work.tasks.count, error);
    }
    runtime->snapshot->is_sweeping = false;
    cp_vector_deinit(&objects);
    cp_vector_deinit(&work.suspensions);
    cp_vector_deinit(&work.tasks);
    return status;
}
