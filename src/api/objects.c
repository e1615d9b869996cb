/* The cursors over objects and references, and what they need of the snapshot. */
#include "analysis/graph/filter.h"
#include "analysis/objects/cursors.h"
#include "analysis/roots.h"
#include "api/options.h"
#include "api/question.h"

enum {
    GRAPH_FLAGS = CLRPEEK_SELECT_LIVENESS | CLRPEEK_SELECT_RETAINED
};

struct clrpeek_object_cursor {
    struct clrpeek_snapshot *snapshot;
    uint64_t memory_limit;
    bool has_noted_doubt;
    struct cp_object_cursor inner;
};

struct clrpeek_reference_cursor {
    struct clrpeek_snapshot *snapshot;
    uint64_t memory_limit;
    struct cp_arena names; /* of the current batch */
    struct cp_reference_cursor inner;
};

static cp_status need_graph(struct clrpeek_snapshot *snapshot, uint64_t memory_limit,
                            struct clrpeek_error *error)
{
    if (snapshot->graph) {
        cp_cache_replay(snapshot->runtime, snapshot->graph->notes);
        return CLRPEEK_OK;
    }
    const struct clrpeek_graph_options options = {sizeof(options), .memory_limit = memory_limit};
    return clrpeek_graph_read(snapshot, &options, error);
}

/* ---- Objects ---- */

const char *clrpeek_generation_name(const struct clrpeek_snapshot *snapshot, uint32_t generation)
{
    const struct cp_heap_ops *ops = snapshot->runtime->backend->heap;
    for (uint32_t i = 0; ops && ops->generation_names[i]; i++) {
        if (i == generation)
            return ops->generation_names[i];
    }
    return NULL;
}

enum clrpeek_status clrpeek_object_cursor_open(struct clrpeek_snapshot *snapshot,
                                               const struct clrpeek_cursor_options *options,
                                               struct clrpeek_object_cursor **cursor,
                                               struct clrpeek_error *error)
{
    struct clrpeek_cursor_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    struct clrpeek_object_cursor *fresh = calloc(1, sizeof(*fresh));
    if (!fresh)
        return cp_fail_no_memory(error);
    fresh->snapshot = snapshot;
    fresh->memory_limit = ours.memory_limit;
    *cursor = fresh;
    return CLRPEEK_OK;
}

static void release_catalogue(void *holder)
{
    cp_catalogue_release(holder);
}

/* A first question about a few types is often the only one, and then lists only those. */
static cp_status need_catalogue(struct clrpeek_snapshot *snapshot,
                                const struct clrpeek_object_selection *selection,
                                uint64_t memory_limit, struct clrpeek_error *error)
{
    enum {
        FEW_TYPES = 256
    };
    struct cp_heap *heap;
    cp_status status = cp_heap_get(snapshot->runtime, &heap, error);
    if (status)
        return status;
    struct cp_catalogue **catalogue = &snapshot->catalogue;
    if (*catalogue && (*catalogue)->has_all_types) {
        cp_cache_replay_copy(snapshot->runtime, &(*catalogue)->notes);
        return CLRPEEK_OK;
    }
    if (!*catalogue && !cp_arena_defer(&snapshot->arena, release_catalogue, catalogue))
        return cp_fail_no_memory(error);
    if (snapshot->graph)
        return cp_catalogue_of_graph(snapshot->graph, catalogue, error);
    const struct cp_object_filter filter = {
        .types = selection->types,
        .type_count = selection->type_count,
        .field = selection->type_count == 1 ? selection->field : NULL,
        .least = selection->least,
        .most = selection->most,
    };
    bool filters = !*catalogue && selection->types && selection->type_count <= FEW_TYPES;
    return cp_catalogue_of_heap(heap, filters ? &filter : NULL, memory_limit, catalogue, error);
}

static cp_status select_objects(struct clrpeek_object_cursor *cursor,
                                const struct clrpeek_object_selection *selection,
                                struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot = cursor->snapshot;
    cp_status status = cp_runtime_check_limit(snapshot->runtime, error);
    if (status)
        return status;
    if (selection->flags & GRAPH_FLAGS) {
        if ((status = need_graph(snapshot, cursor->memory_limit, error)))
            return status;
        for (size_t i = 0; !cursor->has_noted_doubt && i < snapshot->graph->roots.count; i++)
            cp_root_note_doubt(snapshot->runtime, &snapshot->graph->roots.items[i].record);
        cursor->has_noted_doubt = true;
    }
    if ((status = need_catalogue(snapshot, selection, cursor->memory_limit, error)))
        return status;
    return cp_object_cursor_start(&cursor->inner, snapshot->catalogue, selection, error);
}

