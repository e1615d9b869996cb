/* The edges that are not in objects: from the roots, and from the keys of dependent handles. */
#include "analysis/graph/capture.h"
#include "analysis/roots.h"

struct collector {
    struct cp_capture *capture;
    struct cp_root_describer describer;
    struct cp_meter meter;
    uint64_t visited;
    cp_status interruption;
};

static bool add_root(struct collector *collector, const struct cp_root *root)
{
    struct cp_capture *capture = collector->capture;
    struct cp_graph *graph = capture->graph;
    if (root->flags & CLRPEEK_ROOT_DEPENDENT)
        return !root->dependent ||
               cp_vector_push(&capture->dependents,
                              (struct cp_dependent){root->value, root->dependent, root->holder});
    bool may_miss = root->flags & (CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE);
    if (root->flags & CLRPEEK_ROOT_WEAK ||
        (may_miss && !cp_heap_range_at(graph->heap, root->value)))
        return true;

    struct cp_graph_root kept = {.ordinal = (uint32_t)graph->roots.count};
    cp_root_describe_holder(&collector->describer, root, &kept.record);
    if (cp_root_keeps_alive(root))
        return cp_vector_push(&graph->roots, kept);
    return cp_vector_push(&capture->collectible_statics, kept.record);
}

static cp_status collect(void *context, const struct cp_root *root)
{
    enum {
        ROOTS_PER_POLL = 4096
    };
    struct collector *collector = context;
    if (collector->visited++ % ROOTS_PER_POLL == 0)
        collector->interruption = cp_meter_poll(&collector->meter, collector->visited, 0);
    if (collector->interruption)
        return collector->interruption;
    return add_root(collector, root) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

cp_status cp_capture_roots(struct cp_capture *capture, struct clrpeek_error *error)
{
    struct clrpeek_error reason = {0};
    struct collector collector = {
        .capture = capture,
        .describer.heap = capture->graph->heap,
        .meter = cp_graph_meter(capture->graph, "reading the roots", &reason),
    };
    cp_status status = cp_roots_visit(capture->graph->runtime, collect, &collector, error);
    if (collector.interruption && error)
        *error = reason;
    return status;
}

static bool is_firm(const struct clrpeek_root *root)
{
    return !(root->flags & (CLRPEEK_ROOT_CONSERVATIVE | CLRPEEK_ROOT_UNCERTAIN));
}

static bool is_static(const struct clrpeek_root *root)
{
    return root->kind == CLRPEEK_ROOT_STATIC || root->kind == CLRPEEK_ROOT_THREAD_STATIC;
}

/* Among paths of equal length, the one from the lowest rank is shown. */
static int rank_of(const struct clrpeek_root *root)
{
    static const enum clrpeek_root_kind kinds[] = {
        CLRPEEK_ROOT_STATIC, CLRPEEK_ROOT_THREAD_STATIC, CLRPEEK_ROOT_STACK,
        CLRPEEK_ROOT_HANDLE, CLRPEEK_ROOT_RUNTIME,       CLRPEEK_ROOT_FINALIZER,
    };
    int rank = 0;
    while (rank < (int)CP_COUNT_OF(kinds) && (kinds[rank] != root->kind || !is_firm(root)))
        rank++;
    return rank;
}

static int compare_roots(const void *a, const void *b)
{
    const struct cp_graph_root *first = a, *second = b;
    int order = rank_of(&first->record) - rank_of(&second->record);
    if (order)
        return order;
    if (first->ordinal != second->ordinal)
        return first->ordinal < second->ordinal ? -1 : 1;
    return (first->record.value > second->record.value) -
           (first->record.value < second->record.value);
}

void cp_capture_link_roots(struct cp_capture *capture)
{
    struct cp_graph *graph = capture->graph;
    cp_vector_sort(&graph->roots, compare_roots);

    uint32_t *targets = graph->links.targets + graph->links.first_edge[graph->object_count];
    uint32_t count = 0;
    CP_FOR_EACH(root, &graph->roots) {
        struct clrpeek_root *record = &root->record;
        bool exact = !(record->flags & (CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE));
        root->node = cp_graph_find(graph, record->value);
        record->object = root->node == CP_NO_NODE ? 0 : cp_graph_address(graph, root->node);
        if (exact && record->object != record->value) {
            if (!capture->expects_damage)
                cp_note_gap(graph->runtime->notes, CP_HEAP_DAMAGED,
                            "some roots lead to no object; `clrpeek verify` looks for damage");
        } else if (record->object) {
            graph->firm_root_count += is_firm(record);
            graph->static_root_count += is_firm(record) && is_static(record);
            targets[count] = root->node;
            graph->roots.items[count++] = *root;
        }
    }
    graph->roots.count = count;
    graph->links.first_edge[graph->links.node_count] += count;
}

/* The edge that a static's slot gives to the runtime's object around it, or CP_NO_NODE. */
static uint32_t edge_of_static(const struct cp_graph *graph, const struct clrpeek_root *record)
{
    uint32_t holder = is_static(record) ? cp_graph_find(graph, record->slot) : CP_NO_NODE;
    if (holder == CP_NO_NODE)
        return CP_NO_NODE;
    uint64_t slot = (record->slot - cp_graph_address(graph, holder)) / CP_POINTER_SIZE;

    /* Edges are in the order of their slots, but for those that have none. */
    uint32_t first = graph->links.first_edge[holder], end = graph->links.first_edge[holder + 1];
    while (first < end && cp_graph_slot(graph, first) == CP_SLOT_OF_DEPENDENT)
        first++;
    if (first < end && cp_graph_slot(graph, end - 1) == CP_SLOT_OF_LOADER)
        end--;
    size_t index;
    CP_BISECT(index, end - first, cp_graph_slot(graph, first + (uint32_t)index) >= slot);
    uint32_t edge = first + (uint32_t)index;
    return edge < end && cp_graph_slot(graph, edge) == slot ? edge : CP_NO_NODE;
}

cp_status cp_capture_link_statics(struct cp_capture *capture, struct clrpeek_error *error)
{
    struct cp_graph *graph = capture->graph;
    /* Otherwise each static would have a second path, through the runtime's array of them. */
    CP_FOR_EACH(root, &graph->roots) {
        uint32_t edge = edge_of_static(graph, &root->record);
        if (edge != CP_NO_NODE && graph->links.targets[edge] == root->node)
            graph->links.targets[edge] = graph->object_count;
    }
    CP_FOR_EACH(record, &capture->collectible_statics) {
        uint32_t edge = record->name ? edge_of_static(graph, record) : CP_NO_NODE;
        if (edge != CP_NO_NODE && !cp_map_put(&graph->static_names, edge, (void *)record->name))
            return cp_fail_no_memory(error);
    }
    return CLRPEEK_OK;
}
