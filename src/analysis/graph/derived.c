#include "analysis/graph/derived.h"

#include "analysis/graph/budget.h"
#include "analysis/graph/pages.h"
#include "analysis/graph/search.h"

enum {
    MANY_EDGES = 64,
    NEARBY_NODES = 8,
    /* The most that each holds at any time while it is made. */
    SEARCH_BYTES_PER_OBJECT = 13,
    DOMINATOR_BYTES_PER_OBJECT = 17,
    DOMINATOR_BYTES_PER_EDGE = 3,
    KEPT_DOMINATOR_BYTES_PER_OBJECT = 20, /* with the whole tree beside them */
};

static uint64_t count_edges(const struct cp_graph *graph)
{
    return graph->links.first_edge[graph->object_count];
}

cp_status cp_graph_reached(struct cp_graph *graph, const uint64_t **reached,
                           struct clrpeek_error *error)
{
    if (!graph->reached) {
        CP_AUTO_SEARCH struct cp_search search = {0};
        uint64_t bytes = (uint64_t)graph->object_count * SEARCH_BYTES_PER_OBJECT;
        cp_status status = cp_graph_check_room(graph, bytes, "finding the live objects", error);
        if (status || (status = cp_search_run(graph, NULL, 0, &search, error)))
            return status;
        graph->reached = search.reached;
        search.reached = NULL;
    }
    *reached = graph->reached;
    return CLRPEEK_OK;
}

/* ---- Referrers ---- */

uint32_t cp_graph_edge_source(const struct cp_graph *graph, uint32_t edge, uint32_t hint)
{
    const uint32_t *first_edge = graph->links.first_edge;
    uint32_t end = (uint32_t)cp_min((uint64_t)hint + NEARBY_NODES, graph->object_count);
    for (; hint < end && first_edge[hint] <= edge; hint++) {
        if (edge < first_edge[hint + 1])
            return hint;
    }
    size_t node;
    CP_BISECT(node, graph->object_count, first_edge[node + 1] > edge);
    return (uint32_t)node;
}

/* A counting sort of the edges by target. It fills each list from its end. */
static cp_status reverse_edges(const struct cp_graph *graph, uint32_t *first, uint32_t *entries,
                               struct clrpeek_error *error)
{
    const struct cp_digraph *links = &graph->links;
    struct cp_meter meter = cp_graph_meter(graph, "finding referrers", error);
    uint32_t root = graph->object_count, edge_count = links->first_edge[root];
    cp_status status = CLRPEEK_OK;
    for (uint32_t edge = 0; !status && edge < edge_count; edge++) {
        first[links->targets[edge]]++;
        status = cp_meter_step(&meter, edge, 0);
    }
    for (uint32_t node = 0, end = 0; node <= root; node++)
        first[node] = end += first[node];

    bool can_name_edges = edge_count <= UINT32_MAX - root;
    for (uint32_t node = root, edge = edge_count; !status && node-- > 0;) {
        uint32_t start = links->first_edge[node];
        bool names_edges = can_name_edges && edge - start >= MANY_EDGES;
        for (; edge > start; edge--)
            entries[--first[links->targets[edge - 1]]] = names_edges ? root + edge - 1 : node;
        status = cp_meter_step(&meter, root - node, root);
    }
    return status;
}

cp_status cp_graph_find_referrers(struct cp_graph *graph, struct clrpeek_error *error)
{
    if (graph->referrers)
        return CLRPEEK_OK;
    uint64_t bytes = (graph->links.node_count + count_edges(graph)) * sizeof(uint32_t);
    cp_status status = cp_graph_check_room(graph, bytes, "finding referrers", error);
    if (status)
        return status;
    CP_AUTO_PAGES uint32_t *first = cp_pages_new(uint32_t, graph->links.node_count);
    CP_AUTO_PAGES uint32_t *entries = cp_pages_new(uint32_t, count_edges(graph));
    if (!first || !entries)
        return cp_fail_no_memory(error);
    if ((status = reverse_edges(graph, first, entries, error)))
        return status;
    graph->first_referrer = first;
    graph->referrers = entries;
    graph->derived_bytes += bytes;
    first = entries = NULL;
    return CLRPEEK_OK;
}

/* ---- Dominators ---- */

