/* One search backwards from an object finds the shortest path from every root that holds it. */
#include <inttypes.h>

#include "analysis/graph/derived.h"
#include "analysis/graph/pages.h"
#include "analysis/graph/path.h"
#include "analysis/graph/why.h"

struct holder {
    uint32_t root, distance;
    unsigned rank; /* statics, the other firm roots, and the rest */
    uint32_t slot_count;
};

struct back_search {
    struct cp_graph *graph;
    struct cp_meter meter;
    uint32_t goal;
    uint32_t *distances; /* by object: the objects from it to the goal, both included; or 0 */
    uint32_t *onward;    /* by object: an edge towards the goal, plus 1; found when first needed */
    CP_VECTOR(struct holder) holders;
};

static cp_status measure_distances(struct back_search *search)
{
    struct cp_graph *graph = search->graph;
    uint32_t object_count = graph->object_count;
    CP_AUTO_PAGES uint32_t *queue = cp_pages_new(uint32_t, object_count);
    uint32_t *distances = search->distances = cp_pages_new(uint32_t, object_count);
    if (!queue || !distances)
        return cp_fail_no_memory(search->meter.error);

    cp_status status = cp_graph_find_referrers(graph, search->meter.error);
    queue[0] = search->goal;
    distances[search->goal] = 1;
    uint32_t wide = 0; /* the last source that had to be looked for */
    for (uint32_t next = 0, count = 1; !status && next < count; next++) {
        uint32_t node = queue[next];
        for (uint32_t i = graph->first_referrer[node]; i < graph->first_referrer[node + 1]; i++) {
            uint32_t source = graph->referrers[i];
            if (cp_referrer_is_edge(graph, source))
                source = wide = cp_graph_edge_source(graph, cp_referrer_edge(graph, source), wide);
            if (!distances[source]) {
                distances[source] = distances[node] + 1;
                queue[count++] = source;
            }
        }
        status = cp_meter_step(&search->meter, next, object_count);
    }
    return status;
}

static int compare_holders(const void *a, const void *b)
{
    const struct holder *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    if (first->distance != second->distance)
        return first->distance < second->distance ? -1 : 1;
    return first->root < second->root ? -1 : 1;
}

/* Roots that agree in all of this have paths that read the same: the many slots in which
 * unoptimised code keeps a reference, the frames of a recursion, or handles of one kind. */
struct likeness {
    uint64_t node, kind, doubts, tid, place, label;
};

static struct likeness likeness_of(const struct cp_graph_root *root)
{
    const struct clrpeek_root *record = &root->record;
    struct likeness likeness = {root->node, record->kind, .tid = (uint64_t)record->tid};
    if (record->frame) {
        likeness.place = record->frame->pc;
        return likeness;
    }
    likeness.doubts = record->flags & (CLRPEEK_ROOT_CONSERVATIVE | CLRPEEK_ROOT_UNCERTAIN);
    const char *label = record->handle_kind ?: record->transition;
    likeness.label = label ? cp_hash_bytes(label, strlen(label)) : 0;
    /* Statics are all different, even where they have no name or share one. */
    bool is_anonymous = record->kind == CLRPEEK_ROOT_HANDLE || record->kind == CLRPEEK_ROOT_STACK;
    likeness.place = is_anonymous ? 0 : record->slot;
    return likeness;
}

/* `by_likeness` leads to the holders so far, which therefore must not move. */
static bool add_holder(struct back_search *search, struct cp_map *by_likeness, uint32_t root)
{
    const struct cp_graph *graph = search->graph;
    struct likeness likeness = likeness_of(&graph->roots.items[root]);
    uint64_t key = cp_hash_bytes(&likeness, sizeof(likeness));
    struct holder *equal = cp_map_get(by_likeness, key);
    if (equal) {
        struct likeness other = likeness_of(&graph->roots.items[equal->root]);
        if (memcmp(&likeness, &other, sizeof(other)) == 0) {
            equal->slot_count++;
            return true;
        }
    }
    struct holder *holder = &search->holders.items[search->holders.count++];
    *holder =
        (struct holder){root, search->distances[likeness.node],
                        (root >= graph->static_root_count) + (root >= graph->firm_root_count), 1};
    return cp_map_put(by_likeness, key, holder);
}

