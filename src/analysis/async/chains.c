/* Chains through the graph, and groups of equal ones.
 *
 * Tasks that are shared and joined can have exponentially many paths. So there is one chain for
 * each waiter of an innermost node, and one for each waiter but the first of any other node. From
 * there a chain follows first edges, both ways. Every edge is then on a chain. */
#include "analysis/async/async.h"

enum {
    FRAMES_WALKED_MAX = 500 * 1000 * 1000,
    FRAMES_KEPT_MAX = 10 * 1000 * 1000,
};

struct group {
    struct clrpeek_chain chain;
    struct group *next; /* with the same hash */
};

struct grouping {
    struct cp_async_graph *graph;
    struct cp_map by_hash;
    CP_VECTOR(const struct clrpeek_chain *) chains;
    uint64_t walked, kept;

    /* The chain at hand. */
    uint64_t number;
    CP_VECTOR(struct cp_async_node *) path;
    CP_VECTOR(const struct clrpeek_frame *) frames;
};

static void grouping_deinit(struct grouping *grouping)
{
    cp_map_deinit(&grouping->by_hash);
    cp_vector_deinit(&grouping->chains);
    cp_vector_deinit(&grouping->path);
    cp_vector_deinit(&grouping->frames);
}

static bool is_over_limit(const struct grouping *grouping)
{
    return grouping->walked > FRAMES_WALKED_MAX || grouping->kept > FRAMES_KEPT_MAX;
}

static bool enter(struct grouping *grouping, struct cp_async_node *node)
{
    if (!node || node->last_chain == grouping->number)
        return false;
    node->last_chain = grouping->number;
    grouping->walked++;
    grouping->path.items[grouping->path.count++] = node;
    return true;
}

/* Fills `path`, innermost first, and `frames`. False if no async method is among them. */
static bool walk(struct grouping *grouping, struct cp_async_node *inner,
                 struct cp_async_node *outer)
{
    struct cp_async_node **path = grouping->path.items;
    grouping->number++;
    grouping->path.count = grouping->frames.count = 0;
    while (enter(grouping, inner))
        inner = inner->first_awaited;
    for (size_t low = 0, high = grouping->path.count; low + 1 < high; low++, high--) {
        struct cp_async_node *swapped = path[low];
        path[low] = path[high - 1];
        path[high - 1] = swapped;
    }
    while (enter(grouping, outer))
        outer = outer->first_waiter;

    bool has_method = false;
    CP_FOR_EACH(node, &grouping->path) {
        if (!(*node)->frame)
            continue;
        grouping->frames.items[grouping->frames.count++] = (*node)->frame;
        has_method |= (*node)->frame->kind == CLRPEEK_FRAME_MANAGED;
    }
    return has_method;
}

