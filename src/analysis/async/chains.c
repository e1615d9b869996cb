/* Chains through the graph, and groups of equal ones.
 *
 * Each path from what is awaited to a method that nothing awaits is a chain. A path is found from
 * its outermost edge that is not to a first waiter: outwards from there it follows first waiters,
 * and inwards any edges. Tasks that are shared and joined can have exponentially many paths. Past a
 * limit only first edges are followed inwards, which still puts every edge on a chain, and the
 * chains that stand for more paths are marked. Deadlocks are found in the whole graph, and each is
 * the end of a chain. */
#include "analysis/async/async.h"
#include "analysis/graph/pages.h"
#include "base/compare.h"

enum {
    FRAMES_WALKED_MAX = 500 * 1000 * 1000,
    FRAMES_KEPT_MAX = 10 * 1000 * 1000,
    BRANCH_FRAMES_MAX = 20 * 1000 * 1000, /* in the paths that first edges do not give */
};

struct group {
    struct clrpeek_chain chain;
    struct group *next; /* with the same hash */
};

/* Of a node. An edge is known by its index plus one, and 0 is none. */
struct visit {
    uint32_t awaits, chosen; /* its first edge inwards, and the one that a chain takes */
    uint32_t last_chain;     /* the number of the last chain that passed through; 0 for none */
    uint32_t waiter;         /* its index in `waits`, or 0 if it can be in no cycle */
};

struct grouping {
    struct cp_async_graph *graph;
    struct cp_async_node *nodes;
    struct cp_wait_graph waits;
    struct visit *visits;
    uint32_t *next_edges; /* by edge: the next of the same waiter */
    bool *is_shown;       /* for each cycle: whether a chain ends in it */

    struct cp_map by_hash;
    CP_VECTOR(const struct clrpeek_chain *) chains;
    uint64_t walked, kept;
    bool skips_branches;

    /* The chain at hand. */
    uint32_t number;
    size_t inner_count; /* of the nodes in `path` that were reached inwards */
    CP_VECTOR(uint32_t) path;
    CP_VECTOR(const struct clrpeek_frame *) frames;
};

static void grouping_deinit(struct grouping *grouping)
{
    cp_pages_free(grouping->visits);
    cp_pages_free(grouping->next_edges);
    cp_wait_graph_deinit(&grouping->waits);
    cp_map_deinit(&grouping->by_hash);
    cp_vector_deinit(&grouping->chains);
    cp_vector_deinit(&grouping->path);
    cp_vector_deinit(&grouping->frames);
}

static bool is_method(const struct cp_async_node *node)
{
    return node->is->frame && node->is->frame->kind == CLRPEEK_FRAME_MANAGED;
}

/* Counting from 1; 0 for none. */
static uint32_t cycle_of(const struct grouping *grouping, uint32_t node)
{
    return grouping->waits.waiters.items[grouping->visits[node].waiter].cycle;
}

static bool is_over_limit(const struct grouping *grouping)
{
    return grouping->walked > FRAMES_WALKED_MAX || grouping->kept > FRAMES_KEPT_MAX;
}

static bool enter(struct grouping *grouping, uint32_t node)
{
    if (!node || grouping->visits[node].last_chain == grouping->number)
        return false;
    grouping->visits[node].last_chain = grouping->number;
    grouping->walked++;
    grouping->path.items[grouping->path.count++] = node;
    return true;
}

