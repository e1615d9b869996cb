/* Listing the requests, and then the user's other calls that wait for something outside, for a
 * lock or for a place in a pool. Those that wait at one line for one thing make a stall. */
#include "analysis/report/calls.h"
#include "base/compare.h"

enum {
    /* Past so many calls at a line that wait for nothing of note, the rest are taken to be alike.
     */
    DULL_CALLS_MAX = 16,
    PROBES_PER_STALL = 16,
    POLL_INTERVAL = 256,
};

struct stall {
    struct clrpeek_stall record;
    struct clrpeek_persistence persistence;
    struct stall *next; /* with the same hash */
};

struct listing {
    struct cp_calls *calls;
    CP_VECTOR(const struct clrpeek_request *) requests;
    CP_VECTOR(const struct clrpeek_stall *) stalls;
    struct cp_map stalls_by_hash, dull_counts;
    struct cp_map seen; /* requests by address, and threads and nodes by their records */
    bool has_server;
};

static void listing_deinit(struct listing *listing)
{
    struct cp_calls *calls = listing->calls;
    cp_vector_deinit(&listing->requests);
    cp_vector_deinit(&listing->stalls);
    cp_map_deinit(&listing->stalls_by_hash);
    cp_map_deinit(&listing->dull_counts);
    cp_map_deinit(&listing->seen);
    cp_role_cache_deinit(&calls->roles);
    cp_vector_deinit(&calls->pools);
    struct cp_map *maps[] = {&calls->pools_by_object,      &calls->used_connections,
                             &calls->semaphores_by_waiter, &calls->sql_pools_by_group,
                             &calls->threads_by_object,    &calls->words_by_end,
                             &calls->callbacks_by_task};
    for (size_t i = 0; i < CP_COUNT_OF(maps); i++)
        cp_map_deinit(maps[i]);
}

static void *keep(struct listing *listing, const void *record, size_t size)
{
    void *kept = cp_arena_copy(listing->calls->runtime->arena, record, size);
    listing->calls->lacks_memory |= !kept;
    return kept;
}

/* Whether this is the first time. */
static bool meet(struct listing *listing, uint64_t key)
{
    if (cp_map_get(&listing->seen, key))
        return false;
    listing->calls->lacks_memory |= !cp_map_put(&listing->seen, key, listing);
    return true;
}

static void mark_site(struct listing *listing, const struct cp_call_site *site)
{
    if (site->node)
        meet(listing, (uintptr_t)&listing->calls->graph->nodes.items[site->node]);
    if (site->blocker.thread)
        meet(listing, (uintptr_t)site->blocker.thread);
}

/* ---- Stalls ---- */

/* Locks and semaphores are told apart by their objects, and the rest by their words. */
static uint64_t identity_of(const struct clrpeek_blocker *blocker)
{
    if (blocker->kind == CLRPEEK_BLOCKER_LOCK || blocker->kind == CLRPEEK_BLOCKER_SEMAPHORE)
        return blocker->object;
    const struct clrpeek_wait *wait = blocker->thread ? blocker->thread->wait : NULL;
    if (wait && blocker->object)
        return wait->kind;
    return cp_hash_bytes(blocker->words, strlen(blocker->words)) + (uint32_t)blocker->child_pid;
}

static bool is_same_line(const struct clrpeek_frame *a, const struct clrpeek_frame *b)
{
    if (!a || !b)
        return a == b;
    return cp_compare_optional(a->method, b->method) == 0 &&
           (a->line ? a->line == b->line : a->il_offset == b->il_offset);
}

/* Requests with no line of the user's are told apart by their endpoints. */
static bool is_same_caller(const struct clrpeek_stall *stall, const struct clrpeek_request *request)
{
    if (!stall->request || !request)
        return stall->request == request;
    return stall->frame || cp_compare_optional(stall->request->endpoint, request->endpoint) == 0;
}

