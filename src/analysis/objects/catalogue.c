#include "analysis/objects/catalogue.h"

#include "analysis/graph/budget.h"
#include "analysis/graph/pages.h"

static void destroy(struct cp_catalogue *catalogue)
{
    cp_graph_deinit(&catalogue->own);
    cp_notes_deinit(&catalogue->notes);
    cp_vector_deinit(&catalogue->types);
    free(catalogue->type_of_class);
    cp_pages_free(catalogue->by_type);
    free(catalogue);
}

void cp_catalogue_hold(struct cp_catalogue **holder, struct cp_catalogue *catalogue)
{
    struct cp_catalogue *former = *holder;
    *holder = catalogue;
    if (catalogue)
        catalogue->holders++;
    if (former && !--former->holders)
        destroy(former);
}

uint32_t cp_catalogue_find_type(const struct cp_catalogue *catalogue, const char *name)
{
    const struct cp_catalogue_type *types = catalogue->types.items;
    size_t count = catalogue->types.count, index;
    CP_BISECT(index, count, strcmp(types[index].name, name) >= 0);
    return (uint32_t)(index < count && strcmp(types[index].name, name) == 0 ? index : count);
}

static int compare_types(const void *a, const void *b)
{
    const struct cp_catalogue_type *first = a, *second = b;
    return strcmp(first->name, second->name) ?: (int)second->origin - (int)first->origin;
}

static bool list_types(struct cp_catalogue *catalogue)
{
    const struct cp_graph *graph = catalogue->graph;
    CP_AUTO_PAGES uint64_t *seen = cp_bitmap_new(graph->heap->types.count);
    if (!seen)
        return false;
    CP_FOR_EACH(class, &graph->size_classes) {
        if (cp_bitmap_has(seen, class->type))
            continue;
        cp_bitmap_set(seen, class->type);
        struct cp_catalogue_type type = {.name = cp_heap_type_name(graph->heap, class->type),
                                         .origin = cp_graph_type_origin(graph, class->type)};
        if (!cp_vector_push(&catalogue->types, type))
            return false;
    }

    cp_vector_sort(&catalogue->types, compare_types);
    size_t kept = 0;
    CP_FOR_EACH(type, &catalogue->types) {
        if (!kept || strcmp(catalogue->types.items[kept - 1].name, type->name) != 0)
            catalogue->types.items[kept++] = *type;
    }
    catalogue->types.count = kept;
    return true;
}

static bool name_classes(struct cp_catalogue *catalogue)
{
    const struct cp_graph *graph = catalogue->graph;
    catalogue->type_of_class = calloc(graph->size_classes.count + 1, sizeof(uint32_t));
    if (!catalogue->type_of_class || !list_types(catalogue))
        return false;
    for (size_t i = 0; i < graph->size_classes.count; i++) {
        const char *name = cp_heap_type_name(graph->heap, graph->size_classes.items[i].type);
        catalogue->type_of_class[i] = cp_catalogue_find_type(catalogue, name);
    }
    return true;
}

/* It takes over `fresh`, whose objects were listed with this outcome. */
static cp_status conclude(struct cp_catalogue *fresh, cp_status status,
                          const struct cp_scope *scope, struct cp_catalogue **catalogue,
                          struct clrpeek_error *error)
{
    if (!status && !name_classes(fresh))
        status = cp_fail_no_memory(error);
    if (status) {
        destroy(fresh);
        return status;
    }
    cp_scope_copy_notes(scope, &fresh->notes);
    cp_catalogue_hold(catalogue, fresh);
    return CLRPEEK_OK;
}

cp_status cp_catalogue_of_graph(struct cp_graph *graph, struct cp_catalogue **catalogue,
                                struct clrpeek_error *error)
{
    CP_NOTES_SCOPE(scope, graph->runtime);
    struct cp_catalogue *fresh = calloc(1, sizeof(*fresh));
    if (!fresh)
        return cp_fail_no_memory(error);
    fresh->graph = graph;
    fresh->has_all_types = true;
    /* The census came with the graph. Its notes are those about objects, without the roots'. */
    cp_status status = cp_heap_take_census(graph->heap, "counting objects", error);
    return conclude(fresh, status, &scope, catalogue, error);
}

cp_status cp_catalogue_of_heap(struct cp_heap *heap, const struct cp_object_filter *filter,
                               uint64_t memory_limit, struct cp_catalogue **catalogue,
                               struct clrpeek_error *error)
{
    CP_NOTES_SCOPE(scope, heap->runtime);
    struct cp_catalogue *fresh = calloc(1, sizeof(*fresh));
    if (!fresh)
        return cp_fail_no_memory(error);
    fresh->graph = &fresh->own;
    fresh->has_all_types = !filter;
    cp_status status = cp_graph_list_objects(heap, filter, memory_limit, &fresh->own, error);
    return conclude(fresh, status, &scope, catalogue, error);
}

/* A counting sort, which fills each type's part from its end. */
cp_status cp_catalogue_sort(struct cp_catalogue *catalogue, struct clrpeek_error *error)
{
    if (catalogue->by_type)
        return CLRPEEK_OK;
    struct cp_graph *graph = catalogue->graph;
    struct cp_meter meter = cp_graph_meter(graph, "sorting objects by type", error);
    uint64_t bytes = (uint64_t)graph->object_count * sizeof(uint32_t);
    cp_status status = cp_graph_check_room(graph, bytes, meter.activity, error);
    if (status)
        return status;
    CP_AUTO_PAGES uint32_t *nodes = cp_pages_new(uint32_t, graph->object_count);
    CP_AUTO_PAGES uint32_t *ends = cp_pages_new(uint32_t, catalogue->types.count);
    if (!nodes || !ends)
        return cp_fail_no_memory(error);

    const uint32_t *classes = graph->classes, *type_of_class = catalogue->type_of_class;
    uint32_t count = graph->object_count;
    for (uint32_t node = 0; !status && node < count; node++) {
        ends[type_of_class[classes[node]]]++;
        status = cp_meter_step(&meter, node, 0);
    }
    for (uint32_t type = 0, end = 0; type < catalogue->types.count; type++)
        ends[type] = end += ends[type];
    for (uint32_t node = count; !status && node-- > 0;) {
        nodes[--ends[type_of_class[classes[node]]]] = node;
        status = cp_meter_step(&meter, count - node, count);
    }
    if (status)
        return status;

    for (size_t type = 0; type < catalogue->types.count; type++)
        catalogue->types.items[type].first = ends[type];
    catalogue->by_type = nodes;
    graph->derived_bytes += bytes;
    nodes = NULL;
    return CLRPEEK_OK;
}
