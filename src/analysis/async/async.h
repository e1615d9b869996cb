/* Pending async methods and tasks, as a graph of who awaits whom, and the chains through it.
 *
 * Each file of this folder uses only those whose parts come before its own below. The first four
 * read single objects, and analysis/threads uses them too, to follow links with no heap walk. */
#pragma once

#include <clrpeek/tasks.h>

#include "analysis/async/callers.h"
#include "analysis/instances.h"
#include "analysis/wait_graph.h"
#include "runtime/heap.h"
#include "runtime/objects.h"

/* ---- reader.c: what has been learnt of types ---- */

/* A pending call in a chain of continuations. */
struct cp_async_link {
    const struct clrpeek_frame *frame;
    uint64_t object;
};

/* The caller fills in the first two members. */
struct cp_async_reader {
    struct cp_runtime *runtime;
    bool skips_lines;
    bool lacks_memory;

    struct cp_map machine_types;  /* by type id */
    struct cp_map holder_types;   /* likewise */
    struct cp_map task_types;     /* likewise */
    struct cp_map frames_by_text; /* by a hash */
    struct cp_arena arena;

    CP_VECTOR(struct cp_async_link) chain; /* the last that was read, innermost first */
    cp_callers callers;
    uint64_t continuation_count;
    struct cp_map suspensions; /* by pc */
    struct cp_map running;     /* what threads are dispatching, by task */
    bool has_running;
};

void cp_async_reader_deinit(struct cp_async_reader *reader);

/* Each gives NULL, and sets `lacks_memory`, if that runs out. The first files a zeroed record, and
 * the second gives one record in the runtime's arena for all frames that read the same. */
void *cp_async_remember(struct cp_async_reader *reader, struct cp_map *map, uint64_t key,
                        size_t size);
const struct clrpeek_frame *cp_async_frame(struct cp_async_reader *reader,
                                           const struct clrpeek_frame *frame);

/* ---- tasks.c ---- */

bool cp_async_is_complete(struct cp_datum task);

/* Whether it is a task, and is known not to be complete. */
bool cp_async_is_pending(struct cp_datum task);

/* Whether a thread has called the pending task's delegate, and has not returned from it. */
bool cp_async_runs_delegate(struct cp_datum task);

/* Whether the task is a join that cannot end before each task that it continues. */
bool cp_async_needs_all(struct cp_datum task);

/* How many tasks a WhenAny was given; 0 if that cannot be read. */
uint64_t cp_async_choice_count(struct cp_datum when_any);

/* The items of one of the library's lists, or a single object in their place, as a task's
 * continuation may be. A zeroed one is empty. */
struct cp_items {
    uint64_t only, next, count;
    struct cp_datum array;
};

struct cp_items cp_items_of(struct cp_datum object);
struct cp_items cp_async_continuations(struct cp_datum task);

/* False at the end, or with a gap where the rest cannot be read. A removed item is 0. */
bool cp_items_next(struct cp_items *items, uint64_t *address);

/* What an innermost node waits for. */
struct cp_async_end {
    enum clrpeek_await_kind kind;
    const char *type, *method;
};

struct cp_async_description {
    /* NULL for what can only end a chain. Frames that read the same are one record. */
    const struct clrpeek_frame *frame;
    struct cp_async_end end;
    struct cp_waiter wait;
};

/* Of an object that holds no pending call. */
struct cp_async_description cp_async_describe(struct cp_async_reader *reader,
                                              struct cp_datum object);

/* Stands for a continuation that leads to no task or method, so that what follows is not known. */
const struct clrpeek_frame *cp_async_callback_frame(struct cp_async_reader *reader,
                                                    struct cp_datum continuation);

/* The task, or the event of a blocked thread, that a continuation leads to; else absent. */
struct cp_datum cp_async_waiter_of(struct cp_datum continuation);

/* ---- continuations.c: the chains of runtime-async methods ---- */

/* The pending call of a state machine, or the innermost of a chain. */
struct cp_async_call {
    const struct clrpeek_frame *frame;
    const struct clrpeek_frame *outermost; /* the method that gave out the task */
    uint64_t task;                         /* that it completes, or 0 */
    bool is_running;
    bool is_source;          /* it is awaited as an IValueTaskSource, and through no task */
    struct cp_datum awaiter; /* absent if it is not known */

    /* The rest is for a chain. */
    bool is_runtime_async;
    bool is_queued;           /* its await is over, whatever `awaiter` is */
    bool captured_context;    /* it goes on through a SynchronizationContext */
    const char *awaiter_type; /* of a custom awaiter, or NULL */
    uint64_t await_record;    /* the continuation that the awaited task or source was given, or 0 */
};

