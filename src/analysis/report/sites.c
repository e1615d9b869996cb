/* Following one call inwards. Where it branches, as under WhenAll, the first branch is taken. */
#include "analysis/report/calls.h"
#include "print/phrases.h"

enum {
    STEPS_MAX = 100 * 1000, /* a chain may be a cycle */
    LIBRARY_CALLS_MAX = 64,
    HANDOVERS_MAX = 4, /* from a chain to a thread or back */
};

static void follow_node(struct cp_calls *calls, uint32_t node, unsigned handovers,
                        struct cp_call_site *site);

static const char *keep_words(struct cp_calls *calls, char *words)
{
    const char *kept = words ? cp_arena_strdup(calls->runtime->arena, words) : NULL;
    free(words);
    calls->lacks_memory |= !kept;
    return kept;
}

static void set_semaphore(struct cp_calls *calls, struct cp_datum semaphore, const char *field,
                          struct clrpeek_blocker *blocker)
{
    struct clrpeek_pool *pool = cp_calls_pool(calls, semaphore.address);
    blocker->kind = CLRPEEK_BLOCKER_SEMAPHORE;
    blocker->object = semaphore.address;
    if (!(blocker->pool = pool))
        return;
    uint64_t most = cp_datum_number_or_zero(semaphore, CP_FIELD_SEMAPHORE_MAXIMUM);
    pool->limit = most == INT32_MAX ? 0 : most;
    pool->field = pool->field ?: field;
    pool->waiter_count++;
}

/* ---- Threads ---- */

static void set_io(struct cp_calls *calls, const struct clrpeek_activity *thread,
                   struct clrpeek_blocker *blocker)
{
    if (thread->io == CLRPEEK_IO_CHILD) {
        blocker->kind = CLRPEEK_BLOCKER_CHILD;
        blocker->child_pid = thread->io_subject > 0 ? thread->io_subject : 0;
        blocker->words = "a child process";
        return;
    }
    const struct clrpeek_descriptor *descriptor =
        cp_descriptor_numbered(calls->system, thread->io_subject);
    bool is_socket = descriptor && descriptor->kind >= CLRPEEK_DESCRIPTOR_TCP;
    blocker->kind = is_socket ? CLRPEEK_BLOCKER_SOCKET : CLRPEEK_BLOCKER_FILE;
    blocker->descriptor = descriptor;
    blocker->words = keep_words(calls, cp_io_words(thread, calls->system));
    if (is_socket) {
        blocker->peer = descriptor->peer;
        blocker->silent_ms = cp_min(descriptor->since_received_ms, descriptor->since_sent_ms);
    }
}

static bool find_in_library(struct cp_calls *calls, const struct clrpeek_activity *thread,
                            struct clrpeek_blocker *blocker)
{
    cp_roles roles = cp_roles_of_thread(&calls->roles, thread->thread, thread->frame);
    bool awaits_child = cp_has_role(roles, CP_METHOD_AWAITS_CHILD);
    if (!awaits_child && !cp_has_role(roles, CP_METHOD_CLIENT))
        return false;
    CP_AUTO_HOLDINGS cp_holdings holdings = {0};
    cp_holdings_add_thread(&holdings, calls->runtime, thread->thread, thread->frame);
    if (!awaits_child)
        return cp_calls_find_client(calls, &holdings, blocker);
    struct cp_datum child = cp_holdings_find(&holdings, calls->runtime, CP_TYPE_CHILD_PROCESS);
    blocker->kind = CLRPEEK_BLOCKER_CHILD;
    blocker->child_pid = (int32_t)cp_datum_number_or_zero(child, CP_FIELD_CHILD_ID);
    blocker->words = "a child process";
    return true;
}

static void follow_wait(struct cp_calls *calls, const struct clrpeek_wait *wait, unsigned handovers,
                        struct cp_call_site *site)
{
    struct clrpeek_blocker *blocker = &site->blocker;
    uint32_t task = wait->kind == CLRPEEK_WAIT_TASK ? cp_async_find(calls->graph, wait->object) : 0;
    if (task && handovers < HANDOVERS_MAX) {
        /* The line to mend is the one that blocks. */
        const struct clrpeek_frame *frame = site->frame;
        follow_node(calls, task, handovers + 1, site);
        site->frame = frame ?: site->frame;
        return;
    }
    blocker->object = wait->object;
    blocker->words = keep_words(calls, cp_wait_words(wait));
    if (wait->kind <= CLRPEEK_WAIT_MUTEX)
        blocker->kind = CLRPEEK_BLOCKER_LOCK;
    else if (wait->kind == CLRPEEK_WAIT_SEMAPHORE && wait->object)
        set_semaphore(calls, cp_object_at(calls->runtime, wait->object), wait->field, blocker);
}

