#include "analysis/graph/pages.h"
#include "analysis/graph/path.h"
#include "analysis/graph/path_groups.h"
#include "analysis/graph/why.h"
#include "analysis/type_match.h"

struct type_search {
    struct cp_graph *graph;
    uint64_t *instances;
    struct cp_search search;
    cp_path_groups groups;
};

static void type_search_deinit(struct type_search *search)
{
    cp_pages_free(search->instances);
    cp_search_deinit(&search->search);
    cp_vector_deinit(&search->groups);
}

/* Marks the size classes of the types whose names fit best, and names them if they agree. */
static void match_classes(const struct cp_graph *graph, const char *wanted, uint8_t *matches,
                          struct clrpeek_paths *answer)
{
    enum cp_type_match best = CP_TYPE_MATCH_NONE;
    for (size_t i = 0; i < graph->size_classes.count; i++) {
        const char *name = cp_heap_type_name(graph->heap, graph->size_classes.items[i].type);
        matches[i] = (uint8_t)cp_type_match(name, wanted);
        if (matches[i] > best) {
            best = matches[i];
            answer->type = name;
        } else if (best && matches[i] == best && answer->type && strcmp(answer->type, name) != 0) {
            answer->type = NULL;
        }
    }
    for (size_t i = 0; i < graph->size_classes.count; i++)
        matches[i] = best && matches[i] == best;
}

static cp_status find_instances(struct type_search *search, const char *wanted,
                                struct clrpeek_paths *answer, struct clrpeek_error *error)
{
    const struct cp_graph *graph = search->graph;
    CP_AUTO_PAGES uint8_t *matches = cp_pages_alloc(graph->size_classes.count, sizeof(*matches));
    search->instances = cp_bitmap_new(graph->object_count);
    if (!matches || !search->instances)
        return cp_fail_no_memory(error);

    match_classes(graph, wanted, matches, answer);
    for (uint32_t node = 0; node < graph->object_count; node++) {
        if (matches[graph->classes[node]]) {
            cp_bitmap_set(search->instances, node);
            answer->count++;
            answer->bytes += cp_graph_size(graph, node);
        }
    }
    if (answer->count)
        return CLRPEEK_OK;
    const char *nearest = NULL;
    CP_FOR_EACH(each, &graph->size_classes)
        nearest = cp_type_nearer(nearest, cp_heap_type_name(graph->heap, each->type), wanted);
    bool is_whole = graph->whole && !cp_notes_lack(graph->runtime->notes, CP_DOMAIN_NAMES);
    return cp_type_fail_absent(wanted, nearest, is_whole, error);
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
    cp_status status = find_instances(&search, options->type, answer, error);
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
