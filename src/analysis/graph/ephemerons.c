/* An ephemeron keeps its value alive only while both its key and its table are, as in
 * sgen_client_mark_ephemerons of metadata/sgen-mono.c. An edge has one source, so the key's edge
 * stands for both, and is cut if the table is garbage. A value may itself lead to a table, so all
 * such edges are cut first, and a search from the roots mends them as it reaches their tables. */
#include "analysis/graph/capture.h"
#include "analysis/graph/pages.h"

enum {
    BREADTH_FIRST_NODES = 1 << 18
};

/* Its members are nodes, but for `edge`. */
struct ephemeron {
    uint32_t table, key, value, edge;
};

struct marker {
    struct cp_digraph *links;
    CP_VECTOR(struct ephemeron) ephemerons; /* by table */
    uint64_t *tables, *reached;
    uint32_t *pending;
    uint32_t first, count; /* those below `first` are done */
    size_t settled;        /* of the ephemerons: mended, or known never to be */
};

static void marker_deinit(struct marker *marker)
{
    cp_vector_deinit(&marker->ephemerons);
    cp_pages_free(marker->tables);
    cp_pages_free(marker->reached);
    cp_pages_free(marker->pending);
}

static int compare_tables(const void *a, const void *b)
{
    const struct ephemeron *first = a, *second = b;
    return (first->table > second->table) - (first->table < second->table);
}

/* A key's first edges are those to its dependents, in their order. */
static bool list_ephemerons(const struct cp_capture *capture, struct marker *marker)
{
    const struct cp_graph *graph = capture->graph;
    const struct cp_dependent *first_of_key = capture->dependents.items;
    CP_FOR_EACH(dependent, &capture->dependents) {
        if (dependent->key != first_of_key->key)
            first_of_key = dependent;
        if (!dependent->table)
            continue;
        uint32_t table = cp_graph_find(graph, dependent->table);
        uint32_t key = cp_graph_find(graph, dependent->key);
        if (table == CP_NO_NODE || key == CP_NO_NODE ||
            cp_graph_address(graph, key) != dependent->key)
            continue;
        uint32_t edge = graph->links.first_edge[key] + (uint32_t)(dependent - first_of_key);
        struct ephemeron ephemeron = {table, key, graph->links.targets[edge], edge};
        if (!cp_vector_push(&marker->ephemerons, ephemeron))
            return false;
    }
    cp_vector_sort(&marker->ephemerons, compare_tables);
    return true;
}

static void reach(struct marker *marker, uint32_t node)
{
    if (cp_bitmap_has(marker->reached, node))
        return;
    cp_bitmap_set(marker->reached, node);
    marker->pending[marker->count++] = node;
}

/* Tables are mostly near a root, and the search ends once it has all. Past those first nodes it
 * goes depth first, which keeps to objects that lie close together. */
static uint32_t next_node(struct marker *marker)
{
    return marker->pending[marker->first < BREADTH_FIRST_NODES ? marker->first++ : --marker->count];
}

static void mend_table(struct marker *marker, uint32_t table)
{
    const struct ephemeron *all = marker->ephemerons.items;
    size_t i;
    CP_BISECT(i, marker->ephemerons.count, all[i].table >= table);
    for (; i < marker->ephemerons.count && all[i].table == table; i++) {
        marker->links->targets[all[i].edge] = all[i].value;
        marker->settled++;
        if (cp_bitmap_has(marker->reached, all[i].key))
            reach(marker, all[i].value);
    }
}

/* A table that has grown leaves its old array behind. Nothing refers to that, which one pass over
 * the edges shows much sooner than a search to the end. False if memory runs out. */
static bool give_up_on_orphans(struct marker *marker)
{
    const struct cp_digraph *links = marker->links;
    CP_AUTO_PAGES uint64_t *held = cp_bitmap_new(links->node_count);
    if (!held)
        return false;
    for (uint32_t edge = 0, end = cp_digraph_edge_count(links); edge < end; edge++) {
        if (cp_bitmap_has(marker->tables, links->targets[edge]))
            cp_bitmap_set(held, links->targets[edge]);
    }
    CP_FOR_EACH(ephemeron, &marker->ephemerons)
        cp_bitmap_set(held, ephemeron->value);
    CP_FOR_EACH(ephemeron, &marker->ephemerons)
        marker->settled += !cp_bitmap_has(held, ephemeron->table);
    return true;
}

cp_status cp_capture_cut_dead_tables(struct cp_capture *capture, struct clrpeek_error *error)
{
    struct cp_digraph *links = &capture->graph->links;
    CP_CLEANUP(marker_deinit) struct marker marker = {.links = links};
    if (!list_ephemerons(capture, &marker))
        return cp_fail_no_memory(error);
    if (!marker.ephemerons.count)
        return CLRPEEK_OK;
    marker.tables = cp_bitmap_new(links->node_count);
    marker.reached = cp_bitmap_new(links->node_count);
    marker.pending = cp_pages_new(uint32_t, links->node_count);
    if (!marker.tables || !marker.reached || !marker.pending)
        return cp_fail_no_memory(error);
    CP_FOR_EACH(ephemeron, &marker.ephemerons) {
        links->targets[ephemeron->edge] = cp_digraph_root(links);
        cp_bitmap_set(marker.tables, ephemeron->table);
    }

    struct cp_meter meter = cp_graph_meter(capture->graph, "following weak tables", error);
    cp_status status = CLRPEEK_OK;
    reach(&marker, cp_digraph_root(links));
    for (uint32_t done = 0;
         !status && marker.first < marker.count && marker.settled < marker.ephemerons.count;
         done++) {
        if (done == BREADTH_FIRST_NODES && !give_up_on_orphans(&marker))
            return cp_fail_no_memory(error);
        uint32_t node = next_node(&marker);
        if (cp_bitmap_has(marker.tables, node))
            mend_table(&marker, node);
        for (uint32_t edge = links->first_edge[node]; edge < links->first_edge[node + 1]; edge++)
            reach(&marker, links->targets[edge]);
        status = cp_meter_step(&meter, done, links->node_count);
    }
    return status;
}
