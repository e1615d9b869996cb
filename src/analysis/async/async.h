/* Pending async methods and tasks, as a graph of who awaits whom, and the chains through it. */
#pragma once

#include <clrpeek/tasks.h>

#include "runtime/heap.h"
#include "runtime/objects.h"

/* Resumes the target, if `resumes`, once the graph is read. */
CP_CHECKED cp_status cp_async_chains(struct cp_heap *heap, bool resumes,
                                     const struct clrpeek_chains **chains,
                                     struct clrpeek_error *error);

/* ---- For this folder, and for threads/tasks.c, which follows a few links with no heap walk ----
 */

/* What an innermost node waits for. */
struct cp_async_end {
    enum clrpeek_await_kind kind;
    const char *type, *method;
};

/* A call of an async method, a task, or anything else that is awaited. */
struct cp_async_node {
    uint64_t object;
    /* NULL for what can only end a chain. Frames that read the same are one record. */
    const struct clrpeek_frame *frame;
    struct cp_async_end end;
    struct cp_async_node *first_awaited, *first_waiter;
    bool names_its_await; /* so the continuations of tasks have nothing to add */
    uint64_t last_chain;  /* the number of the last chain that passed through; 0 for none */
};

struct cp_async_edge {
    struct cp_async_node *awaited, *waiter;
};

struct cp_async_graph {
    struct cp_runtime *runtime;
    bool skips_lines;
    CP_VECTOR(struct cp_async_node *) nodes;
    CP_VECTOR(struct cp_async_edge) edges;
    uint64_t method_count;
    bool lacks_memory;

    struct cp_map by_object;      /* a method is also under its task and its state machine */
    struct cp_map machine_types;  /* by type id */
    struct cp_map task_types;     /* likewise */
    struct cp_map frames_by_text; /* by a hash */
    struct cp_arena arena;
};

CP_CHECKED cp_status cp_async_graph_read(struct cp_async_graph *graph, struct cp_heap *heap,
                                         struct clrpeek_error *error);
void cp_async_graph_deinit(struct cp_async_graph *graph);

/* Each gives NULL, and sets `lacks_memory`, if that runs out. */
void *cp_async_remember(struct cp_async_graph *graph, struct cp_map *map, uint64_t key,
                        size_t size);
const struct clrpeek_frame *cp_async_frame(struct cp_async_graph *graph,
                                           const struct clrpeek_frame *frame);

/* ---- State machines ---- */

struct cp_async_call {
    const struct clrpeek_frame *frame;
    uint64_t task; /* that it completes, or 0 */
    bool is_running;
    struct cp_datum awaiter; /* absent if it is not known */
};

/* The shape of an object or a struct; NULL for anything else. */
const struct cp_shape *cp_async_shape_of(struct cp_datum datum);

/* Whether objects of this type are state machines, or have one inside. */
bool cp_async_holds_machine(const struct cp_shape *shape);

/* False unless the object holds a call that is pending. It is no task that is complete. */
bool cp_async_call_read(struct cp_async_graph *graph, struct cp_datum holder,
                        struct cp_async_call *call);

/* The same for a task, which has its call only on CoreCLR. */
bool cp_async_call_of_task(struct cp_async_graph *graph, struct cp_datum task,
                           struct cp_async_call *call);

/* The same for the call that a continuation resumes, through any delegates and wrappers. */
bool cp_async_call_resumed_by(struct cp_async_graph *graph, struct cp_datum continuation,
                              struct cp_async_call *call);

/* The task or source that an awaiter stands for, or the awaiter itself if it is an object. */
struct cp_datum cp_async_awaited_by(struct cp_datum awaiter);

/* ---- Tasks ---- */

bool cp_async_is_task(struct cp_runtime *runtime, const struct cp_shape *shape);
bool cp_async_is_complete(struct cp_datum task);

/* Whether the task is a join that cannot end before each task that it continues. */
bool cp_async_needs_all(struct cp_datum task);

/* A task's continuation is one object, or a list of them. */
struct cp_continuations {
    uint64_t only, count;
    struct cp_datum items;
};

struct cp_continuations cp_async_continuations(struct cp_datum continuation);

/* 0 for one that has been removed. */
uint64_t cp_async_continuation_at(struct cp_continuations continuations, uint64_t index);

/* Fills in `frame` and `end`, for an object that holds no pending call. */
void cp_async_describe(struct cp_async_graph *graph, struct cp_datum object,
                       struct cp_async_node *node);

/* The task, or the event of a blocked thread, that a continuation leads to; else absent. */
struct cp_datum cp_async_waiter_of(struct cp_datum continuation);
