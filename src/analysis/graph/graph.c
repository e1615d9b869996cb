#include "analysis/graph/graph.h"

#include "runtime/values.h"

const struct cp_zone *cp_graph_zone_of(const struct cp_graph *graph, uint32_t node)
{
    size_t next;
    CP_BISECT(next, graph->zones.count, graph->zones.items[next].first > node);
    return &graph->zones.items[next - 1];
}

uint64_t cp_graph_address(const struct cp_graph *graph, uint32_t node)
{
    return cp_zone_address(cp_graph_zone_of(graph, node), graph->offsets[node]);
}

size_t cp_graph_zone_from(const struct cp_graph *graph, uint64_t number)
{
    size_t index;
    CP_BISECT(index, graph->zones.count, graph->zones.items[index].number >= number);
    return index;
}

/* How many objects start at or below `address`. */
static uint32_t count_up_to(const struct cp_graph *graph, uint64_t address)
{
    size_t index = cp_graph_zone_from(graph, address >> CP_ZONE_SHIFT), within = 0;
    if (index == graph->zones.count)
        return graph->object_count;
    const struct cp_zone *zone = &graph->zones.items[index];
    if (zone->number == address >> CP_ZONE_SHIFT)
        CP_BISECT(within, zone->count,
                  graph->offsets[zone->first + within] > cp_zone_offset(address));
    return zone->first + (uint32_t)within;
}

uint32_t cp_graph_find(const struct cp_graph *graph, uint64_t address)
{
    uint32_t next = count_up_to(graph, address);
    if (!next)
        return CP_NO_NODE;
    uint32_t node = next - 1;
    return address - cp_graph_address(graph, node) < cp_graph_size(graph, node) ? node : CP_NO_NODE;
}

uint32_t cp_graph_node_from(const struct cp_graph *graph, uint64_t address)
{
    return address ? count_up_to(graph, address - 1) : 0;
}

uint32_t cp_graph_node_at(const struct cp_graph *graph, uint64_t address)
{
    uint32_t next = count_up_to(graph, address);
    return next && cp_graph_address(graph, next - 1) == address ? next - 1 : CP_NO_NODE;
}

uint32_t cp_graph_slot(const struct cp_graph *graph, uint32_t edge)
{
    size_t next;
    CP_BISECT(next, graph->slot_marks.count, graph->slot_marks.items[next].edge > edge);
    uint32_t high = next ? graph->slot_marks.items[next - 1].high : 0;
    return high << CP_SLOT_LOW_BITS | graph->slot_lows[edge];
}

bool cp_graph_append_field(struct cp_text *text, const struct cp_graph *graph, uint32_t holder,
                           uint32_t edge)
{
    const char *name = cp_map_get(&graph->static_names, edge);
    if (name) {
        cp_text_printf(text, "static %s", name);
        return true;
    }
    uint32_t slot = cp_graph_slot(graph, edge);
    return slot != CP_SLOT_OF_LOADER && slot != CP_SLOT_OF_DEPENDENT &&
           cp_append_slot_name(text, graph->runtime,
                               graph->heap->types.items[cp_graph_type(graph, holder)]->id,
                               (uint64_t)slot * CP_POINTER_SIZE);
}

enum clrpeek_step_kind cp_describe_slot(struct cp_text *text, const struct cp_heap *heap,
                                        uint32_t type, uint32_t slot)
{
    if (slot == CP_SLOT_OF_DEPENDENT)
        return CLRPEEK_STEP_DEPENDENT;
    if (slot == CP_SLOT_OF_LOADER)
        return CLRPEEK_STEP_LOADER;
    uint64_t offset = (uint64_t)slot * CP_POINTER_SIZE;
    if (text && !cp_append_slot_name(text, heap->runtime, heap->types.items[type]->id, offset))
        cp_text_printf(text, "+%llu", (unsigned long long)offset);
    return CLRPEEK_STEP_FIELD;
}

enum clrpeek_step_kind cp_graph_describe_edge(struct cp_text *text, const struct cp_graph *graph,
                                              uint32_t holder, uint32_t edge)
{
    if (text && cp_map_get(&graph->static_names, edge) &&
        cp_graph_append_field(text, graph, holder, edge))
        return CLRPEEK_STEP_FIELD;
    return cp_describe_slot(text, graph->heap, cp_graph_type(graph, holder),
                            cp_graph_slot(graph, edge));
}

enum clrpeek_origin cp_graph_type_origin(const struct cp_graph *graph, uint32_t type)
{
    struct cp_runtime *runtime = graph->runtime;
    const struct cp_shape *shape;
    CP_NOTES_SCOPE(scope, runtime);
    CP_IGNORE_HOLES();
    cp_status status =
        runtime->backend->values->shape(runtime, graph->heap->types.items[type]->id, &shape, NULL);
    cp_notes_deinit(&scope.notes);
    return status ? CLRPEEK_ORIGIN_UNKNOWN : shape->origin;
}
