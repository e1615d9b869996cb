/* Each condition becomes runs of objects in ascending order, which are found by bisection. */
#include "analysis/graph/derived.h"
#include "analysis/graph/pages.h"
#include "analysis/objects/cursors.h"

/* The first place in a run whose node is not below this one. */
static uint32_t place_from(const struct cp_object_cursor *cursor, struct cp_run run, uint32_t node)
{
    if (!cursor->order)
        return cp_min(cp_max(node, run.next), run.end);
    size_t index;
    CP_BISECT(index, run.end - run.next, cursor->order[run.next + index] >= node);
    return run.next + (uint32_t)index;
}

static bool add_type(struct cp_object_cursor *cursor, uint32_t type, struct cp_run nodes)
{
    const struct cp_catalogue *catalogue = cursor->catalogue;
    if (type == catalogue->types.count)
        return true;
    struct cp_run all = {catalogue->types.items[type].first,
                         cp_catalogue_type_end(catalogue, type)};
    struct cp_run run = {place_from(cursor, all, nodes.next), place_from(cursor, all, nodes.end)};
    return run.next >= run.end || cp_vector_push(&cursor->runs, run);
}

static int compare_runs(const void *a, const void *b)
{
    const struct cp_run *first = a, *second = b;
    return (first->next > second->next) - (first->next < second->next);
}

static bool add_types(struct cp_object_cursor *cursor,
                      const struct clrpeek_object_selection *selection, struct cp_run nodes)
{
    const struct cp_catalogue *catalogue = cursor->catalogue;
    size_t count = selection->types ? selection->type_count : catalogue->types.count;
    for (size_t i = 0; i < count; i++) {
        uint32_t type =
            selection->types ? cp_catalogue_find_type(catalogue, selection->types[i]) : (uint32_t)i;
        if (!add_type(cursor, type, nodes))
            return false;
    }

    /* A name may have been given twice. */
    cp_vector_sort(&cursor->runs, compare_runs);
    size_t kept = 0;
    CP_FOR_EACH(run, &cursor->runs) {
        if (!kept || cursor->runs.items[kept - 1].next != run->next)
            cursor->runs.items[kept++] = *run;
    }
    cursor->runs.count = kept;
    return true;
}

static cp_status derive(struct cp_graph *graph, uint64_t flags, struct clrpeek_error *error)
{
    const uint64_t *reached;
    if (flags & CLRPEEK_SELECT_RETAINED)
        return cp_graph_find_dominators(graph, error);
    if (flags & CLRPEEK_SELECT_LIVENESS && !graph->retained)
        return cp_graph_reached(graph, &reached, error);
    return CLRPEEK_OK;
}

cp_status cp_object_cursor_start(struct cp_object_cursor *cursor, struct cp_catalogue *catalogue,
                                 const struct clrpeek_object_selection *selection,
                                 struct clrpeek_error *error)
{
    struct cp_graph *graph = catalogue->graph;
    cp_catalogue_hold(&cursor->catalogue, catalogue);
    cursor->flags = selection->flags;
    cursor->generations = selection->generations ?: UINT64_MAX;
    cursor->runs.count = cursor->run = 0;
    cursor->zone = (struct cp_zone){0};
    cursor->order = NULL;

    struct cp_run nodes = {
        cp_graph_node_from(graph, selection->start),
        selection->end ? cp_graph_node_from(graph, selection->end) : graph->object_count,
    };
    cp_status status = derive(graph, selection->flags, error);
    if (status || nodes.next >= nodes.end)
        return status;
    if (!selection->types && !(selection->flags & CLRPEEK_SELECT_BY_TYPE))
        return cp_vector_push(&cursor->runs, nodes) ? CLRPEEK_OK : cp_fail_no_memory(error);
    if ((status = cp_catalogue_sort(catalogue, error)))
        return status;
    cursor->order = catalogue->by_type;
    return add_types(cursor, selection, nodes) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

/* It leaves the object's range in the cursor. */
static uint64_t locate(struct cp_object_cursor *cursor, uint32_t node)
{
    const struct cp_graph *graph = cursor->catalogue->graph;
    if (node - cursor->zone.first >= cursor->zone.count)
        cursor->zone = *cp_graph_zone_of(graph, node);
    uint64_t address = cp_zone_address(&cursor->zone, graph->offsets[node]);
    if (!cp_range_contains(cursor->range.range, address))
        cursor->range = *cp_heap_range_at(graph->heap, address);
    return address;
}

static void add_liveness(const struct cp_object_cursor *cursor, uint32_t node,
                         struct clrpeek_object *object)
{
    const struct cp_graph *graph = cursor->catalogue->graph;
    bool is_reached = graph->retained ? graph->retained[node] : cp_bitmap_has(graph->reached, node);
    if (!is_reached) {
        if (cp_graph_is_complete(graph))
            object->liveness = CLRPEEK_LIVENESS_UNROOTED;
        return;
    }
    object->liveness = CLRPEEK_LIVENESS_ROOTED;
    if (cursor->flags & CLRPEEK_SELECT_RETAINED && graph->retained) {
        object->retained = graph->retained[node];
        if (graph->dominators[node] != graph->object_count)
            object->dominator = cp_graph_address(graph, graph->dominators[node]);
    }
}

static void add_object(struct cp_object_cursor *cursor, uint32_t node, uint64_t address)
{
    const struct cp_catalogue *catalogue = cursor->catalogue;
    const struct cp_graph *graph = catalogue->graph;
    const struct cp_catalogue_type *type =
        &catalogue->types.items[catalogue->type_of_class[graph->classes[node]]];
    struct clrpeek_object *object = &cursor->records[cursor->batch.object_count];
    cursor->pointers[cursor->batch.object_count++] = object;
    *object = (struct clrpeek_object){
        .address = address,
        .size = cp_graph_size(graph, node),
        .type = type->name,
        .origin = type->origin,
        .generation = cursor->range.generation,
    };
    if (cursor->flags & (CLRPEEK_SELECT_LIVENESS | CLRPEEK_SELECT_RETAINED))
        add_liveness(cursor, node, object);
}

void cp_object_cursor_advance(struct cp_object_cursor *cursor)
{
    cursor->batch = (struct clrpeek_object_batch){.objects = cursor->pointers};
    while (cursor->run < cursor->runs.count && cursor->batch.object_count < CP_CURSOR_BATCH) {
        struct cp_run *run = &cursor->runs.items[cursor->run];
        uint32_t node = cursor->order ? cursor->order[run->next] : run->next;
        uint64_t address = locate(cursor, node);
        if (cursor->generations >> cursor->range.generation & 1) {
            add_object(cursor, node, address);
            run->next++;
        } else {
            uint32_t beyond = cp_graph_node_from(cursor->catalogue->graph, cursor->range.range.end);
            run->next = place_from(cursor, *run, beyond);
        }
        cursor->run += run->next == run->end;
    }
    /* So that a catalogue which the snapshot has let go of can be freed. */
    if (cursor->run == cursor->runs.count)
        cp_catalogue_release(&cursor->catalogue);
}

void cp_object_cursor_deinit(struct cp_object_cursor *cursor)
{
    cp_catalogue_release(&cursor->catalogue);
    cp_vector_deinit(&cursor->runs);
}
