/* Edges are found from both ends. A method's awaiter names what it awaits, whatever context will
 * resume it. WhenAll, Task.Run and their like keep no list of that, but each is among the
 * continuations of the tasks that it waits for. So is a method whose awaiter is a custom one that
 * stands for a task, as that of MVC's actions does.
 *
 * One sweep reads each task and state machine, and notes the addresses that it refers to. Linking
 * those then reads only the objects that are neither. An object counts only if all that was asked
 * of it could be read. Otherwise an unknown node takes its place, at the end of a chain. */
#include "analysis/async/async.h"
#include "analysis/graph/pages.h"
#include "runtime/window.h"

enum {
    POLL_INTERVAL = 1024
};

/* These two are linked once every method has its node. */
struct await {
    uint64_t awaited;
    uint32_t waiter;
};

struct continued_task {
    uint64_t address, continuation;
};

struct work {
    struct cp_async_graph *graph;
    struct cp_runtime *runtime;
    struct cp_window window;

    /* A listed object adds at most one to each. */
    struct await *awaits;
    struct continued_task *tasks;
    size_t await_count, task_count;

    bool has_losses;     /* some task or state machine may be missing */
    cp_addresses strays; /* what has a node, and may be a task that the scan passed over */
    const struct clrpeek_frame *unknown;
};

static void work_deinit(struct work *work)
{
    cp_window_close(&work->window);
    cp_pages_free(work->awaits);
    cp_pages_free(work->tasks);
    cp_vector_deinit(&work->strays);
    if (!work->graph->keeps_addresses)
        cp_async_forget_addresses(work->graph);
}

static struct cp_async_node *node_at(const struct work *work, uint32_t node)
{
    return &work->graph->nodes.items[node];
}

/* Each has either a waiter or something that it awaits, and so is in no cycle. */
static uint32_t add_unknown(struct work *work, uint64_t address)
{
    if (!work->unknown)
        work->unknown =
            cp_async_unknown_frame(&work->graph->reader, "their objects cannot be read");
    return cp_async_add_node(work->graph, address,
                             &(struct cp_async_description){.frame = work->unknown});
}

static bool is_unknown(const struct work *work, uint32_t node)
{
    return work->unknown && node_at(work, node)->is->frame == work->unknown;
}

static bool stands_for_call(struct cp_datum object)
{
    return cp_is_instance(object, CP_TYPE_MACHINE_BOX) ||
           cp_is_instance(object, CP_TYPE_CHAIN_TASK) || object.shape->async_state;
}

/* For an object that holds no call that was read. 0 if it cannot be described. */
static uint32_t add_described(struct work *work, struct cp_datum object)
{
    if (!object.shape ||
        (work->has_losses && stands_for_call(object) && !cp_async_is_complete(object)))
        return 0;
    uint64_t failures = work->window.failures;
    struct cp_async_description is = cp_async_describe(&work->graph->reader, object);
    return work->window.failures == failures ? cp_async_add_node(work->graph, object.address, &is)
                                             : 0;
}

static void file_task(struct work *work, uint64_t address, uint32_t node)
{
    cp_async_file(work->graph, address, node);
    if (work->has_losses && !cp_async_is_listed(work->graph, address))
        work->graph->reader.lacks_memory |= !cp_vector_push(&work->strays, address);
}

static uint32_t node_of(struct work *work, uint64_t address)
{
    uint32_t node = cp_async_find(work->graph, address);
    if (!node) {
        node = add_described(work, cp_object_at(work->runtime, address));
        node = node ? node : add_unknown(work, address);
        file_task(work, address, node);
    }
    return node;
}

/* ---- The sweep ---- */

static void add_await(struct work *work, uint32_t waiter, uint64_t awaited)
{
    if (waiter && awaited)
        work->awaits[work->await_count++] = (struct await){awaited, waiter};
}