static struct stall *stall_for(struct listing *listing, const struct cp_call_site *site,
                               const struct clrpeek_request *request)
{
    const char *method = site->frame && site->frame->method ? site->frame->method : "";
    uint64_t identity = identity_of(&site->blocker);
    uint64_t hash = cp_hash_bytes(method, strlen(method)) + identity;
    struct stall *first = cp_map_get(&listing->stalls_by_hash, hash);
    for (struct stall *stall = first; stall; stall = stall->next) {
        const struct clrpeek_stall *each = &stall->record;
        if (is_same_line(each->frame, site->frame) && each->blocker->kind == site->blocker.kind &&
            identity_of(each->blocker) == identity && is_same_caller(each, request))
            return stall;
    }
    struct stall *stall =
        keep(listing, &(struct stall){.record.frame = site->frame, .next = first}, sizeof(*stall));
    if (!stall || !(stall->record.blocker = keep(listing, &site->blocker, sizeof(site->blocker))))
        return NULL;
    stall->record.persistence = &stall->persistence;
    listing->calls->lacks_memory |= !cp_map_put(&listing->stalls_by_hash, hash, stall) ||
                                    !cp_vector_push(&listing->stalls, &stall->record);
    return stall;
}

static void add_to_stall(struct listing *listing, const struct cp_call_site *site,
                         const struct clrpeek_request *request)
{
    struct stall *stall = site->blocker.words ? stall_for(listing, site, request) : NULL;
    if (!stall)
        return;
    struct clrpeek_stall *record = &stall->record;
    uint64_t age_ms = request ? request->age_ms : site->blocker.silent_ms;
    if (!record->count++ || age_ms > record->longest_ms) {
        record->longest_ms = age_ms;
        record->request = request;
        *(struct clrpeek_blocker *)record->blocker = site->blocker;
    }
    struct cp_vigil *vigil = listing->calls->vigil;
    if (age_ms < CP_LONG_WAIT_MS && record->count > PROBES_PER_STALL)
        return;
    if (site->blocker.thread)
        cp_vigil_add_thread(vigil, site->blocker.thread, age_ms, &stall->persistence);
    else
        cp_vigil_add_word(vigil, site->sign, age_ms, &stall->persistence);
}

/* ---- Requests ---- */

static void add_request(struct listing *listing, struct clrpeek_request *request,
                        const struct cp_call_site *site)
{
    const struct clrpeek_blocker *blocker = &site->blocker;
    request->frame = site->frame;
    request->blocker = keep(listing, blocker, sizeof(*blocker));
    /* It is also as old as a call that it has made. */
    if (blocker->kind == CLRPEEK_BLOCKER_HTTP || blocker->kind == CLRPEEK_BLOCKER_DATABASE) {
        request->has_age |= blocker->descriptor != NULL;
        request->age_ms = cp_max(request->age_ms, blocker->silent_ms);
    }
    const struct clrpeek_request *kept = keep(listing, request, sizeof(*request));
    if (!kept || !request->blocker)
        return;
    listing->calls->lacks_memory |= !cp_vector_push(&listing->requests, kept);
    mark_site(listing, site);
    add_to_stall(listing, site, kept->has_responded ? NULL : kept);
}

/* Until its first await is pending, Kestrel's loop is only on a thread's stack. */
static void find_request_on_thread(struct listing *listing, const struct clrpeek_activity *thread)
{
    struct cp_calls *calls = listing->calls;
    if (!cp_has_role(cp_roles_of_thread(&calls->roles, thread->thread, NULL),
                     CP_METHOD_SERVES_REQUESTS))
        return;
    listing->has_server = true;
    CP_AUTO_HOLDINGS cp_holdings holdings = {0};
    cp_holdings_add_thread(&holdings, calls->runtime, thread->thread, NULL);
    for (size_t i = 0, count = holdings.count; i < count; i++) {
        if (cp_is_instance(holdings.items[i], CP_TYPE_MACHINE_BOX))
            cp_holdings_add_call(&holdings, holdings.items[i]);
    }
    struct clrpeek_request request;
    if (!cp_kestrel_read_request(calls, &holdings, &request) || !meet(listing, request.object))
        return;
    struct cp_call_site site = cp_calls_follow_thread(calls, thread);
    add_request(listing, &request, &site);
}

static void find_request_in_chain(struct listing *listing, uint32_t index)
{
    struct cp_calls *calls = listing->calls;
    const struct cp_async_node *node = &calls->graph->nodes.items[index];
    if (!cp_has_role(cp_roles_of(&calls->roles, node->is->frame), CP_METHOD_SERVES_REQUESTS))
        return;
    listing->has_server = true;
    CP_AUTO_HOLDINGS cp_holdings holdings = {0};
    cp_holdings_add_call(&holdings, cp_object_at(calls->runtime, node->object));
    struct clrpeek_request request;
    if (!cp_kestrel_read_request(calls, &holdings, &request) || !meet(listing, request.object))
        return;
    struct cp_call_site site = cp_calls_follow_node(calls, index);
    add_request(listing, &request, &site);
}

