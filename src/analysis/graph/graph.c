#include "analysis/graph/graph.h"

#include "runtime/values.h"

uint64_t cp_graph_address(const struct cp_graph *graph, uint32_t node)
{
    size_t next;
    CP_BISECT(next, graph->zones.count, graph->zones.items[next].first > node);
    return (graph->zones.items[next - 1].number << CP_ZONE_SHIFT) +
           (uint64_t)graph->offsets[node] * CP_OBJECT_ALIGNMENT;
}

size_t cp_graph_zone_from(const struct cp_graph *graph, uint64_t number)
{
    size_t index;
    CP_BISECT(index, graph->zones.count, graph->zones.items[index].number >= number);
    return index;
}

uint32_t cp_graph_find(const struct cp_graph *graph, uint64_t address)
{
    size_t index = cp_graph_zone_from(graph, address >> CP_ZONE_SHIFT), next = graph->object_count;
    if (index < graph->zones.count) {
        const struct cp_zone *zone = &graph->zones.items[index];
        size_t within = 0;
        if (zone->number == address >> CP_ZONE_SHIFT)
            CP_BISECT(within, zone->count,
                      graph->offsets[zone->first + within] > cp_zone_offset(address));
        next = zone->first + within;
    }
    if (!next)
        return CP_NO_NODE;
    uint32_t node = (uint32_t)next - 1;
    return address - cp_graph_address(graph, node) < cp_graph_size(graph, node) ? node : CP_NO_NODE;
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