/* What holds up a call, if it is no object. */
static struct cp_async_end end_of(const struct cp_async_call *call)
{
    if (call->is_running)
        return (struct cp_async_end){.kind = CLRPEEK_AWAIT_NOTHING};
    if (call->is_queued || cp_shape_is(cp_datum_shape(call->awaiter), CP_TYPE_YIELD_AWAITER))
        return (struct cp_async_end){.kind = CLRPEEK_AWAIT_THREAD};
    return (struct cp_async_end){.type = call->awaiter.slot ? call->awaiter.slot->type_name
                                                            : call->awaiter_type};
}

static uint64_t awaited_by(const struct cp_async_call *call)
{
    return call->is_queued ? 0 : cp_async_awaited_address(call->awaiter);
}

/* Of a state machine, or the innermost of a chain. */
static uint32_t add_method(struct work *work, uint64_t object, const struct cp_async_call *call,
                           uint64_t awaited)
{
    struct cp_async_description is = {.frame = call->frame};
    if (!awaited)
        is.end = end_of(call);
    uint32_t node = cp_async_add_node(work->graph, object, &is);
    node_at(work, node)->names_its_await = awaited || call->is_running || call->is_queued;
    node_at(work, node)->is_source = call->is_source;
    add_await(work, node, awaited);
    return node;
}

static void add_call(struct work *work, struct cp_datum holder)
{
    struct cp_async_graph *graph = work->graph;
    uint64_t failures = work->window.failures;
    struct cp_async_call call;
    if (!cp_async_call_read(&graph->reader, holder, &call) &&
        !cp_async_foreign_call_read(&graph->reader, holder, &call))
        return;
    uint64_t awaited = awaited_by(&call);
    if (work->window.failures != failures)
        return;
    uint32_t node = add_method(work, holder.address, &call, awaited);
    graph->method_count++;
    cp_async_file(graph, holder.address, node);
    if (call.task && call.task != holder.address)
        file_task(work, call.task, node);
}

/* Each method gets a node, and the outermost stands for the task. */
static void add_chain(struct work *work, struct cp_datum task)
{
    struct cp_async_graph *graph = work->graph;
    struct cp_async_call call;
    if (!cp_async_chain_read(&graph->reader, task, &call))
        return;
    uint32_t innermost = 0, node = 0;
    CP_FOR_EACH(link, &graph->reader.chain) {
        /* Sound chains share no continuation, so damage cannot multiply the nodes. */
        bool repeats = link->object != task.address && cp_async_find(graph, link->object);
        uint64_t object = repeats ? task.address : link->object;
        call.frame =
            repeats ? cp_async_unknown_frame(&graph->reader, "a continuation is in a chain already")
                    : link->frame;
        uint32_t callee = node;
        if (callee) {
            struct cp_async_description is = {.frame = call.frame};
            node = cp_async_add_node(graph, object, &is);
            node_at(work, node)->names_its_await = true;
        } else {
            node = innermost = add_method(work, object, &call, awaited_by(&call));
        }
        graph->method_count++;
        cp_async_file(graph, object, node);
        cp_async_add_edge(graph, callee, node);
        if (repeats)
            break;
    }
    node_at(work, node)->innermost = innermost;
    cp_async_file(graph, task.address, node);
    /* So that linking the awaited task need not read its continuation. */
    if (call.await_record && node_at(work, innermost)->names_its_await)
        cp_async_file(graph, call.await_record, innermost);
}

