/* The steps of reading a graph, in order. */
#include <inttypes.h>

#include "analysis/graph/budget.h"
#include "analysis/graph/capture.h"
#include "analysis/graph/pages.h"
#include "analysis/graph/search.h"
#include "base/shortage.h"

static void free_graph(void *data)
{
    struct cp_graph *graph = data;
    cp_pages_free(graph->links.first_edge);
    cp_pages_free(graph->links.targets);
    cp_pages_free(graph->offsets);
    cp_pages_free(graph->classes);
    cp_pages_free(graph->slot_lows);
    cp_vector_deinit(&graph->zones);
    cp_vector_deinit(&graph->size_classes);
    cp_vector_deinit(&graph->slot_marks);
    cp_vector_deinit(&graph->roots);
    cp_map_deinit(&graph->static_names);
    *graph = (struct cp_graph){0};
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
            if (links->targets[edge] != graph->object_count)
                continue;
            cp_note_gap(graph->runtime->notes,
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
    cp_note_shortage_since(runtime->notes, runtime->source->shortages);
    graph->whole = !runtime->notes->incomplete && !runtime->snapshot->notes.incomplete &&
                   !runtime->source->notes.incomplete;
    return cp_capture_link_statics(&capture, error);
}

cp_status cp_graph_read(struct cp_runtime *runtime, const struct clrpeek_graph_options *options,
                        struct cp_graph **graph, struct clrpeek_error *error)
{
    cp_status status = cp_snapshot_require_frozen(runtime->snapshot, error);
    if (status)
        return status;
    struct cp_graph *fresh = cp_arena_new(runtime->arena, struct cp_graph, 1);
    if (!fresh || !cp_arena_defer(runtime->arena, free_graph, fresh))
        return cp_fail_no_memory(error);

    fresh->runtime = runtime;
    status = cp_heap_get(runtime, &fresh->heap, error);
    if (!status)
        status = fill_graph(fresh, options, error);
    if (status)
        free_graph(fresh);
    else
        *graph = fresh;
    return status;
}