/* Fills `path`, innermost first, and `frames`. False if no async method is among them. */
static bool walk(struct grouping *grouping, uint32_t inner, uint32_t outer)
{
    uint32_t *path = grouping->path.items;
    grouping->number++;
    grouping->path.count = grouping->frames.count = 0;
    while (enter(grouping, inner)) {
        uint32_t chosen = grouping->visits[inner].chosen;
        inner = chosen ? grouping->graph->edges.items[chosen - 1].awaited : 0;
    }
    grouping->inner_count = grouping->path.count;
    for (size_t low = 0, high = grouping->path.count; low + 1 < high; low++, high--) {
        uint32_t swapped = path[low];
        path[low] = path[high - 1];
        path[high - 1] = swapped;
    }
    while (enter(grouping, outer))
        outer = grouping->nodes[outer].first_waiter;

    bool has_method = false;
    CP_FOR_EACH(index, &grouping->path) {
        const struct cp_async_node *node = &grouping->nodes[*index];
        if (node->is->frame)
            grouping->frames.items[grouping->frames.count++] = node->is->frame;
        has_method |= is_method(node);
    }
    return has_method;
}

/* Chooses the next path inwards, as an odometer counts. False once it is back at the first. */
static bool choose_next(struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->inner_count; i++) {
        struct visit *visit = &grouping->visits[grouping->path.items[i]];
        if ((visit->chosen = grouping->next_edges[visit->chosen]))
            return true;
        visit->chosen = visit->awaits;
    }
    return false;
}

static bool passes_branch(const struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->inner_count; i++) {
        if (grouping->next_edges[grouping->visits[grouping->path.items[i]].awaits])
            return true;
    }
    return false;
}