static void add_task(struct work *work, struct cp_datum task)
{
    if (cp_is_instance(task, CP_TYPE_CHAIN_TASK))
        add_chain(work, task);
    else if (cp_is_instance(task, CP_TYPE_MACHINE_BOX))
        add_call(work, task);
    /* What ValueTask.AsTask() wraps is no task, and so has no continuations to read. */
    else if (cp_is_instance(task, CP_TYPE_AS_TASK))
        add_await(work, node_of(work, task.address),
                  cp_datum_number_or_zero(task, CP_FIELD_AS_TASK_SOURCE));

    struct continued_task continued = {task.address,
                                       cp_datum_number_or_zero(task, CP_FIELD_TASK_CONTINUATION)};
    if (!continued.continuation)
        return;
    work->tasks[work->task_count++] = continued;
    /* It will need a node, and its bytes are at hand. */
    if (!stands_for_call(task) && !cp_async_find(work->graph, task.address))
        cp_async_file(work->graph, task.address, add_described(work, task));
}

static void add_object(struct work *work, struct cp_datum object)
{
    uint64_t failures = work->window.failures;
    if (cp_async_is_pending(object))
        add_task(work, object);
    else if (!cp_is_instance(object, CP_TYPE_TASK) && cp_async_holds_machine(object.shape))
        add_call(work, object);
    if (work->window.failures == failures)
        return;
    work->has_losses = true;
    cp_note_gap(work->runtime->notes, CP_WAITS_UNKNOWN,
                "some tasks or state machines cannot be read, so async methods may be missing");
}

/* Continuations are read from their tasks, but are listed to be found by address. */
static bool is_wanted(CP_UNUSED struct cp_runtime *runtime, const struct cp_shape *shape)
{
    return cp_shape_is(shape, CP_TYPE_TASK) || cp_async_holds_machine(shape) ||
           cp_shape_is(shape, CP_TYPE_CONTINUATION);
}

/* ---- Links ---- */

/* A delegate may serve many tasks, which that does not join. So each gets a node of its own. */
static uint32_t add_callback(struct work *work, struct cp_datum callback)
{
    struct cp_async_description is = {.frame =
                                          cp_async_callback_frame(&work->graph->reader, callback)};
    return cp_async_add_node(work->graph, callback.address, &is);
}

/* False if it cannot be known. `*waiter` is 0 for a method that names what it awaits by itself. */
static bool find_waiter(struct work *work, uint64_t address, uint32_t *waiter)
{
    if ((*waiter = cp_async_find(work->graph, address)))
        return true;
    uint64_t failures = work->window.failures;
    struct cp_datum continuation = cp_object_at(work->runtime, address);
    struct cp_datum task = cp_async_waiter_of(continuation);
    if (task.shape) {
        *waiter = node_of(work, task.address);
        return true;
    }
    bool is_head = cp_is_instance(continuation, CP_TYPE_TASK_HEAD);
    if (!continuation.shape || (work->has_losses && (is_head || stands_for_call(continuation))))
        return false;
    if (is_head || cp_is_instance(continuation, CP_TYPE_CONTINUE_WITH_RECORD))
        return work->window.failures == failures;
    struct cp_datum resumed = cp_async_resumed_by(continuation);
    if (work->window.failures != failures)
        return false;
    *waiter = resumed.shape ? cp_async_find(work->graph, resumed.address)
                            : add_callback(work, continuation);
    return *waiter || !work->has_losses;
}

/* The node that a continuation of `waiter` resumes, or 0 if that needs no edge from it. */
static uint32_t receiver_of(const struct work *work, uint32_t waiter)
{
    uint32_t node = node_at(work, waiter)->innermost ?: waiter;
    return node_at(work, node)->names_its_await ? 0 : node;
}

/* False if its waiter cannot be known. */
static bool link_continuation(struct work *work, uint64_t task, uint64_t continuation)
{
    uint32_t waiter;
    if (!find_waiter(work, continuation, &waiter) || is_unknown(work, waiter))
        return false;
    if ((waiter = receiver_of(work, waiter)))
        cp_async_add_edge(work->graph, node_of(work, task), waiter);
    return true;
}

