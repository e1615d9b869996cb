#include "analysis/values/liveness.h"

#include "analysis/graph/derived.h"
#include "analysis/graph/pages.h"
#include "runtime/cache.h"
#include "runtime/heap_later.h"

static void tally(struct clrpeek_objects *answer, enum clrpeek_liveness liveness)
{
    answer->rooted_total += liveness == CLRPEEK_LIVENESS_ROOTED;
    answer->garbage_total += liveness == CLRPEEK_LIVENESS_UNROOTED;
}

static enum clrpeek_liveness liveness_of(const struct cp_graph *graph, const uint64_t *reached,
                                         uint32_t node)
{
    if (node == CP_NO_NODE)
        return CLRPEEK_LIVENESS_UNKNOWN;
    if (cp_bitmap_has(reached, node))
        return CLRPEEK_LIVENESS_ROOTED;
    return cp_graph_is_complete(graph) ? CLRPEEK_LIVENESS_UNROOTED : CLRPEEK_LIVENESS_UNKNOWN;
}

static void judge(const struct cp_graph *graph, const uint64_t *reached, struct cp_shown *shown,
                  uint32_t *each)
{
    struct clrpeek_objects *answer = &shown->answer;
    for (size_t i = 0; i < answer->object_count; i++) {
        each[i] = liveness_of(graph, reached, cp_graph_find(graph, answer->objects[i]->object));
        if (!shown->types)
            tally(answer, each[i]);
    }
    for (uint32_t node = 0; shown->types && node < graph->object_count; node++) {
        uint32_t type = cp_graph_type(graph, node);
        if (type < shown->type_count && shown->types[type])
            tally(answer, liveness_of(graph, reached, node));
    }
}

static const char WHILE_RUNNING[] = "the program ran on meanwhile; --exact tells for sure";

/* `reason` says why any are unknown, whether or not it fails. */
static cp_status consult_graph(struct cp_runtime *runtime, struct cp_graph **graph,
                               const struct clrpeek_show_options *given, struct cp_shown *shown,
                               uint32_t *each, struct clrpeek_error *reason)
{
    struct cp_heap *heap;
    cp_status status = cp_heap_get(runtime, &heap, reason);
    if (status)
        return status;
    /* Nothing could be called garbage, so the program is spared the reading. */
    if (!*graph && !cp_heap_was_still(heap))
        return cp_fail(reason, CLRPEEK_CHANGED, WHILE_RUNNING);

    CP_NOTES_SCOPE(scope, runtime);
    struct clrpeek_graph_options options = {
        sizeof(options), given->flags & CLRPEEK_SHOW_RESUME ? CLRPEEK_GRAPH_RESUME : 0,
        given->memory_limit};
    const uint64_t *reached;
    if (!*graph)
        status = cp_graph_read(runtime, &options, graph, reason);
    if (!status)
        status = cp_graph_reached(*graph, &reached, reason);
    cp_notes_deinit(&scope.notes);
    if (status)
        return status;
    judge(*graph, reached, shown, each);
    return cp_fail(reason, CLRPEEK_OK, "%s",
                   (*graph)->was_still ? "part of the graph is missing; `clrpeek why` says which"
                                       : WHILE_RUNNING);
}

cp_status cp_shown_find_liveness(struct cp_runtime *runtime, struct cp_graph **graph,
                                 const struct clrpeek_show_options *given, struct cp_shown *shown,
                                 struct clrpeek_error *error)
{
    struct clrpeek_objects *answer = &shown->answer;
    uint32_t *each = cp_arena_new(runtime->arena, uint32_t, answer->object_count);
    if (!each)
        return cp_fail_no_memory(error);
    answer->liveness = each;
    struct clrpeek_error reason = {0};
    cp_status status = consult_graph(runtime, graph, given, shown, each, &reason);
    if (status == CLRPEEK_CANCELLED)
        return cp_fail(error, status, "%s", reason.message);
    if (answer->rooted_total + answer->garbage_total == answer->object_total)
        return CLRPEEK_OK;
    answer->liveness_problem = cp_arena_strdup(runtime->arena, reason.message);
    return answer->liveness_problem ? CLRPEEK_OK : cp_fail_no_memory(error);
}
