/* The steps of reading a graph, in order. */
#include <inttypes.h>

#include "analysis/graph/budget.h"
#include "analysis/graph/capture.h"
#include "analysis/graph/pages.h"
#include "analysis/graph/search.h"
#include "runtime/heap_later.h"

void cp_graph_deinit(struct cp_graph *graph)
{
    cp_pages_free(graph->links.first_edge);
    cp_pages_free(graph->links.targets);
    cp_pages_free(graph->offsets);
    cp_pages_free(graph->classes);
    cp_pages_free(graph->slot_lows);
    cp_pages_free(graph->reached);
    cp_pages_free(graph->first_referrer);
    cp_pages_free(graph->referrers);
    cp_pages_free(graph->dominators);
    cp_pages_free(graph->retained);
    cp_dominator_tree_deinit(&graph->tree);
    cp_vector_deinit(&graph->zones);
    cp_vector_deinit(&graph->size_classes);
    cp_vector_deinit(&graph->slot_marks);
    cp_vector_deinit(&graph->roots);
    cp_vector_deinit(&graph->claims);
    cp_vector_deinit(&graph->claimed_links);
    cp_map_deinit(&graph->static_names);
    *graph = (struct cp_graph){0};
}

static void free_graph(void *graph)
{
    cp_graph_deinit(graph);
}

/* A reference that was read after the stop may be to an object that was born since. */
static bool may_be_newer(const struct cp_graph *graph, uint32_t node, uint32_t edge)
{
    const struct cp_heap_later *later = &graph->heap->later;
    uint64_t slot =
        cp_graph_address(graph, node) + (uint64_t)cp_graph_slot(graph, edge) * CP_POINTER_SIZE;
    return later->is_surveyed && !graph->was_still && !cp_instant_has_copied(later->instant, slot);
}

/* Dead objects may well refer to freed ones. Only a live one's reference hides anything. */
static cp_status note_dangling(struct cp_graph *graph, struct clrpeek_error *error)
{
    CP_AUTO_SEARCH struct cp_search search = {0};
    cp_status status = cp_search_run(graph, NULL, 0, &search, error);
    const struct cp_digraph *links = &graph->links;
    for (uint32_t i = 0; !status && i < search.count; i++) {
        uint32_t node = search.order[i];
        for (uint32_t edge = links->first_edge[node]; edge < links->first_edge[node + 1]; edge++) {
            if (links->targets[edge] != graph->object_count || may_be_newer(graph, node, edge))
                continue;
            cp_note_gap(graph->runtime->notes, CP_HEAP_DAMAGED,
                        "the live %s at 0x%" PRIx64 " refers to no object, and others may too; "
                        "`clrpeek verify` looks for damage",
                        cp_graph_type_name(graph, node), cp_graph_address(graph, node));
            return CLRPEEK_OK;
        }
    }
    return status;
}

static cp_status fill_graph(struct cp_graph *graph, const struct clrpeek_graph_options *options,
                            struct clrpeek_error *error)
{
    struct cp_runtime *runtime = graph->runtime;
    CP_CLEANUP(cp_capture_deinit) struct cp_capture capture = {.graph = graph};
    cp_status status = cp_graph_check_budget(graph->heap, options->memory_limit, error);
    if (!status)
        status = cp_capture_roots(&capture, error);
    if (!status)
        status = cp_capture_objects(&capture, error);
    graph->was_still = cp_heap_was_still(graph->heap);
    if (options->flags & CLRPEEK_GRAPH_RESUME)
        cp_snapshot_resume(runtime->snapshot);

    uint64_t dangling = 0;
    if (!status)
        status = cp_capture_link(&capture, &dangling, error);
    if (status)
        return status;
    cp_capture_link_roots(&capture);
    if (dangling && (status = note_dangling(graph, error)))
        return status;
    if ((status = cp_capture_cut_dead_tables(&capture, error)))
        return status;
    graph->whole = !cp_notes_lack(runtime->notes, CP_DOMAIN_THREADS | CP_DOMAIN_METHODS |
                                                      CP_DOMAIN_HEAP | CP_DOMAIN_ROOTS);
    return cp_capture_link_statics(&capture, error);
}

cp_status cp_graph_read(struct cp_runtime *runtime, const struct clrpeek_graph_options *options,
                        struct cp_graph **graph, struct clrpeek_error *error)
{
    cp_status status = cp_snapshot_require_heap(runtime->snapshot, error);
    if (status)
        return status;
    CP_CACHE_SCOPE(scope, runtime);
    struct cp_graph *fresh = cp_arena_new(runtime->arena, struct cp_graph, 1);
    if (!fresh || !cp_arena_defer(runtime->arena, free_graph, fresh))
        return cp_fail_no_memory(error);

    fresh->runtime = runtime;
    fresh->memory_limit = options->memory_limit;
    status = cp_heap_get(runtime, &fresh->heap, error);
    if (!status)
        status = fill_graph(fresh, options, error);
    if (status) {
        free_graph(fresh);
        return cp_cache_abandon(&scope, status);
    }
    fresh->notes = cp_cache_keep_notes(&scope);
    *graph = fresh;
    return CLRPEEK_OK;
}

cp_status cp_graph_list_objects(struct cp_heap *heap, const struct cp_object_filter *filter,
                                uint64_t memory_limit, struct cp_graph *graph,
                                struct clrpeek_error *error)
{
    *graph =
        (struct cp_graph){.runtime = heap->runtime, .heap = heap, .memory_limit = memory_limit};
    CP_CLEANUP(cp_capture_deinit)
    struct cp_capture capture = {.graph = graph, .omits_edges = true, .filter = filter};
    uint64_t dangling = 0;
    cp_status status = cp_graph_check_list_budget(heap, filter, memory_limit, error);
    if (!status)
        status = cp_capture_objects(&capture, error);
    return status ? status : cp_capture_link(&capture, &dangling, error);
}

static void drop_inexact_roots(struct cp_graph *graph)
{
    size_t kept = 0;
    CP_FOR_EACH(root, &graph->roots) {
        if (!(root->record.flags & (CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE)))
            graph->roots.items[kept++] = *root;
    }
    graph->roots.count = kept;
}

cp_status cp_graph_visit_reachable(struct cp_heap *heap,
                                   void (*visit)(void *context, uint64_t object), void *context,
                                   struct clrpeek_error *error)
{
    CP_CLEANUP(free_graph) struct cp_graph graph = {.runtime = heap->runtime, .heap = heap};
    CP_CLEANUP(cp_capture_deinit)
    struct cp_capture capture = {.graph = &graph, .expects_damage = true};
    uint64_t dangling = 0;
    cp_status status = cp_graph_check_budget(heap, 0, error);
    if (!status)
        status = cp_capture_roots(&capture, error);
    drop_inexact_roots(&graph);
    if (!status)
        status = cp_capture_objects(&capture, error);
    if (!status)
        status = cp_capture_link(&capture, &dangling, error);
    if (status)
        return status;
    cp_capture_link_roots(&capture);

    CP_AUTO_SEARCH struct cp_search search = {0};
    if (!(status = cp_capture_cut_dead_tables(&capture, error)))
        status = cp_search_run(&graph, NULL, 0, &search, error);
    for (uint32_t i = 0; !status && i < search.count; i++)
        visit(context, cp_graph_address(&graph, search.order[i]));
    return status;
}