enum clrpeek_status clrpeek_object_cursor_select(struct clrpeek_object_cursor *cursor,
                                                 const struct clrpeek_object_selection *selection,
                                                 struct clrpeek_error *error)
{
    struct clrpeek_object_selection ours;
    cp_status status = cp_options_copy(selection, &ours, sizeof(ours),
                                       GRAPH_FLAGS | CLRPEEK_SELECT_BY_TYPE, error);
    if (!status) {
        struct cp_question question;
        cp_question_begin(&question, cursor->snapshot);
        status = cp_question_end(&question, select_objects(cursor, &ours, error), error);
    }
    if (status)
        cp_object_cursor_deinit(&cursor->inner);
    return status;
}

const struct clrpeek_object_batch *clrpeek_object_cursor_next(struct clrpeek_object_cursor *cursor)
{
    cp_object_cursor_advance(&cursor->inner);
    return &cursor->inner.batch;
}

void clrpeek_object_cursor_free(struct clrpeek_object_cursor *cursor)
{
    if (cursor)
        cp_object_cursor_deinit(&cursor->inner);
    free(cursor);
}

/* ---- References ---- */

enum clrpeek_status clrpeek_reference_cursor_open(struct clrpeek_snapshot *snapshot,
                                                  const struct clrpeek_cursor_options *options,
                                                  struct clrpeek_reference_cursor **cursor,
                                                  struct clrpeek_error *error)
{
    struct clrpeek_cursor_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    struct clrpeek_reference_cursor *fresh = calloc(1, sizeof(*fresh));
    if (!fresh)
        return cp_fail_no_memory(error);
    fresh->snapshot = snapshot;
    fresh->memory_limit = ours.memory_limit;
    *cursor = fresh;
    return CLRPEEK_OK;
}

static cp_status select_references(struct clrpeek_reference_cursor *cursor,
                                   const struct clrpeek_reference_selection *selection,
                                   struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot = cursor->snapshot;
    cp_status status;
    if (selection->flags & CLRPEEK_REFERENCE_ONCE && selection->target && !selection->source &&
        !snapshot->graph) {
        struct cp_heap *heap;
        if (!(status = cp_heap_get(snapshot->runtime, &heap, error)))
            status = cp_reference_cursor_scan(&cursor->inner, heap, selection, error);
        if (status || !cursor->inner.scan.needs_graph)
            return status;
    }
    if ((status = need_graph(snapshot, cursor->memory_limit, error)))
        return status;
    return cp_reference_cursor_start(&cursor->inner, snapshot->graph, selection, error);
}

enum clrpeek_status
clrpeek_reference_cursor_select(struct clrpeek_reference_cursor *cursor,
                                const struct clrpeek_reference_selection *selection,
                                struct clrpeek_error *error)
{
    struct clrpeek_snapshot *snapshot = cursor->snapshot;
    struct clrpeek_reference_selection ours;
    cp_reference_cursor_stop(&cursor->inner);
    cp_status status = cp_options_copy(selection, &ours, sizeof(ours),
                                       CLRPEEK_REFERENCE_FIELDS | CLRPEEK_REFERENCE_ONCE, error);
    if (status)
        return status;
    struct cp_question question;
    cp_question_begin(&question, snapshot);
    status = cp_question_end(&question, select_references(cursor, &ours, error), error);
    if (status)
        cp_reference_cursor_stop(&cursor->inner);
    return status;
}

enum clrpeek_status clrpeek_reference_cursor_next(struct clrpeek_reference_cursor *cursor,
                                                  const struct clrpeek_reference_batch **batch,
                                                  struct clrpeek_error *error)
{
    struct cp_question question;
    cp_question_begin(&question, cursor->snapshot);
    cp_status status = cp_reference_cursor_advance(&cursor->inner, error);
    status = cp_question_lend(&question, status, &cursor->names, error);
    if (!status)
        *batch = &cursor->inner.batch;
    return status;
}

void clrpeek_reference_cursor_free(struct clrpeek_reference_cursor *cursor)
{
    if (!cursor)
        return;
    cp_reference_cursor_stop(&cursor->inner);
    cp_arena_deinit(&cursor->names);
    free(cursor);
}
