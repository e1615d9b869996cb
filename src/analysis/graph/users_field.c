#include "analysis/graph/users_field.h"

#include "analysis/graph/pages.h"
#include "base/allocation.h"
#include "base/text.h"

const struct cp_shape *cp_graph_class_shape(const struct cp_graph *graph, uint32_t type)
{
    const struct cp_heap_type *record = graph->heap->types.items[type];
    if (record->flags)
        return NULL;
    struct cp_runtime *runtime = graph->runtime;
    const struct cp_shape *shape;
    CP_NOTES_SCOPE(scope, runtime);
    CP_IGNORE_HOLES();
    cp_status status = runtime->backend->values->shape(runtime, record->id, &shape, NULL);
    cp_notes_deinit(&scope.notes);
    return status ? NULL : shape;
}

/* By size class. */
static uint8_t *mark_users_classes(const struct cp_graph *graph)
{
    uint8_t *marks = cp_allocated(cp_pages_alloc(graph->size_classes.count, sizeof(*marks)));
    for (size_t i = 0; marks && i < graph->size_classes.count; i++)
        marks[i] = cp_is_users_type(cp_graph_class_shape(graph, graph->size_classes.items[i].type));
    return marks;
}

static const char *name_field(const struct cp_graph *graph, uint32_t holder, uint32_t edge)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_printf(&text, "%s.", cp_graph_type_name(graph, holder));
    return cp_graph_append_field(&text, graph, holder, edge)
               ? cp_text_keep(&text, graph->runtime->arena)
               : NULL;
}

const char *cp_graph_users_field(const struct cp_graph *graph, uint32_t object,
                                 const uint64_t *among)
{
    const struct cp_digraph *links = &graph->links;
    CP_AUTO_PAGES uint8_t *is_users = mark_users_classes(graph);
    uint32_t holder = CP_NO_NODE, found = 0;
    for (uint32_t node = 0; is_users && node < graph->object_count; node++) {
        if (!is_users[graph->classes[node]] || (among && !cp_bitmap_has(among, node)))
            continue;
        for (uint32_t edge = links->first_edge[node]; edge < links->first_edge[node + 1]; edge++) {
            if (links->targets[edge] != object)
                continue;
            if (holder != CP_NO_NODE && cp_graph_type(graph, node) != cp_graph_type(graph, holder))
                return NULL;
            holder = node;
            found = edge;
        }
    }
    return holder == CP_NO_NODE ? NULL : name_field(graph, holder, found);
}

const char *cp_graph_users_field_along(const struct cp_graph *graph,
                                       const struct clrpeek_path *path)
{
    const char *field = NULL;
    for (size_t i = path->step_count, tried = 0; i-- && !field && tried < CP_LIBRARY_PARTS_MAX;) {
        const struct clrpeek_step *step = path->steps[i];
        if (step->origin == CLRPEEK_ORIGIN_USER)
            break;
        uint32_t node = cp_graph_find(graph, step->object);
        if (node == CP_NO_NODE || !step->type ||
            graph->heap->types.items[cp_graph_type(graph, node)]->flags ||
            cp_starts_with(step->type, "System."))
            continue;
        field = cp_graph_users_field(graph, node, NULL);
        tried++;
    }
    return field;
}