static void link_task(struct work *work, const struct continued_task *task)
{
    uint32_t waiter = cp_async_find(work->graph, task->continuation);
    if (waiter && !receiver_of(work, waiter))
        return;
    uint64_t failures = work->window.failures;
    struct cp_items all = {.only = task->continuation, .count = 1};
    if (!waiter) {
        struct cp_datum list = cp_object_at(work->runtime, task->continuation);
        all = list.shape ? cp_items_of(list) : all;
    }
    bool is_whole = true;
    for (uint64_t each; cp_items_next(&all, &each);)
        is_whole &= !each || link_continuation(work, task->address, each);
    if (is_whole && work->window.failures == failures)
        return;
    /* A method that it leads to may have named the task already. */
    uint32_t node = node_of(work, task->address);
    if (!node_at(work, node)->first_waiter && !is_unknown(work, node))
        cp_async_add_edge(work->graph, node, add_unknown(work, task->continuation));
}

/* ---- What is lost ---- */

static void link_stray(struct work *work, uint64_t address)
{
    struct cp_datum task = cp_object_at(work->runtime, address);
    if (!cp_async_is_pending(task))
        return;
    struct continued_task continued = {address,
                                       cp_datum_number_or_zero(task, CP_FIELD_TASK_CONTINUATION)};
    if (continued.continuation)
        link_task(work, &continued);
}

/* A join learns of a task only from that task. A WhenAny that lacks one may well have a way out. */
static void complete_joins(struct work *work)
{
    struct cp_async_graph *graph = work->graph;
    uint32_t count = (uint32_t)graph->nodes.count;
    uint32_t *awaited_counts = cp_arena_new(&graph->reader.arena, uint32_t, count);
    graph->reader.lacks_memory |= !awaited_counts;
    if (!awaited_counts)
        return;
    CP_FOR_EACH(edge, &graph->edges)
        awaited_counts[edge->waiter]++;
    for (uint32_t i = 0; i < count; i++) {
        const struct cp_async_node node = *node_at(work, i);
        if (!node.is->frame || node.is->frame->kind != CLRPEEK_FRAME_RUNTIME)
            continue;
        uint64_t expected = node.is->wait.needs_any
                                ? cp_async_choice_count(cp_object_at(work->runtime, node.object))
                                : 1;
        if (!expected || awaited_counts[i] < expected)
            cp_async_add_edge(graph, add_unknown(work, node.object), i);
    }
}

static void complete_sources(struct work *work)
{
    for (uint32_t i = 0; i < work->graph->nodes.count; i++) {
        if (node_at(work, i)->is_source && !node_at(work, i)->first_waiter)
            cp_async_add_edge(work->graph, i, add_unknown(work, node_at(work, i)->object));
    }
}

/* Mono's library gives an async method a plain task, which only its state machine tells from that
 * of a TaskCompletionSource. */
static void doubt_plain_tasks(struct work *work)
{
    if (cp_classlib_row(cp_classlib_of(work->runtime), CP_ROW_TYPE, CP_TYPE_MACHINE_BOX))
        return;
    CP_FOR_EACH(node, &work->graph->nodes) {
        struct cp_async_description is = *node->is;
        if (is.end.kind != CLRPEEK_AWAIT_COMPLETION_SOURCE)
            continue;
        is.end.kind = CLRPEEK_AWAIT_OTHER;
        node->is = cp_async_share(work->graph, &is) ?: node->is;
    }
}

/* ---- The whole ---- */

static cp_status poll(const struct work *work, const char *activity, size_t done, size_t total,
                      struct clrpeek_error *error)
{
    if (work->graph->reader.lacks_memory)
        return cp_fail_no_memory(error);
    if (done % POLL_INTERVAL && done != total)
        return CLRPEEK_OK;
    return cp_snapshot_poll(work->runtime->snapshot, activity, done, total, error);
}

