/* Paths that look alike share a pattern. Patterns form a tree, in which a step that closes a loop
 * leads back up. */
#include "analysis/graph/path_groups.h"

#include "analysis/graph/pages.h"
#include "analysis/graph/path.h"

enum {
    MAX_PATTERNS = 1 << 17,
    MAX_LOOP = 32,
    CACHE_SIZE = 1024,
};

struct move {
    uint32_t from; /* a pattern; 0 is that of the root node */
    uint32_t type;
    uint64_t way; /* tells fields, or roots, apart */
};

struct pattern {
    struct move move;
    struct cp_path_group group;
};

struct grouper {
    const struct cp_graph *graph;
    CP_VECTOR(struct pattern) patterns;
    struct cp_map by_move; /* by hash */
    bool coarse;
    struct cached_move {
        struct move move;
        uint32_t to;
    } cache[CACHE_SIZE];
};

static uint64_t hash_text(const char *text)
{
    return text ? cp_hash_bytes(text, strlen(text)) : 0;
}

/* Roots that differ only in their thread or their slot count as one. */
static uint64_t way_of_root(const struct clrpeek_root *root)
{
    const uint64_t parts[] = {
        root->kind,
        root->flags & CLRPEEK_ROOT_CONSERVATIVE,
        hash_text(root->name),
        hash_text(root->handle_kind),
        hash_text(root->frame ? root->frame->method : NULL),
    };
    return cp_hash_bytes(parts, sizeof(parts));
}

static uint64_t way_of_edge(const struct cp_graph *graph, uint32_t holder, uint32_t edge)
{
    if (holder == graph->object_count)
        return way_of_root(&graph->roots.items[edge - graph->links.first_edge[holder]].record);
    if (graph->static_names.count && cp_map_get(&graph->static_names, edge))
        return hash_text(cp_map_get(&graph->static_names, edge));

    uint32_t slot = cp_graph_slot(graph, edge);
    uint32_t words =
        graph->heap->types.items[cp_graph_type(graph, holder)]->element_size / CP_POINTER_SIZE;
    if (!words || slot == CP_SLOT_OF_LOADER || slot == CP_SLOT_OF_DEPENDENT)
        return slot;
    return words == 1 ? 1 : 1 + slot % words;
}

/* The pattern that a move returns to, or 0. */
static uint32_t find_loop(const struct grouper *grouper, const struct move *move)
{
    const struct pattern *patterns = grouper->patterns.items;
    uint32_t holder_type = patterns[move->from].move.type;
    if (holder_type == move->type)
        return move->from;
    uint32_t at = move->from;
    for (int i = 0; at && i < MAX_LOOP; i++, at = patterns[at].move.from) {
        const struct move *earlier = &patterns[at].move;
        if (earlier->type == move->type && earlier->way == move->way &&
            patterns[earlier->from].move.type == holder_type)
            return at;
    }
    return 0;
}

/* 0 when memory runs out. */
static uint32_t learn_move(struct grouper *grouper, const struct move *move)
{
    uint64_t key = cp_hash_bytes(move, sizeof(*move));
    uint32_t to = (uint32_t)(uintptr_t)cp_map_get(&grouper->by_move, key);
    if (to)
        return to;
    if (move->from && grouper->by_move.count >= MAX_PATTERNS) {
        grouper->coarse = true;
        return move->from;
    }
    to = find_loop(grouper, move);
    if (!to && cp_vector_push(&grouper->patterns, (struct pattern){.move = *move}))
        to = (uint32_t)grouper->patterns.count - 1;
    return to && cp_map_put(&grouper->by_move, key, (void *)(uintptr_t)to) ? to : 0;
}

static uint32_t follow_move(struct grouper *grouper, const struct move *move)
{
    struct cached_move *entry =
        &grouper->cache[(move->from * 61 + move->type * 7 + move->way) % CACHE_SIZE];
    if (!entry->to || memcmp(&entry->move, move, sizeof(*move)) != 0)
        *entry = (struct cached_move){*move, learn_move(grouper, move)};
    return entry->to;
}

static cp_status assign_patterns(struct grouper *grouper, const struct cp_search *search,
                                 const uint64_t *members, struct clrpeek_error *error)
{
    const struct cp_graph *graph = grouper->graph;
    struct cp_meter meter = cp_graph_meter(graph, "grouping paths", error);
    CP_AUTO_PAGES uint32_t *pattern_of = cp_pages_new(uint32_t, graph->links.node_count);
    CP_AUTO_PAGES uint64_t *on_a_path = cp_bitmap_new(graph->object_count);
    if (!pattern_of || !on_a_path ||
        !cp_vector_push(&grouper->patterns, (struct pattern){.move.type = UINT32_MAX}))
        return cp_fail_no_memory(error);

    for (uint32_t i = search->count; i--;) {
        uint32_t node = search->order[i];
        if (cp_bitmap_has(members, node) || cp_bitmap_has(on_a_path, node)) {
            cp_bitmap_set(on_a_path, node);
            cp_bitmap_set(on_a_path, search->parents[node]);
        }
    }

    cp_status status = CLRPEEK_OK;
    for (uint32_t i = 0; !status && i < search->count; i++) {
        status = cp_meter_step(&meter, i, search->count);
        uint32_t node = search->order[i];
        if (!cp_bitmap_has(on_a_path, node))
            continue;
        uint32_t holder = search->parents[node];
        struct move move = {pattern_of[holder], cp_graph_type(graph, node),
                            way_of_edge(graph, holder, search->edges[node])};
        pattern_of[node] = follow_move(grouper, &move);
        if (!pattern_of[node])
            return cp_fail_no_memory(error);
        if (cp_bitmap_has(members, node)) {
            struct cp_path_group *group = &grouper->patterns.items[pattern_of[node]].group;
            *group = (struct cp_path_group){group->count + 1,
                                            group->bytes + cp_graph_size(graph, node), node};
        }
    }
    return status;
}

static int compare_groups(const void *a, const void *b)
{
    const struct cp_path_group *first = a, *second = b;
    if (first->count != second->count)
        return first->count < second->count ? 1 : -1;
    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? 1 : -1;
    return first->example < second->example ? -1 : 1;
}

cp_status cp_path_groups_make(const struct cp_graph *graph, const struct cp_search *search,
                              const uint64_t *members, cp_path_groups *groups,
                              struct clrpeek_error *error)
{
    struct grouper grouper = {.graph = graph};
    cp_status status = assign_patterns(&grouper, search, members, error);
    CP_FOR_EACH(pattern, &grouper.patterns) {
        if (!status && pattern->group.count && !cp_vector_push(groups, pattern->group))
            status = cp_fail_no_memory(error);
    }
    if (grouper.coarse)
        cp_note_warning(graph->runtime->notes, CP_LIMIT_REACHED,
                        "there are over %d kinds of path, so some are grouped by their start alone",
                        MAX_PATTERNS);
    cp_vector_sort(groups, compare_groups);
    cp_vector_deinit(&grouper.patterns);
    cp_map_deinit(&grouper.by_move);
    return status;
}

const struct clrpeek_path *cp_path_group_describe(struct cp_graph *graph,
                                                  const struct cp_search *search,
                                                  const struct cp_path_group *group)
{
    struct clrpeek_path *path = cp_path_from_search(graph, search, group->example);
    if (path) {
        path->count = group->count;
        path->bytes = group->bytes;
    }
    return path;
}