static bool list_holders(struct back_search *search)
{
    const struct cp_graph *graph = search->graph;
    size_t count = 0;
    CP_FOR_EACH(root, &graph->roots)
        count += search->distances[root->node] != 0;
    if (!count)
        return true;
    if (!cp_vector_reserve(&search->holders, count))
        return false;
    CP_CLEANUP(cp_map_deinit) struct cp_map by_likeness = {0};
    for (uint32_t root = 0; root < graph->roots.count; root++) {
        if (search->distances[graph->roots.items[root].node] &&
            !add_holder(search, &by_likeness, root))
            return false;
    }
    cp_vector_sort(&search->holders, compare_holders);
    return true;
}

static uint32_t onward_edge(struct back_search *search, uint32_t node)
{
    const struct cp_digraph *links = &search->graph->links;
    if (!search->onward[node]) {
        uint32_t edge = links->first_edge[node];
        while (links->targets[edge] == cp_digraph_root(links) ||
               search->distances[links->targets[edge]] != search->distances[node] - 1)
            edge++;
        search->onward[node] = edge + 1;
    }
    return search->onward[node] - 1;
}

static const struct clrpeek_path *make_path(void *context, size_t index)
{
    struct back_search *search = context;
    const struct holder *holder = &search->holders.items[index];
    const struct cp_digraph *links = &search->graph->links;
    CP_AUTO_PAGES uint32_t *edges = cp_pages_new(uint32_t, holder->distance);
    if (!edges)
        return NULL;
    edges[0] = links->first_edge[cp_digraph_root(links)] + holder->root;
    for (uint32_t i = 1; i < holder->distance; i++)
        edges[i] = onward_edge(search, links->targets[edges[i - 1]]);
    struct clrpeek_path *path =
        cp_path_make(search->graph, (struct cp_trail){edges, holder->distance});
    if (path)
        path->slot_count = holder->slot_count;
    return path;
}

static void back_search_deinit(struct back_search *search)
{
    cp_pages_free(search->distances);
    cp_pages_free(search->onward);
    cp_vector_deinit(&search->holders);
}

cp_status cp_why_object(struct cp_graph *graph, const struct clrpeek_paths_options *options,
                        struct clrpeek_paths *answer, struct clrpeek_error *error)
{
    CP_CLEANUP(back_search_deinit)
    struct back_search search = {
        .graph = graph,
        .meter = cp_graph_meter(graph, "finding root paths", error),
        .goal = cp_graph_find(graph, options->address),
    };
    if (search.goal == CP_NO_NODE)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "there is no object at 0x%" PRIx64 ": %s",
                       options->address,
                       !graph->whole ? "it may be in a part of the heap that could not be read"
                       : cp_heap_range_at(graph->heap, options->address)
                           ? "that is free space; a collection may have moved or freed the object"
                           : "that is outside the heap; a collection may have moved the object");

    cp_status status = measure_distances(&search);
    if (status)
        return status;
    search.onward = cp_pages_new(uint32_t, graph->object_count);
    if (!search.onward || !list_holders(&search))
        return cp_fail_no_memory(error);

    answer->object = cp_graph_address(graph, search.goal);
    answer->type = cp_graph_type_name(graph, search.goal);
    answer->count = 1;
    answer->bytes = cp_graph_size(graph, search.goal);
    answer->unreached_count = !search.holders.count;
    answer->unreached_bytes = search.holders.count ? 0 : answer->bytes;
    struct cp_path_source source = {search.holders.count, make_path, &search};
    return cp_paths_fill(graph, &source, options->max_paths, answer, error);
}