static cp_status sweep(struct work *work, struct clrpeek_error *error)
{
    const struct cp_instances *all = &work->graph->listed;
    const cp_addresses *listed = &all->addresses;
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0, next_move = 0; !status && i < listed->count; i++) {
        if (i == next_move)
            next_move += cp_window_move(&work->window, &listed->items[i], listed->count - i);
        const struct cp_shape *shape = all->shapes[all->types.items[i]];
        add_object(work, (struct cp_datum){work->runtime, listed->items[i], shape, NULL});
        status = poll(work, "reading async methods", i + 1, listed->count, error);
    }
    return status;
}

/* Whether it is of no known kind, and so may only have passed the continuation on to a task. */
static bool is_opaque(const struct work *work, uint32_t node)
{
    const struct cp_async_description *is = node_at(work, node)->is;
    return !is->frame && is->end.kind == CLRPEEK_AWAIT_OTHER;
}

static cp_status link_all(struct work *work, struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    size_t put_off = 0;
    for (size_t i = 0; !status && i < work->await_count; i++) {
        struct await await = work->awaits[i];
        uint32_t awaited = node_of(work, await.awaited);
        if (awaited && is_opaque(work, awaited) && node_at(work, await.waiter)->names_its_await) {
            node_at(work, await.waiter)->names_its_await = false;
            work->awaits[put_off++] = await;
        } else {
            cp_async_add_edge(work->graph, awaited, await.waiter);
        }
        status = poll(work, "reading awaits", i + 1, work->await_count, error);
    }
    for (size_t i = 0; !status && i < work->task_count; i++) {
        link_task(work, &work->tasks[i]);
        status = poll(work, "reading tasks", i + 1, work->task_count, error);
    }
    for (size_t i = 0; !status && i < work->strays.count; i++) {
        link_stray(work, work->strays.items[i]);
        status = poll(work, "reading tasks", i + 1, work->strays.count, error);
    }
    for (size_t i = 0; !status && i < put_off; i++) {
        const struct await *await = &work->awaits[i];
        if (!node_at(work, await->waiter)->first_awaited)
            cp_async_add_edge(work->graph, node_of(work, await->awaited), await->waiter);
    }
    if (status || !(work->has_losses || work->unknown))
        return status;
    complete_joins(work);
    complete_sources(work);
    doubt_plain_tasks(work);
    return poll(work, "reading tasks", work->task_count, work->task_count, error);
}

static void note_workflows(const struct cp_async_graph *graph)
{
    for (size_t i = 0; i < graph->listed.shape_count; i++) {
        if (cp_shape_is(graph->listed.shapes[i], CP_TYPE_FSHARP_WORKFLOW))
            cp_note_gap(graph->reader.runtime->notes, CP_WAITS_UNKNOWN,
                        "the program uses F#'s async { }, whose workflows are not shown; those of "
                        "task { } are");
    }
}

cp_status cp_async_graph_read(struct cp_async_graph *graph, struct cp_heap *heap,
                              struct clrpeek_error *error)
{
    cp_status status = cp_instances_with_shapes(heap, is_wanted, &graph->listed, error);
    if (status)
        return status;
    note_workflows(graph);
    size_t count = graph->listed.addresses.count;
    CP_CLEANUP(work_deinit)
    struct work work = {
        .graph = graph,
        .runtime = heap->runtime,
        .awaits = cp_pages_new(struct await, count),
        .tasks = cp_pages_new(struct continued_task, count),
        .has_losses = cp_notes_lack(heap->runtime->notes, CP_DOMAIN_HEAP),
    };
    bool is_open = cp_window_open(&work.window, work.runtime);
    graph->nodes_of_listed = cp_pages_new(uint32_t, count);
    cp_async_add_node(graph, 0, &(struct cp_async_description){0});
    if (!is_open || !work.awaits || !work.tasks || !graph->nodes_of_listed || !graph->nodes.count)
        return cp_fail_no_memory(error);
    status = sweep(&work, error) ?: link_all(&work, error);
    if (work.window.failures)
        cp_instances_suspect(heap, &graph->listed);
    return status;
}
