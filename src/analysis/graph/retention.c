#include "analysis/graph/retention.h"

#include "analysis/graph/derived.h"
#include "analysis/graph/pages.h"
#include "analysis/roots.h"

void cp_retention_tally(const struct cp_retention *retention, uint32_t position,
                        struct cp_type_share *shares)
{
    for (uint32_t end = cp_retention_end(retention, position++); position < end; position++) {
        struct cp_type_share *share = &shares[cp_type_at(retention, position)];
        share->count++;
        share->bytes += cp_size_at(retention, position);
        if (position >= share->covered_end) {
            share->retained += cp_retained_at(retention, position);
            share->covered_end = cp_retention_end(retention, position);
        }
    }
}

void cp_retention_deinit(struct cp_retention *retention)
{
    cp_graph_return_tree(retention->graph, &retention->tree);
    cp_pages_free(retention->entries);
    retention->entries = NULL;
}

static cp_status add_up_sizes(struct cp_retention *retention, const struct cp_meter *meter)
{
    enum {
        AHEAD = 32
    };
    const struct cp_graph *graph = retention->graph;
    const struct cp_dominator_tree *tree = &retention->tree;
    uint64_t *entries = retention->entries = cp_pages_new(uint64_t, (size_t)tree->count + 1);
    if (!entries)
        return cp_fail_no_memory(meter->error);
    unsigned bits = retention->type_bits = 32 - (unsigned)__builtin_clz(retention->type_count | 1);
    cp_status status = CLRPEEK_OK;
    uint64_t sum = 0;
    for (uint32_t position = 1; !status && position < tree->count; position++) {
        if (tree->count - position > AHEAD)
            __builtin_prefetch(&graph->classes[tree->nodes[position + AHEAD]]);
        const struct cp_size_class *class = cp_graph_class(graph, tree->nodes[position]);
        entries[position] = sum << bits | class->namesake;
        sum += class->size;
        status = cp_meter_step(meter, position, tree->count);
    }
    entries[tree->count] = sum << bits;
    /* With a million types, that is 16 TB. */
    if (!status && sum > UINT64_MAX >> bits)
        return cp_fail(meter->error, CLRPEEK_LIMIT, "the heap is too large to add up its sizes");
    return status;
}

static int compare_types(const void *a, const void *b)
{
    const struct clrpeek_retained_type *first = *(const struct clrpeek_retained_type *const *)a;
    const struct clrpeek_retained_type *second = *(const struct clrpeek_retained_type *const *)b;
    if (first->retained != second->retained)
        return first->retained < second->retained ? 1 : -1;
    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? 1 : -1;
    return strcmp(first->name, second->name);
}

/* Fills in `count` and `bytes`. */
static bool count_all(const struct cp_graph *graph, struct clrpeek_retained_type *types)
{
    CP_AUTO_PAGES uint32_t *counts = cp_pages_alloc(graph->size_classes.count, sizeof(*counts));
    if (!counts)
        return false;
    for (uint32_t node = 0; node < graph->object_count; node++)
        counts[graph->classes[node]]++;
    for (size_t i = 0; i < graph->size_classes.count; i++) {
        const struct cp_size_class *class = &graph->size_classes.items[i];
        types[class->namesake].count += counts[i];
        types[class->namesake].bytes += counts[i] * class->size;
    }
    return true;
}

static bool list_types(const struct cp_retention *retention, struct clrpeek_retained *answer)
{
    const struct cp_graph *graph = retention->graph;
    struct cp_arena *arena = graph->runtime->arena;
    size_t room = (size_t)retention->type_count + 1;
    CP_AUTO_PAGES struct cp_type_share *shares = cp_pages_alloc(room, sizeof(*shares));
    struct clrpeek_retained_type *types = cp_arena_new(arena, struct clrpeek_retained_type, room);
    const struct clrpeek_retained_type **list = cp_arena_alloc(arena, room, sizeof(*list));
    if (!shares || !types || !list || !count_all(graph, types))
        return false;

    cp_retention_tally(retention, 0, shares);
    for (uint32_t index = 0; index < retention->type_count; index++) {
        struct clrpeek_retained_type *type = &types[index];
        if (!type->count)
            continue;
        type->id = graph->heap->types.items[index]->lowest_id;
        type->name = cp_heap_type_name(graph->heap, index);
        type->live_count = shares[index].count;
        type->live_bytes = shares[index].bytes;
        type->retained = shares[index].retained;
        list[answer->type_count++] = type;
        answer->live_count += type->live_count;
        answer->live_bytes += type->live_bytes;
        answer->unreached_count += type->count - type->live_count;
        answer->unreached_bytes += type->bytes - type->live_bytes;
    }
    qsort(list, answer->type_count, sizeof(*list), compare_types);
    answer->types = list;
    return true;
}

cp_status cp_retained_compute(struct cp_graph *graph, uint64_t flags,
                              struct clrpeek_retained *answer, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_retention_deinit) struct cp_retention retention = {.graph = graph};
    struct cp_meter meter = cp_graph_meter(graph, "adding up retained sizes", error);
    CP_FOR_EACH(class, &graph->size_classes)
        class->namesake = cp_heap_namesake(graph->heap, class->type);
    retention.type_count = (uint32_t)graph->heap->types.count;
    cp_status status = cp_graph_take_tree(graph, &meter, &retention.tree);
    if (!status)
        status = add_up_sizes(&retention, &meter);
    if (status)
        return status;

    answer->complete = cp_graph_is_complete(graph);
    answer->was_running = graph->whole && !graph->was_still;
    CP_FOR_EACH(root, &graph->roots)
        cp_root_note_doubt(graph->runtime, &root->record);
    answer->reference_count = graph->links.first_edge[graph->object_count];
    if (!list_types(&retention, answer))
        return cp_fail_no_memory(error);
    if (flags & CLRPEEK_RETAINED_TREE)
        status = cp_retention_outline(&retention, &answer->tree, error);
    return status ? status : cp_retention_find_suspects(&retention, answer, error);
}