static void follow_thread(struct cp_calls *calls, const struct clrpeek_activity *thread,
                          unsigned handovers, struct cp_call_site *site)
{
    struct clrpeek_blocker *blocker = &site->blocker;
    site->frame = cp_is_users(thread->frame) ? thread->frame : site->frame;
    *blocker = (struct clrpeek_blocker){.words = "a system call", .thread = thread};
    if (thread->state == CLRPEEK_THREAD_RUNNING || thread->state == CLRPEEK_THREAD_SUSPENDED) {
        blocker->kind = CLRPEEK_BLOCKER_CPU;
        blocker->words = "nothing: it is running";
    } else if (thread->state == CLRPEEK_THREAD_SLEEPING) {
        blocker->kind = CLRPEEK_BLOCKER_DELAY;
        blocker->words = "the end of a sleep";
    } else if (find_in_library(calls, thread, blocker)) {
        return;
    } else if (thread->wait) {
        follow_wait(calls, thread->wait, handovers, site);
    } else if (thread->io) {
        set_io(calls, thread, blocker);
    }
    blocker->thread = blocker->thread ?: thread;
}

struct cp_call_site cp_calls_follow_thread(struct cp_calls *calls,
                                           const struct clrpeek_activity *thread)
{
    struct cp_call_site site = {.sign.runtime = calls->runtime};
    follow_thread(calls, thread, 0, &site);
    return site;
}

/* ---- Chains ---- */

/* A thread that runs a task has it in the frames that called the user's code. */
static void index_running_tasks(struct cp_calls *calls)
{
    for (size_t i = 0; calls->threads && i < calls->threads->thread_count; i++) {
        const struct clrpeek_activity *thread = calls->threads->threads[i];
        cp_roles roles = cp_roles_of_thread(&calls->roles, thread->thread, NULL);
        if (!cp_has_role(roles, CP_METHOD_RESUMES_ASYNC) &&
            !cp_has_role(roles, CP_METHOD_RUNS_TASK))
            continue;
        CP_AUTO_HOLDINGS cp_holdings holdings = {0};
        cp_holdings_add_thread(&holdings, calls->runtime, thread->thread, NULL);
        CP_FOR_EACH(held, &holdings) {
            if (!(thread->wait && thread->wait->object == held->address))
                calls->lacks_memory |=
                    !cp_map_put(&calls->threads_by_object, held->address, (void *)thread);
        }
    }
    calls->has_threads_by_object = true;
}

/* The library's calls within the innermost of the user's, the outermost first. */
struct tail {
    uint32_t nodes[LIBRARY_CALLS_MAX];
    size_t count;
};

static uint32_t walk_inwards(struct cp_calls *calls, uint32_t node, struct cp_call_site *site,
                             struct tail *tail)
{
    const struct cp_async_node *nodes = calls->graph->nodes.items;
    for (unsigned steps = 0;; node = nodes[node].first_awaited) {
        if (cp_is_users(nodes[node].is->frame)) {
            site->frame = nodes[node].is->frame;
            site->node = node;
            tail->count = 0;
        } else {
            if (tail->count == LIBRARY_CALLS_MAX)
                memmove(tail->nodes, tail->nodes + 1, --tail->count * sizeof(*tail->nodes));
            tail->nodes[tail->count++] = node;
        }
        if (!nodes[node].first_awaited || ++steps == STEPS_MAX)
            return node;
    }
}

static struct cp_datum object_of(struct cp_calls *calls, uint32_t node)
{
    return cp_object_at(calls->runtime, calls->graph->nodes.items[node].object);
}

/* The nearest task. A source, unlike a task, serves one operation after another. */
static struct cp_datum find_sign(struct cp_calls *calls, const struct cp_call_site *site,
                                 const struct tail *tail)
{
    for (size_t i = tail->count; i--;) {
        const struct cp_async_node *node = &calls->graph->nodes.items[tail->nodes[i]];
        struct cp_datum object = object_of(calls, tail->nodes[i]);
        if (cp_is_instance(object, CP_TYPE_TASK) && !node->is_source)
            return cp_datum_field(object, CP_FIELD_TASK_FLAGS);
    }
    return site->sign;
}

static bool find_in_tail(struct cp_calls *calls, const struct tail *tail,
                         struct clrpeek_blocker *blocker)
{
    CP_AUTO_HOLDINGS cp_holdings holdings = {0};
    for (size_t i = tail->count; i--;) {
        const struct clrpeek_frame *frame = calls->graph->nodes.items[tail->nodes[i]].is->frame;
        bool is_method = frame && frame->kind == CLRPEEK_FRAME_MANAGED;
        if (!is_method || cp_has_role(cp_roles_of(&calls->roles, frame), CP_METHOD_CLIENT))
            cp_holdings_add_call(&holdings, object_of(calls, tail->nodes[i]));
    }
    return cp_calls_find_client(calls, &holdings, blocker);
}

/* Files the tasks that a callback's closures have captured. */
static void index_callback(struct cp_calls *calls, uint32_t node)
{
    enum {
        NEARBY_MAX = 32
    };
    CP_AUTO_HOLDINGS cp_holdings nearby = {0};
    cp_holdings_add_call(&nearby, object_of(calls, node));
    for (size_t i = 0; i < cp_min(nearby.count, NEARBY_MAX); i++) {
        struct cp_datum object = nearby.items[i];
        if (cp_async_is_pending(object))
            calls->lacks_memory |=
                !cp_map_put(&calls->callbacks_by_task, object.address, (void *)(uintptr_t)node);
        else if (!cp_is_instance(object, CP_TYPE_TASK))
            cp_holdings_add_captured(&nearby, object);
    }
}

