/* The graph's nodes, and finding them by address. There may be millions, so a node is small, and
 * those that read the same share a description. Objects that are linked were mostly made together,
 * so a search among the listed ones starts where the last ended. */
#include "analysis/async/async.h"
#include "analysis/graph/pages.h"

void cp_async_graph_deinit(struct cp_async_graph *graph)
{
    cp_async_forget_addresses(graph);
    cp_pages_free(graph->nodes.items);
    cp_vector_deinit(&graph->edges);
    cp_map_deinit(&graph->descriptions);
    cp_async_reader_deinit(&graph->reader);
}

void cp_async_forget_addresses(struct cp_async_graph *graph)
{
    cp_instances_deinit(&graph->listed);
    cp_pages_free(graph->nodes_of_listed);
    graph->nodes_of_listed = NULL;
    cp_map_deinit(&graph->nodes_of_others);
}

/* The place of the address among the listed ones, or else of a neighbour. */
static size_t search(const uint64_t *listed, size_t count, size_t start, uint64_t address)
{
    size_t low = start, high = start;
    for (size_t step = 1; low && listed[low] > address; step *= 2) {
        high = low;
        low -= cp_min(low, step);
    }
    for (size_t step = 1; high < count - 1 && listed[high] < address; step *= 2) {
        low = high;
        high = cp_min(high + step, count - 1);
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (listed[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* NULL if the address is not listed. */
static inline uint32_t *listed_entry(struct cp_async_graph *graph, uint64_t address)
{
    const uint64_t *listed = graph->listed.addresses.items;
    size_t count = graph->listed.addresses.count, place = graph->last_found;
    if (!count)
        return NULL;
    if (listed[place] != address && !(++place < count && listed[place] == address))
        place = search(listed, count, graph->last_found, address);
    graph->last_found = place;
    return listed[place] == address ? &graph->nodes_of_listed[place] : NULL;
}

bool cp_async_is_listed(struct cp_async_graph *graph, uint64_t address)
{
    return listed_entry(graph, address);
}

uint32_t cp_async_find(struct cp_async_graph *graph, uint64_t address)
{
    const uint32_t *entry = listed_entry(graph, address);
    return entry ? *entry : (uint32_t)(uintptr_t)cp_map_get(&graph->nodes_of_others, address);
}

void cp_async_file(struct cp_async_graph *graph, uint64_t address, uint32_t node)
{
    uint32_t *entry = listed_entry(graph, address);
    if (entry)
        *entry = node;
    else if (node && !cp_map_put(&graph->nodes_of_others, address, (void *)(uintptr_t)node))
        graph->reader.lacks_memory = true;
}

static bool are_equal(const struct cp_async_description *a, const struct cp_async_description *b)
{
    return a->frame == b->frame && a->end.kind == b->end.kind && a->end.type == b->end.type &&
           a->end.method == b->end.method && a->wait.end == b->wait.end &&
           a->wait.needs_any == b->wait.needs_any;
}

const struct cp_async_description *cp_async_share(struct cp_async_graph *graph,
                                                  const struct cp_async_description *is)
{
    uint64_t key = (uintptr_t)is->frame + 3 * (uintptr_t)is->end.type +
                   5 * (uintptr_t)is->end.method + 4 * (uint64_t)is->end.kind + is->wait.end;
    struct cp_async_description *known = cp_map_get(&graph->descriptions, key);
    if (known && are_equal(known, is))
        return known;
    if ((known = cp_async_remember(&graph->reader, &graph->descriptions, key, sizeof(*known))))
        *known = *is;
    return known;
}

static bool grow(struct cp_async_graph *graph)
{
    size_t capacity = cp_max(2 * graph->nodes.capacity, graph->listed.addresses.count + 1);
    void *grown = capacity < UINT32_MAX
                      ? cp_pages_grow(graph->nodes.items, capacity, sizeof(*graph->nodes.items))
                      : NULL;
    if (grown) {
        graph->nodes.items = grown;
        graph->nodes.capacity = capacity;
    }
    return grown;
}

uint32_t cp_async_add_node(struct cp_async_graph *graph, uint64_t object,
                           const struct cp_async_description *is)
{
    const struct cp_async_description *shared = cp_async_share(graph, is);
    if (!shared || (graph->nodes.count == graph->nodes.capacity && !grow(graph))) {
        graph->reader.lacks_memory = true;
        return 0;
    }
    graph->nodes.items[graph->nodes.count] = (struct cp_async_node){.object = object, .is = shared};
    return (uint32_t)graph->nodes.count++;
}

void cp_async_add_edge(struct cp_async_graph *graph, uint32_t awaited, uint32_t waiter)
{
    if (!awaited || !waiter)
        return;
    struct cp_async_node *nodes = graph->nodes.items;
    graph->reader.lacks_memory |=
        !cp_vector_push(&graph->edges, (struct cp_wait_edge){waiter, awaited});
    if (!nodes[awaited].first_waiter)
        nodes[awaited].first_waiter = waiter;
    if (!nodes[waiter].first_awaited)
        nodes[waiter].first_awaited = awaited;
}
