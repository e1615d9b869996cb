#include "analysis/graph/search.h"

#include "analysis/graph/pages.h"

struct searcher {
    struct cp_search found;
    const uint32_t *targets;
    const uint64_t *wanted;
    uint64_t missing;
};

static inline void follow(struct searcher *searcher, uint32_t from, uint32_t edge, uint32_t end)
{
    struct cp_search *found = &searcher->found;
    for (; edge < end; edge++) {
        uint32_t node = searcher->targets[edge];
        if (cp_bitmap_has(found->reached, node))
            continue;
        cp_bitmap_set(found->reached, node);
        found->parents[node] = from;
        found->edges[node] = edge;
        found->order[found->count++] = node;
        searcher->missing -= searcher->wanted && cp_bitmap_has(searcher->wanted, node);
    }
}

cp_status cp_search_run(const struct cp_graph *graph, const uint64_t *wanted, uint64_t wanted_count,
                        struct cp_search *search, struct clrpeek_error *error)
{
    uint32_t root = graph->object_count;
    *search = (struct cp_search){
        .order = cp_pages_new(uint32_t, root),
        .reached = cp_bitmap_new(root),
        .parents = cp_pages_new(uint32_t, root),
        .edges = cp_pages_new(uint32_t, root),
    };
    if (!search->order || !search->reached || !search->parents || !search->edges)
        return cp_fail_no_memory(error);
    cp_bitmap_set(search->reached, root);

    struct cp_meter meter = cp_graph_meter(graph, "finding root paths", error);
    struct searcher searcher = {*search, graph->links.targets, wanted, wanted ? wanted_count : 1};
    const uint32_t *first_edge = graph->links.first_edge;
    const uint32_t waves[] = {first_edge[root], first_edge[root] + graph->static_root_count,
                              first_edge[root] + graph->firm_root_count, first_edge[root + 1]};
    cp_status status = CLRPEEK_OK;
    uint32_t next = 0;
    for (size_t wave = 0; wave + 1 < CP_COUNT_OF(waves) && searcher.missing; wave++) {
        follow(&searcher, root, waves[wave], waves[wave + 1]);
        for (; !status && next < searcher.found.count && searcher.missing; next++) {
            uint32_t node = searcher.found.order[next];
            follow(&searcher, node, first_edge[node], first_edge[node + 1]);
            status = cp_meter_step(&meter, next, root);
        }
    }
    search->count = searcher.found.count;
    return status;
}

void cp_search_deinit(struct cp_search *search)
{
    cp_pages_free(search->order);
    cp_pages_free(search->reached);
    cp_pages_free(search->parents);
    cp_pages_free(search->edges);
    *search = (struct cp_search){0};
}