/* Stands for the part of a chain that cannot be known, and notes the gap. */
const struct clrpeek_frame *cp_async_unknown_frame(struct cp_async_reader *reader,
                                                   const char *reason);

/* For a pending CP_TYPE_CHAIN_TASK. It fills `reader->chain`, and fails only for want of memory. */
bool cp_async_chain_read(struct cp_async_reader *reader, struct cp_datum task,
                         struct cp_async_call *call);

/* ---- machines.c: the state machines of async methods ---- */

/* Whether objects of this type are state machines, or have one inside. */
bool cp_async_holds_machine(const struct cp_shape *shape);

/* False unless the object holds a call that is pending. It may be of any type, but is no task that
 * is complete. */
bool cp_async_call_read(struct cp_async_reader *reader, struct cp_datum holder,
                        struct cp_async_call *call);

/* The same for a task whose machine is a class of no known compiler. */
bool cp_async_foreign_call_read(struct cp_async_reader *reader, struct cp_datum task,
                                struct cp_async_call *call);

/* The same for a task, which has its call only in the library of .NET. */
bool cp_async_call_of_task(struct cp_async_reader *reader, struct cp_datum task,
                           struct cp_async_call *call);

/* The task or state machine that a continuation resumes, through any delegates and wrappers. */
struct cp_datum cp_async_resumed_by(struct cp_datum continuation);

/* The call of that. */
bool cp_async_call_resumed_by(struct cp_async_reader *reader, struct cp_datum continuation,
                              struct cp_async_call *call);

/* The task or source that an awaiter stands for, or the awaiter itself if it is an object. */
struct cp_datum cp_async_awaited_by(struct cp_datum awaiter);
uint64_t cp_async_awaited_address(struct cp_datum awaiter);

/* Whether the call's await is over, and no thread has resumed it. */
bool cp_async_is_ready(const struct cp_async_call *call);

/* Whether it is known to resume on the SynchronizationContext that it began with, if any. */
bool cp_async_wants_context(const struct cp_async_call *call);

/* ---- nodes.c ---- */

/* A call of an async method, a task, or anything else that is awaited. Nodes are known by their
 * indexes. The first stands for none, and has no edges. */
struct cp_async_node {
    uint64_t object;
    const struct cp_async_description *is;
    uint32_t first_awaited, first_waiter;
    uint32_t innermost;   /* of the chain whose task this node stands for */
    bool names_its_await; /* so the continuations of tasks have nothing to add */
    bool is_source;       /* so only its waiter tells that it has one */
};

struct cp_async_graph {
    struct cp_async_reader reader;
    CP_VECTOR(struct cp_async_node) nodes; /* in memory from graph/pages.h */
    CP_VECTOR(struct cp_wait_edge) edges;
    uint64_t method_count;
    struct cp_map descriptions; /* by a hash */

    /* Nodes by address. A method is under its task and its state machine. */
    struct cp_instances listed; /* by the scan of the heap, in ascending order */
    uint32_t *nodes_of_listed;
    size_t last_found;
    struct cp_map nodes_of_others;
    bool keeps_addresses; /* after it is read; the caller sets it */
};

void cp_async_graph_deinit(struct cp_async_graph *graph);

/* Those that allocate set `lacks_memory` if that runs out, and give NULL or 0. The first gives one
 * record for all descriptions that are equal. */
const struct cp_async_description *cp_async_share(struct cp_async_graph *graph,
                                                  const struct cp_async_description *is);
uint32_t cp_async_add_node(struct cp_async_graph *graph, uint64_t object,
                           const struct cp_async_description *is);
void cp_async_add_edge(struct cp_async_graph *graph, uint32_t awaited, uint32_t waiter);

void cp_async_file(struct cp_async_graph *graph, uint64_t address, uint32_t node);
uint32_t cp_async_find(struct cp_async_graph *graph, uint64_t address);
bool cp_async_is_listed(struct cp_async_graph *graph, uint64_t address);
void cp_async_forget_addresses(struct cp_async_graph *graph);

/* ---- graph.c ---- */

CP_CHECKED cp_status cp_async_graph_read(struct cp_async_graph *graph, struct cp_heap *heap,
                                         struct clrpeek_error *error);

/* ---- chains.c ---- */

/* For a graph that has been read. It reads nothing more of the target. */
CP_CHECKED cp_status cp_async_chains(struct cp_async_graph *graph,
                                     const struct clrpeek_chains **chains,
                                     struct clrpeek_error *error);
