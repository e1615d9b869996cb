#include "analysis/graph/pages.h"
#include "analysis/graph/path.h"
#include "analysis/graph/path_groups.h"
#include "analysis/graph/why.h"
#include "analysis/values/kinship.h"
#include "base/text.h"

struct type_search {
    struct cp_graph *graph;
    uint64_t *instances;
    uint32_t last; /* of those, as they were added */
    struct cp_search search;
    cp_path_groups groups;
};

static void type_search_deinit(struct type_search *search)
{
    cp_pages_free(search->instances);
    cp_search_deinit(&search->search);
    cp_vector_deinit(&search->groups);
}

static void add_instance(struct type_search *search, uint32_t node, struct clrpeek_paths *answer)
{
    if (cp_bitmap_has(search->instances, node))
        return;
    cp_bitmap_set(search->instances, node);
    search->last = node;
    answer->count++;
    answer->bytes += cp_graph_size(search->graph, node);
}

/* NULL unless all the marked types have one name. */
static const char *common_name(struct cp_heap *heap, const uint8_t *marks, size_t count)
{
    const char *common = NULL;
    for (uint32_t type = 0; type < count; type++) {
        const char *name = marks[type] ? cp_heap_type_name(heap, type) : common;
        if (common && strcmp(common, name) != 0)
            return NULL;
        common = name;
    }
    return common;
}

static bool add_by_type(struct type_search *search, const struct clrpeek_paths_options *options,
                        struct clrpeek_paths *answer)
{
    const struct cp_graph *graph = search->graph;
    size_t type_count = graph->heap->types.count;
    CP_AUTO_PAGES uint8_t *marks = cp_pages_alloc(type_count, sizeof(*marks));
    if (!marks)
        return false;
    CP_FOR_EACH(each, &graph->size_classes)
        marks[each->type] = true;
    cp_types_choose(graph->heap, options->type, options->flags & CLRPEEK_PATHS_SUBTYPES, marks,
                    type_count);
    answer->type = common_name(graph->heap, marks, type_count);
    for (uint32_t node = 0; node < graph->object_count; node++) {
        if (marks[cp_graph_type(graph, node)])
            add_instance(search, node, answer);
    }
    return true;
}

static enum cp_type_match match_static(const char *name, const char *wanted)
{
    const char *dot = name ? strrchr(name, '.') : NULL;
    CP_AUTO_TEXT struct cp_text owner = {0};
    if (dot)
        cp_text_append_bytes(&owner, name, (size_t)(dot - name));
    return owner.length ? cp_field_match(name, owner.data, wanted) : CP_TYPE_MATCH_NONE;
}

/* Adds the objects of the statics that match as well as `needed`, and gives the best match. Those
 * of a type that can be unloaded are no roots, but edges. */
static enum cp_type_match add_by_static(struct type_search *search, const char *wanted,
                                        enum cp_type_match needed, struct clrpeek_paths *answer)
{
    const struct cp_graph *graph = search->graph;
    enum cp_type_match best = CP_TYPE_MATCH_NONE;
    for (size_t i = 0; i < graph->static_root_count + graph->static_names.capacity; i++) {
        const char *name;
        uint32_t node;
        if (i < graph->static_root_count) {
            name = graph->roots.items[i].record.name;
            node = graph->roots.items[i].node;
        } else {
            const struct cp_map_entry *edge =
                &graph->static_names.entries[i - graph->static_root_count];
            name = edge->value;
            node = name ? graph->links.targets[edge->key] : CP_NO_NODE;
        }
        enum cp_type_match match =
            node < graph->object_count ? match_static(name, wanted) : CP_TYPE_MATCH_NONE;
        if (match && match == needed)
            add_instance(search, node, answer);
        if (match > best)
            best = match;
    }
    return best;
}

static cp_status find_instances(struct type_search *search,
                                const struct clrpeek_paths_options *options,
                                struct clrpeek_paths *answer, struct clrpeek_error *error)
{
    const struct cp_graph *graph = search->graph;
    const char *wanted = options->type;
    search->instances = cp_bitmap_new(graph->object_count);
    if (!search->instances || !add_by_type(search, options, answer))
        return cp_fail_no_memory(error);
    if (!answer->count && (options->flags & CLRPEEK_PATHS_STATICS)) {
        enum cp_type_match best = add_by_static(search, wanted, CP_TYPE_MATCH_NONE, answer);
        answer->is_of_statics = add_by_static(search, wanted, best, answer) != CP_TYPE_MATCH_NONE;
    }
    if (answer->count)
        return CLRPEEK_OK;
    const char *nearest = NULL;
    CP_FOR_EACH(each, &graph->size_classes)
        nearest = cp_type_nearer(nearest, cp_heap_type_name(graph->heap, each->type), wanted);
    bool is_whole = graph->whole && !cp_notes_lack(graph->runtime->notes, CP_DOMAIN_NAMES);
    struct clrpeek_error absence;
    cp_status status = cp_type_fail_absent(wanted, nearest, is_whole, &absence);
    bool may_be_static = (options->flags & CLRPEEK_PATHS_STATICS) && is_whole && !nearest;
    return cp_fail(error, status, "%s%s", absence.message,
                   may_be_static ? ". Nor does a static of that name hold an object" : "");
}

static const struct clrpeek_path *make_path(void *context, size_t index)
{
    struct type_search *search = context;
    return cp_path_group_describe(search->graph, &search->search, &search->groups.items[index]);
}

cp_status cp_why_type(struct cp_graph *graph, const struct clrpeek_paths_options *options,
                      struct clrpeek_paths *answer, struct clrpeek_error *error)
{
    CP_CLEANUP(type_search_deinit) struct type_search search = {.graph = graph};
    cp_status status = find_instances(&search, options, answer, error);
    if (!status && answer->is_of_statics && answer->count == 1) {
        struct clrpeek_paths_options of_object = *options;
        of_object.address = cp_graph_address(graph, search.last);
        return cp_why_object(graph, &of_object, answer, error);
    }
    if (!status)
        status = cp_search_run(graph, search.instances, answer->count, &search.search, error);
    if (!status)
        status =
            cp_path_groups_make(graph, &search.search, search.instances, &search.groups, error);
    if (status)
        return status;

    answer->unreached_count = answer->count;
    answer->unreached_bytes = answer->bytes;
    CP_FOR_EACH(group, &search.groups) {
        answer->unreached_count -= group->count;
        answer->unreached_bytes -= group->bytes;
    }
    struct cp_path_source source = {search.groups.count, make_path, &search};
    return cp_paths_fill(graph, &source, options->max_paths, answer, error);
}