static uint64_t bytes_of_tree(const struct cp_dominator_tree *tree)
{
    return (uint64_t)tree->count * (sizeof(*tree->nodes) + sizeof(*tree->spans));
}

cp_status cp_graph_take_tree(struct cp_graph *graph, const struct cp_meter *meter,
                             struct cp_dominator_tree *tree)
{
    if (graph->tree.nodes) {
        *tree = graph->tree;
        return CLRPEEK_OK;
    }
    cp_status status = cp_dominator_tree_build(&graph->links, meter, tree);
    if (!status && graph->keeps_tree) {
        graph->tree = *tree;
        graph->derived_bytes += bytes_of_tree(tree);
    }
    return status;
}

void cp_graph_return_tree(struct cp_graph *graph, struct cp_dominator_tree *tree)
{
    if (tree->nodes != graph->tree.nodes)
        cp_dominator_tree_deinit(tree);
    *tree = (struct cp_dominator_tree){0};
}

/* In preorder, a position's parent is the nearest one before it whose span has not ended. */
static cp_status find_parents(const struct cp_dominator_tree *tree, const struct cp_meter *meter,
                              uint32_t *dominators)
{
    CP_AUTO_PAGES uint32_t *parents = cp_pages_new(uint32_t, tree->count);
    cp_status status = parents ? CLRPEEK_OK : cp_fail_no_memory(meter->error);
    for (uint32_t position = 1; !status && position < tree->count; position++) {
        uint32_t parent = position - 1;
        while (position - parent >= tree->spans[parent])
            parent = parents[parent];
        parents[position] = parent;
        dominators[tree->nodes[position]] = tree->nodes[parent];
        status = cp_meter_step(meter, position, tree->count);
    }
    return status;
}

static cp_status add_up_sizes(const struct cp_graph *graph, const struct cp_dominator_tree *tree,
                              const struct cp_meter *meter, const uint32_t *dominators,
                              uint64_t *retained)
{
    cp_status status = CLRPEEK_OK;
    for (uint32_t position = tree->count - 1; !status && position > 0; position--) {
        uint32_t node = tree->nodes[position];
        retained[node] += cp_graph_size(graph, node);
        retained[dominators[node]] += retained[node];
        status = cp_meter_step(meter, tree->count - position, tree->count);
    }
    return status;
}

static cp_status read_tree(struct cp_graph *graph, struct cp_dominator_tree *tree,
                           const struct cp_meter *meter)
{
    uint64_t count = graph->links.node_count;
    CP_AUTO_PAGES uint32_t *dominators = cp_pages_new(uint32_t, count);
    CP_AUTO_PAGES uint64_t *retained = cp_pages_new(uint64_t, count);
    if (!dominators || !retained)
        return cp_fail_no_memory(meter->error);
    cp_status status = find_parents(tree, meter, dominators);
    if (status)
        return status;
    if (!graph->keeps_tree) {
        cp_pages_free(tree->spans);
        tree->spans = NULL;
    }
    if ((status = add_up_sizes(graph, tree, meter, dominators, retained)))
        return status;

    graph->dominators = dominators;
    graph->retained = retained;
    graph->derived_bytes += count * (sizeof(*dominators) + sizeof(*retained));
    dominators = NULL;
    retained = NULL;
    return CLRPEEK_OK;
}

cp_status cp_graph_find_dominators(struct cp_graph *graph, struct clrpeek_error *error)
{
    if (graph->dominators)
        return CLRPEEK_OK;
    uint64_t count = graph->links.node_count;
    uint64_t peak =
        count * DOMINATOR_BYTES_PER_OBJECT + count_edges(graph) * DOMINATOR_BYTES_PER_EDGE;
    if (graph->keeps_tree)
        peak = cp_max(peak, count * KEPT_DOMINATOR_BYTES_PER_OBJECT) - bytes_of_tree(&graph->tree);
    struct cp_meter meter = cp_graph_meter(graph, "adding up retained sizes", error);
    struct cp_dominator_tree tree = {0};
    cp_status status = cp_graph_check_room(graph, peak, "finding retained sizes", error);
    if (!status)
        status = cp_graph_take_tree(graph, &meter, &tree) ?: read_tree(graph, &tree, &meter);
    cp_graph_return_tree(graph, &tree);
    return status;
}