/* ---- Other calls ---- */

static bool is_of_note(const struct clrpeek_blocker *blocker)
{
    return blocker->kind != CLRPEEK_BLOCKER_OTHER && blocker->kind < CLRPEEK_BLOCKER_DELAY;
}

static void add_thread(struct listing *listing, const struct clrpeek_activity *thread)
{
    if (!cp_is_users(thread->frame) || !meet(listing, (uintptr_t)thread))
        return;
    struct cp_call_site site = cp_calls_follow_thread(listing->calls, thread);
    mark_site(listing, &site);
    /* A worker is not meant to wait for anything. */
    if (is_of_note(&site.blocker) ||
        (thread->wait && (thread->flags & CLRPEEK_ACTIVITY_POOL_WORKER)))
        add_to_stall(listing, &site, NULL);
}

/* Whether no other line of the user's, and no thread, lies beyond. */
static bool is_innermost(const struct cp_async_graph *graph, uint32_t node)
{
    enum {
        LIBRARY_DEPTH_MAX = 256
    };
    const struct cp_async_node *each = &graph->nodes.items[node];
    for (unsigned depth = 0; each->first_awaited && depth < LIBRARY_DEPTH_MAX; depth++) {
        each = &graph->nodes.items[each->first_awaited];
        if (cp_is_users(each->is->frame))
            return false;
    }
    enum clrpeek_await_kind kind = each->is->end.kind;
    return kind != CLRPEEK_AWAIT_NOTHING && kind != CLRPEEK_AWAIT_RUNNING_WORK &&
           kind != CLRPEEK_AWAIT_DELAY;
}

static void add_pending_call(struct listing *listing, uint32_t index)
{
    struct cp_calls *calls = listing->calls;
    const struct cp_async_node *node = &calls->graph->nodes.items[index];
    uintptr_t key = (uintptr_t)node->is->frame,
              dull = (uintptr_t)cp_map_get(&listing->dull_counts, key);
    if (!cp_is_users(node->is->frame) || dull == DULL_CALLS_MAX ||
        !is_innermost(calls->graph, index) || cp_map_get(&listing->seen, (uintptr_t)node))
        return;
    struct cp_call_site site = cp_calls_follow_node(calls, index);
    if (is_of_note(&site.blocker))
        add_to_stall(listing, &site, NULL);
    if (dull <= DULL_CALLS_MAX)
        calls->lacks_memory |=
            !cp_map_put(&listing->dull_counts, key,
                        (void *)(is_of_note(&site.blocker) ? DULL_CALLS_MAX + 1 : dull + 1));
}

/* ---- The likely holders of a semaphore ---- */

static void count_if_past(struct clrpeek_pool *pool, const struct clrpeek_frame *waiting,
                          const struct clrpeek_frame *frame, const struct clrpeek_frame *innermost)
{
    if (!cp_is_users(frame) || cp_compare_optional(frame->method, waiting->method) != 0 ||
        frame->il_offset <= waiting->il_offset || is_same_line(frame, waiting))
        return;
    pool->user_count++;
    pool->user_frame = innermost ?: frame;
}

static const struct clrpeek_frame *innermost_line(const struct cp_async_graph *graph,
                                                  const struct cp_async_node *node)
{
    enum {
        DEPTH_MAX = 1024
    };
    const struct clrpeek_frame *frame = NULL;
    for (unsigned depth = 0; node->first_awaited && depth < DEPTH_MAX; depth++) {
        node = &graph->nodes.items[node->first_awaited];
        frame = cp_is_users(node->is->frame) ? node->is->frame : frame;
    }
    return frame;
}