/* Task.Factory.FromAsync cuts a chain in two: a client's own calls end in a callback, and that
 * completes the task which the user awaits. */
static bool find_past_callback(struct cp_calls *calls, const struct cp_async_node *end,
                               struct clrpeek_blocker *blocker)
{
    const struct cp_async_node *nodes = calls->graph->nodes.items;
    for (uint32_t i = 1; !calls->has_callbacks && i < calls->graph->nodes.count; i++) {
        const struct clrpeek_frame *frame = nodes[i].is->frame;
        if (frame && frame->kind == CLRPEEK_FRAME_RUNTIME && !nodes[i].first_waiter &&
            nodes[i].first_awaited &&
            cp_has_role(cp_roles_of(&calls->roles, nodes[nodes[i].first_awaited].is->frame),
                        CP_METHOD_CLIENT))
            index_callback(calls, i);
    }
    calls->has_callbacks = true;
    uint32_t callback = (uint32_t)(uintptr_t)cp_map_get(&calls->callbacks_by_task, end->object);
    struct cp_call_site beyond = {0};
    struct tail tail = {0};
    if (callback)
        walk_inwards(calls, callback, &beyond, &tail);
    return callback && find_in_tail(calls, &tail, blocker);
}

static void describe_end(struct cp_calls *calls, const struct cp_async_node *end,
                         struct clrpeek_blocker *blocker)
{
    const struct clrpeek_chain chain = {
        .await_kind = end->first_awaited ? CLRPEEK_AWAIT_CYCLE : end->is->end.kind,
        .awaited_type = end->is->end.type,
        .awaited_method = end->is->end.method,
    };
    const char *known = cp_map_get(&calls->words_by_end, (uintptr_t)end->is + !!end->first_awaited);
    blocker->words = known ?: keep_words(calls, cp_awaited_words(&chain));
    if (!known && blocker->words)
        calls->lacks_memory |=
            !cp_map_put(&calls->words_by_end, (uintptr_t)end->is + !!end->first_awaited,
                        (void *)blocker->words);
    struct cp_datum semaphore = chain.await_kind == CLRPEEK_AWAIT_SEMAPHORE
                                    ? cp_calls_semaphore_of(calls, end->object)
                                    : cp_object_at(calls->runtime, 0);
    if (semaphore.shape)
        set_semaphore(calls, semaphore, NULL, blocker);
    else if (chain.await_kind == CLRPEEK_AWAIT_DELAY)
        blocker->kind = CLRPEEK_BLOCKER_DELAY;
    else if (chain.await_kind == CLRPEEK_AWAIT_NOTHING ||
             chain.await_kind == CLRPEEK_AWAIT_RUNNING_WORK)
        blocker->kind = CLRPEEK_BLOCKER_CPU;
    else if (chain.await_kind == CLRPEEK_AWAIT_THREAD ||
             chain.await_kind == CLRPEEK_AWAIT_QUEUED_WORK)
        blocker->kind = CLRPEEK_BLOCKER_THREAD_POOL;
}

static void follow_node(struct cp_calls *calls, uint32_t node, unsigned handovers,
                        struct cp_call_site *site)
{
    struct tail tail = {0};
    const struct cp_async_node *end =
        &calls->graph->nodes.items[walk_inwards(calls, node, site, &tail)];
    enum clrpeek_await_kind kind = end->is->end.kind;
    bool is_running = kind == CLRPEEK_AWAIT_NOTHING || kind == CLRPEEK_AWAIT_RUNNING_WORK;
    bool is_ready = kind == CLRPEEK_AWAIT_THREAD || kind == CLRPEEK_AWAIT_QUEUED_WORK;
    if (is_running && !calls->has_threads_by_object)
        index_running_tasks(calls);
    const struct clrpeek_activity *runner =
        is_running ? cp_map_get(&calls->threads_by_object, end->object) : NULL;
    if (runner && handovers < HANDOVERS_MAX) {
        follow_thread(calls, runner, handovers + 1, site);
        return;
    }
    site->sign = find_sign(calls, site, &tail);
    if (is_running || is_ready ||
        (!find_in_tail(calls, &tail, &site->blocker) &&
         !find_past_callback(calls, end, &site->blocker)))
        describe_end(calls, end, &site->blocker);
    /* A queue that moves is not stuck, however long one waiter is in it. */
    if (site->blocker.kind == CLRPEEK_BLOCKER_SEMAPHORE)
        site->sign = cp_datum_field(cp_object_at(calls->runtime, site->blocker.object),
                                    CP_FIELD_SEMAPHORE_FIRST_WAITER);
}

struct cp_call_site cp_calls_follow_node(struct cp_calls *calls, uint32_t node)
{
    struct cp_call_site site = {.sign.runtime = calls->runtime};
    follow_node(calls, node, 0, &site);
    return site;
}