static int compare_text(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

static bool are_equal(const struct clrpeek_chain *a, const struct clrpeek_chain *b)
{
    return a->frame_count == b->frame_count && a->await_kind == b->await_kind &&
           compare_text(a->awaited_type, b->awaited_type) == 0 &&
           compare_text(a->awaited_method, b->awaited_method) == 0 &&
           memcmp(a->frames, b->frames, a->frame_count * sizeof(const void *)) == 0;
}

static bool keep(struct grouping *grouping, const struct clrpeek_chain *chain, uint64_t hash)
{
    struct cp_arena *arena = grouping->graph->runtime->arena;
    struct group *group = cp_arena_new(arena, struct group, 1);
    uint64_t *objects = cp_arena_new(arena, uint64_t, chain->frame_count);
    if (!group || !objects)
        return false;
    *group = (struct group){*chain, cp_map_get(&grouping->by_hash, hash)};
    group->chain.frames =
        cp_arena_copy(arena, chain->frames, chain->frame_count * sizeof(const void *));
    group->chain.objects = objects;
    CP_FOR_EACH(node, &grouping->path) {
        if ((*node)->frame)
            *objects++ = (*node)->object;
    }
    grouping->kept += chain->frame_count;
    return group->chain.frames && cp_map_put(&grouping->by_hash, hash, group) &&
           cp_vector_push(&grouping->chains, &group->chain);
}

static void add_chain(struct grouping *grouping, struct cp_async_node *inner,
                      struct cp_async_node *outer)
{
    if (is_over_limit(grouping) || !walk(grouping, inner, outer))
        return;
    const struct cp_async_node *end = grouping->path.items[0];
    struct clrpeek_chain chain = {
        .count = 1,
        .frames = grouping->frames.items,
        .frame_count = grouping->frames.count,
        .await_kind = end->first_awaited ? CLRPEEK_AWAIT_CYCLE : end->end.kind,
    };
    if (!end->first_awaited) {
        bool is_method = end->frame && end->frame->kind == CLRPEEK_FRAME_MANAGED;
        chain.awaited_object = is_method ? 0 : end->object;
        chain.awaited_type = end->end.type;
        chain.awaited_method = end->end.method;
    }
    uint64_t hash = cp_hash_bytes(chain.frames, chain.frame_count * sizeof(const void *));
    struct group *group = cp_map_get(&grouping->by_hash, hash);
    while (group && !are_equal(&group->chain, &chain))
        group = group->next;
    if (group)
        group->chain.count++;
    else
        grouping->graph->lacks_memory |= !keep(grouping, &chain, hash);
}

static void add_chains(struct grouping *grouping)
{
    const struct cp_async_graph *graph = grouping->graph;
    CP_FOR_EACH(edge, &graph->edges) {
        if (!edge->awaited->first_awaited || edge->waiter != edge->awaited->first_waiter)
            add_chain(grouping, edge->awaited, edge->waiter);
    }
    /* What is left stands alone, or leads into a cycle, or is one. */
    CP_FOR_EACH(node, &graph->nodes) {
        if (!(*node)->last_chain && !(*node)->first_waiter)
            add_chain(grouping, *node, NULL);
    }
    CP_FOR_EACH(node, &graph->nodes) {
        if (!(*node)->last_chain)
            add_chain(grouping, *node, NULL);
    }
}

static bool has_source(const struct clrpeek_chain *chain)
{
    for (size_t i = 0; i < chain->frame_count; i++) {
        if (chain->frames[i]->file)
            return true;
    }
    return false;
}

/* Code that has lines is the program's own. An idle server has many chains of its libraries'. */
static int compare_chains(const void *a, const void *b)
{
    const struct clrpeek_chain *left = *(void *const *)a, *right = *(void *const *)b;
    int order = has_source(right) - has_source(left);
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

cp_status cp_async_chains(struct cp_heap *heap, bool resumes, const struct clrpeek_chains **chains,
                          struct clrpeek_error *error)
{
    struct cp_runtime *runtime = heap->runtime;
    CP_CLEANUP(cp_async_graph_deinit) struct cp_async_graph graph = {.runtime = runtime};
    cp_status status = cp_async_graph_read(&graph, heap, error);
    if (resumes)
        cp_snapshot_resume(runtime->snapshot);
    if (status)
        return status;

    CP_CLEANUP(grouping_deinit) struct grouping grouping = {.graph = &graph};
    struct clrpeek_chains *answer = cp_arena_new(runtime->arena, struct clrpeek_chains, 1);
    if (!answer || !cp_vector_reserve(&grouping.path, graph.nodes.count) ||
        !cp_vector_reserve(&grouping.frames, graph.nodes.count))
        return cp_fail_no_memory(error);
    add_chains(&grouping);
    if (is_over_limit(&grouping))
        cp_note_gap(runtime->notes,
                    "some async chains are left out: the limits are %d frames, and %d in chains "
                    "that differ",
                    FRAMES_WALKED_MAX, FRAMES_KEPT_MAX);
    cp_vector_sort(&grouping.chains, compare_chains);
    *answer = (struct clrpeek_chains){
        .chains = cp_arena_copy(runtime->arena, grouping.chains.items,
                                grouping.chains.count * sizeof(const void *)),
        .chain_count = grouping.chains.count,
        .method_count = graph.method_count,
    };
    *chains = answer;
    return answer->chains && !graph.lacks_memory ? CLRPEEK_OK : cp_fail_no_memory(error);
}