static void find_likely_holders(struct cp_calls *calls, const struct clrpeek_stall *stall)
{
    struct clrpeek_pool *pool = (struct clrpeek_pool *)stall->blocker->pool;
    CP_FOR_EACH(node, &calls->graph->nodes) {
        const struct clrpeek_frame *frame = node->is->frame;
        if (frame && frame != stall->frame && frame->token == stall->frame->token)
            count_if_past(pool, stall->frame, frame,
                          pool->user_frame ?: innermost_line(calls->graph, node));
    }
    for (size_t i = 0; calls->threads && i < calls->threads->thread_count; i++) {
        const struct clrpeek_activity *thread = calls->threads->threads[i];
        for (size_t j = 0; j < thread->thread->frame_count; j++)
            count_if_past(pool, stall->frame, thread->thread->frames[j], thread->frame);
    }
}

/* ---- The whole ---- */

static int compare_requests(const void *a, const void *b)
{
    const struct clrpeek_request *left = *(void *const *)a, *right = *(void *const *)b;
    return cp_compare_numbers(right->age_ms, left->age_ms)
               ?: cp_compare_numbers(left->object, right->object);
}

static int compare_stalls(const void *a, const void *b)
{
    const struct clrpeek_stall *left = *(void *const *)a, *right = *(void *const *)b;
    return cp_compare_numbers(right->count, left->count)
               ?: cp_compare_numbers(right->longest_ms, left->longest_ms)
               ?: strcmp(left->blocker->words, right->blocker->words);
}

static cp_status visit_nodes(struct listing *listing, void (*visit)(struct listing *, uint32_t),
                             struct clrpeek_error *error)
{
    struct cp_calls *calls = listing->calls;
    size_t count = calls->graph->nodes.count;
    cp_status status = CLRPEEK_OK;
    for (uint32_t i = 1; !status && !calls->lacks_memory && i < count; i++) {
        if (calls->graph->nodes.items[i].is->frame)
            visit(listing, i);
        if (i % POLL_INTERVAL == 0)
            status = cp_snapshot_poll(calls->runtime->snapshot, "following calls", i, count, error);
    }
    return status;
}

static void visit_threads(struct listing *listing,
                          void (*visit)(struct listing *, const struct clrpeek_activity *))
{
    const struct clrpeek_threads *threads = listing->calls->threads;
    for (size_t i = 0; threads && i < threads->thread_count; i++)
        visit(listing, threads->threads[i]);
}

static void finish_pools(struct listing *listing)
{
    enum {
        SEARCHES_MAX = 8
    };
    struct cp_calls *calls = listing->calls;
    unsigned searches = 0;
    CP_FOR_EACH(each, &listing->stalls) {
        const struct clrpeek_stall *stall = *each;
        if (stall->blocker->kind == CLRPEEK_BLOCKER_SEMAPHORE && stall->blocker->pool &&
            stall->frame && meet(listing, (uintptr_t)stall->blocker->pool) &&
            searches++ < SEARCHES_MAX)
            find_likely_holders(calls, stall);
    }
    cp_calls_find_forgotten(calls);
    size_t kept = 0;
    CP_FOR_EACH(pool, &calls->pools) {
        if ((*pool)->waiter_count)
            calls->pools.items[kept++] = *pool;
    }
    calls->pools.count = kept;
}

cp_status cp_requests_find(struct cp_calls *calls, struct clrpeek_requests *answer,
                           struct clrpeek_error *error)
{
    CP_CLEANUP(listing_deinit) struct listing listing = {.calls = calls};
    calls->roles.runtime = calls->runtime;
    visit_threads(&listing, find_request_on_thread);
    cp_status status = visit_nodes(&listing, find_request_in_chain, error);
    visit_threads(&listing, add_thread);
    if (status || (status = visit_nodes(&listing, add_pending_call, error)))
        return status;
    cp_vector_sort(&listing.requests, compare_requests);
    cp_vector_sort(&listing.stalls, compare_stalls);
    finish_pools(&listing);
    *answer = (struct clrpeek_requests){
        .requests = keep(&listing, listing.requests.items, listing.requests.count * sizeof(void *)),
        .request_count = listing.requests.count,
        .stalls = keep(&listing, listing.stalls.items, listing.stalls.count * sizeof(void *)),
        .stall_count = listing.stalls.count,
        .pools = keep(&listing, calls->pools.items, calls->pools.count * sizeof(void *)),
        .pool_count = calls->pools.count,
        .has_server = listing.has_server,
    };
    return calls->lacks_memory ? cp_fail_no_memory(error) : CLRPEEK_OK;
}