static int compare_text(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

static bool are_equal(const struct clrpeek_chain *a, const struct clrpeek_chain *b)
{
    return a->frame_count == b->frame_count && a->await_kind == b->await_kind &&
           a->flags == b->flags && a->deadlock == b->deadlock &&
           compare_text(a->awaited_type, b->awaited_type) == 0 &&
           compare_text(a->awaited_method, b->awaited_method) == 0 &&
           memcmp(a->frames, b->frames, a->frame_count * sizeof(const void *)) == 0;
}

static bool keep(struct grouping *grouping, const struct clrpeek_chain *chain, uint64_t hash)
{
    struct cp_arena *arena = grouping->graph->reader.runtime->arena;
    struct group *group = cp_arena_new(arena, struct group, 1);
    uint64_t *objects = cp_arena_new(arena, uint64_t, chain->frame_count);
    if (!group || !objects)
        return false;
    *group = (struct group){*chain, cp_map_get(&grouping->by_hash, hash)};
    group->chain.frames =
        cp_arena_copy(arena, chain->frames, chain->frame_count * sizeof(const void *));
    group->chain.objects = objects;
    CP_FOR_EACH(node, &grouping->path) {
        if (grouping->nodes[*node].is->frame)
            *objects++ = grouping->nodes[*node].object;
    }
    grouping->kept += chain->frame_count;
    return group->chain.frames && cp_map_put(&grouping->by_hash, hash, group) &&
           cp_vector_push(&grouping->chains, &group->chain);
}

/* Files the path that was last walked. */
static void add_path(struct grouping *grouping, uint32_t flags)
{
    uint32_t innermost = grouping->path.items[0], waiter = grouping->visits[innermost].waiter;
    const struct cp_async_node *end = &grouping->nodes[innermost];
    struct clrpeek_chain chain = {
        .count = 1,
        .flags = flags,
        .frames = grouping->frames.items,
        .frame_count = grouping->frames.count,
        .await_kind = end->first_awaited ? CLRPEEK_AWAIT_CYCLE : end->is->end.kind,
        .deadlock = cp_wait_graph_verdict(&grouping->waits, waiter),
    };
    if (chain.deadlock)
        grouping->is_shown[cycle_of(grouping, innermost) - 1] = true;
    if (chain.deadlock == CLRPEEK_DEADLOCK_POSSIBLE)
        cp_note_gap(
            grouping->graph->reader.runtime->notes, CP_WAITS_UNKNOWN,
            "async methods may be deadlocked: only a cancellation token can end their wait");
    if (!end->first_awaited) {
        chain.awaited_object = is_method(end) ? 0 : end->object;
        chain.awaited_type = end->is->end.type;
        chain.awaited_method = end->is->end.method;
        if (is_method(end) && chain.await_kind == CLRPEEK_AWAIT_OTHER && !chain.awaited_type)
            cp_note_gap(grouping->graph->reader.runtime->notes, CP_WAITS_UNKNOWN,
                        "cannot tell what %s awaits", end->is->frame->method ?: "an async method");
    }
    uint64_t hash = cp_hash_bytes(chain.frames, chain.frame_count * sizeof(const void *));
    struct group *group = cp_map_get(&grouping->by_hash, hash);
    while (group && !are_equal(&group->chain, &chain))
        group = group->next;
    if (group)
        group->chain.count++;
    else
        grouping->graph->reader.lacks_memory |= !keep(grouping, &chain, hash);
}

static void add_chain(struct grouping *grouping, uint32_t node)
{
    if (!is_over_limit(grouping) && walk(grouping, node, 0))
        add_path(grouping, 0);
}

static void add_paths_through(struct grouping *grouping, const struct cp_wait_edge *edge)
{
    for (bool has_more = true; has_more && !is_over_limit(grouping);) {
        bool has_method = walk(grouping, edge->awaited, edge->waiter);
        bool omits = grouping->skips_branches && passes_branch(grouping);
        if (has_method)
            add_path(grouping, omits ? CLRPEEK_CHAIN_OMITS_BRANCHES : 0);
        has_more = !grouping->skips_branches && choose_next(grouping);
    }
}

static bool starts_paths(const struct grouping *grouping, const struct cp_wait_edge *edge)
{
    const struct cp_async_node *awaited = &grouping->nodes[edge->awaited];
    return !awaited->first_awaited || edge->waiter != awaited->first_waiter;
}

/* A dry run. */
static bool has_too_many_paths(struct grouping *grouping)
{
    uint64_t frames = 0;
    CP_FOR_EACH(edge, &grouping->graph->edges) {
        if (!grouping->nodes[edge->awaited].first_awaited || !starts_paths(grouping, edge) ||
            is_over_limit(grouping))
            continue;
        do {
            walk(grouping, edge->awaited, edge->waiter);
        } while (choose_next(grouping) && (frames += grouping->path.count) <= BRANCH_FRAMES_MAX);
        if (frames > BRANCH_FRAMES_MAX)
            break;
    }
    for (size_t i = 0; grouping->number && i < grouping->graph->nodes.count; i++) {
        grouping->visits[i].chosen = grouping->visits[i].awaits;
        grouping->visits[i].last_chain = 0;
    }
    return frames > BRANCH_FRAMES_MAX;
}

/* Lists each node's edges inwards, with that to `first_awaited` at the front. */
static void list_awaits(struct grouping *grouping)
{
    const struct cp_async_graph *graph = grouping->graph;
    for (int takes_first = 0; takes_first < 2; takes_first++) {
        for (uint32_t i = 0; i < graph->edges.count; i++) {
            struct cp_wait_edge edge = graph->edges.items[i];
            if ((edge.awaited == grouping->nodes[edge.waiter].first_awaited) != takes_first)
                continue;
            struct visit *waiter = &grouping->visits[edge.waiter];
            grouping->next_edges[i + 1] = waiter->awaits;
            waiter->awaits = waiter->chosen = i + 1;
        }
    }
}

/* Only a node that both awaits and is awaited can be in a cycle. The first waiter stands for all
 * that await nothing, and those that nothing awaits are left out. */
static bool list_waits(struct grouping *grouping)
{
    const struct cp_async_graph *graph = grouping->graph;
    struct cp_wait_graph *waits = &grouping->waits;
    bool has_room = cp_vector_push(&waits->waiters, (struct cp_waiter){0});
    for (size_t i = 0; has_room && i < graph->nodes.count; i++) {
        const struct cp_async_node *node = &grouping->nodes[i];
        if (!node->first_awaited || !node->first_waiter)
            continue;
        grouping->visits[i].waiter = (uint32_t)waits->waiters.count;
        has_room = cp_vector_push(&waits->waiters, node->is->wait);
    }
    for (size_t i = 0; has_room && i < graph->edges.count; i++) {
        struct cp_wait_edge edge = {grouping->visits[graph->edges.items[i].waiter].waiter,
                                    grouping->visits[graph->edges.items[i].awaited].waiter};
        has_room = !edge.waiter || cp_vector_push(&waits->edges, edge);
    }
    return has_room;
}

/* Within a deadlock, the first edge of each node is made one that stays in it. */
static bool find_deadlocks(struct grouping *grouping)
{
    struct cp_async_graph *graph = grouping->graph;
    if (!list_waits(grouping) || !cp_wait_graph_judge(&grouping->waits))
        return false;
    size_t cycle_count = grouping->waits.cycles.count;
    for (size_t i = 0; cycle_count && i < graph->edges.count; i++) {
        struct cp_wait_edge edge = graph->edges.items[i];
        uint32_t cycle = cycle_of(grouping, edge.waiter);
        if (cycle && cycle == cycle_of(grouping, edge.awaited))
            grouping->nodes[edge.waiter].first_awaited = edge.awaited;
    }
    grouping->is_shown = cp_arena_new(&graph->reader.arena, bool, cycle_count + 1);
    return grouping->is_shown;
}

static bool grouping_prepare(struct grouping *grouping)
{
    const struct cp_async_graph *graph = grouping->graph;
    grouping->visits = cp_pages_new(struct visit, graph->nodes.count);
    grouping->next_edges = cp_pages_new(uint32_t, graph->edges.count + 1);
    return grouping->visits && grouping->next_edges && graph->edges.count < UINT32_MAX &&
           cp_vector_reserve(&grouping->path, graph->nodes.count) &&
           cp_vector_reserve(&grouping->frames, graph->nodes.count);
}

/* What no edge has put in a chain stands alone, or leads into a cycle, or is one. The chain of a
 * cycle is walked from a method, so that it reads the same wherever its joins lie. */
static void add_other_chains(struct grouping *grouping)
{
    const struct cp_async_node *nodes = grouping->nodes;
    uint32_t count = (uint32_t)grouping->graph->nodes.count;
    for (uint32_t i = 1; i < count; i++) {
        if (!grouping->visits[i].last_chain && !nodes[i].first_waiter)
            add_chain(grouping, i);
    }
    for (uint32_t i = 1; grouping->waits.cycles.count && i < count; i++) {
        uint32_t cycle = cycle_of(grouping, i);
        if (cycle && !grouping->is_shown[cycle - 1] && is_method(&nodes[i]))
            add_chain(grouping, i);
    }
    for (uint32_t i = 1; i < count; i++) {
        if (!grouping->visits[i].last_chain && is_method(&nodes[i]))
            add_chain(grouping, i);
    }
}

static void add_chains(struct grouping *grouping)
{
    list_awaits(grouping);
    grouping->skips_branches = has_too_many_paths(grouping);
    grouping->walked = 0;
    if (grouping->skips_branches)
        cp_note_gap(grouping->graph->reader.runtime->notes, CP_LIMIT_REACHED,
                    "shared tasks have too many paths between them to list; the chains that stand "
                    "for more of them are marked");
    CP_FOR_EACH(edge, &grouping->graph->edges) {
        if (starts_paths(grouping, edge))
            add_paths_through(grouping, edge);
    }
    add_other_chains(grouping);
}

/* The innermost, or NULL. */
static const struct clrpeek_frame *users_frame(const struct clrpeek_chain *chain)
{
    for (size_t i = 0; i < chain->frame_count; i++) {
        if (chain->frames[i]->origin == CLRPEEK_ORIGIN_USER)
            return chain->frames[i];
    }
    return NULL;
}

/* Deadlocks come first. Then comes the user's code, since an idle server has many chains of
 * its libraries'. */
static int compare_chains(const void *a, const void *b)
{
    const struct clrpeek_chain *left = *(void *const *)a, *right = *(void *const *)b;
    if (left->deadlock != right->deadlock)
        return left->deadlock > right->deadlock ? -1 : 1;
    int order = (users_frame(right) != NULL) - (users_frame(left) != NULL);
    if (!order && left->count != right->count)
        return left->count > right->count ? -1 : 1;
    for (size_t i = 0; !order && i < cp_min(left->frame_count, right->frame_count); i++) {
        const struct clrpeek_frame *one = left->frames[i], *other = right->frames[i];
        order = compare_text(one->method, other->method);
        if (!order)
            order = (one->il_offset > other->il_offset) - (one->il_offset < other->il_offset);
    }
    return order ? order
                 : (left->frame_count > right->frame_count) -
                       (left->frame_count < right->frame_count);
}

static int compare_places(const void *a, const void *b)
{
    const struct clrpeek_await_place *left = *(void *const *)a, *right = *(void *const *)b;
    return cp_compare_numbers(right->count, left->count)
               ?: compare_text(left->frame->method, right->frame->method)
               ?: cp_compare_numbers(left->frame->il_offset, right->frame->il_offset);
}

/* Calls are counted, and not chains, of which one call has several where it branches. */
static bool count_places(const struct grouping *grouping, struct clrpeek_chains *answer)
{
    struct cp_arena *arena = grouping->graph->reader.runtime->arena;
    CP_CLEANUP(cp_map_deinit) struct cp_map by_frame = {0};
    struct clrpeek_await_place *places =
        cp_arena_new(arena, struct clrpeek_await_place, grouping->chains.count);
    const struct clrpeek_await_place **list =
        cp_arena_alloc(arena, grouping->chains.count, sizeof(*list));
    if (!places || !list)
        return false;
    CP_FOR_EACH(chain, &grouping->chains) {
        const struct clrpeek_frame *frame = users_frame(*chain);
        if (!frame || cp_map_get(&by_frame, (uintptr_t)frame))
            continue;
        places->frame = frame;
        list[answer->place_count++] = places;
        if (!cp_map_put(&by_frame, (uintptr_t)frame, places++))
            return false;
    }
    CP_FOR_EACH(node, &grouping->graph->nodes) {
        struct clrpeek_await_place *place = cp_map_get(&by_frame, (uintptr_t)node->is->frame);
        if (place)
            place->count++;
    }
    qsort(list, answer->place_count, sizeof(*list), compare_places);
    answer->places = list;
    return true;
}

cp_status cp_async_chains(struct cp_async_graph *graph, const struct clrpeek_chains **chains,
                          struct clrpeek_error *error)
{
    struct cp_runtime *runtime = graph->reader.runtime;
    cp_class_library_check(runtime);

    CP_CLEANUP(grouping_deinit)
    struct grouping grouping = {.graph = graph, .nodes = graph->nodes.items};
    struct clrpeek_chains *answer = cp_arena_new(runtime->arena, struct clrpeek_chains, 1);
    if (!answer || graph->reader.lacks_memory || !grouping_prepare(&grouping) ||
        !find_deadlocks(&grouping))
        return cp_fail_no_memory(error);
    add_chains(&grouping);
    if (is_over_limit(&grouping))
        cp_note_gap(runtime->notes, CP_LIMIT_REACHED,
                    "some async chains are left out: the limits are %d frames, and %d in chains "
                    "that differ",
                    FRAMES_WALKED_MAX, FRAMES_KEPT_MAX);
    cp_vector_sort(&grouping.chains, compare_chains);
    *answer = (struct clrpeek_chains){
        .chains = cp_arena_copy(runtime->arena, grouping.chains.items,
                                grouping.chains.count * sizeof(const void *)),
        .chain_count = grouping.chains.count,
        .method_count = graph->method_count,
    };
    *chains = answer;
    return answer->chains && count_places(&grouping, answer) && !graph->reader.lacks_memory
               ? CLRPEEK_OK
               : cp_fail_no_memory(error);
}
