/* All references, and those from one object, are one run of edges. Those to an object are picked
 * from the runs that its referrers give. */
#include "analysis/graph/derived.h"
#include "analysis/objects/cursors.h"
#include "base/text.h"
#include "runtime/heap_later.h"

static struct cp_run edges_of(const struct cp_graph *graph, uint32_t node)
{
    return (struct cp_run){graph->links.first_edge[node], graph->links.first_edge[node + 1]};
}

/* The first of these referrers that is `node` or a later one. */
static uint32_t referrer_from(const struct cp_graph *graph, struct cp_run run, uint32_t node)
{
    size_t index;
    const uint32_t *entries = graph->referrers + run.next;
    uint32_t edge = graph->links.first_edge[node];
    CP_BISECT(index, run.end - run.next,
              cp_referrer_is_edge(graph, entries[index])
                  ? cp_referrer_edge(graph, entries[index]) >= edge
                  : entries[index] >= node);
    return run.next + (uint32_t)index;
}

cp_status cp_reference_cursor_start(struct cp_reference_cursor *cursor, struct cp_graph *graph,
                                    const struct clrpeek_reference_selection *selection,
                                    struct clrpeek_error *error)
{
    cursor->graph = graph;
    cursor->names_fields = selection->flags & CLRPEEK_REFERENCE_FIELDS;
    cursor->batch.was_running = !graph->was_still;
    uint32_t source = selection->source ? cp_graph_node_at(graph, selection->source) : 0;
    uint32_t target = selection->target ? cp_graph_node_at(graph, selection->target) : 0;
    if (source == CP_NO_NODE || target == CP_NO_NODE)
        return CLRPEEK_OK;
    cursor->source = source;

    if (!selection->target) {
        struct cp_run all = {0, graph->links.first_edge[graph->object_count]};
        cursor->target = CP_NO_NODE;
        cursor->edges = selection->source ? edges_of(graph, source) : all;
        return CLRPEEK_OK;
    }
    cp_status status = cp_graph_find_referrers(graph, error);
    if (status)
        return status;
    struct cp_run run = {graph->first_referrer[target], graph->first_referrer[target + 1]};
    if (selection->source)
        run = (struct cp_run){referrer_from(graph, run, source),
                              referrer_from(graph, run, source + 1)};
    cursor->target = target;
    cursor->referrers = run;
    return CLRPEEK_OK;
}

cp_status cp_reference_cursor_scan(struct cp_reference_cursor *cursor, struct cp_heap *heap,
                                   const struct clrpeek_reference_selection *selection,
                                   struct clrpeek_error *error)
{
    cursor->names_fields = selection->flags & CLRPEEK_REFERENCE_FIELDS;
    cursor->scan = (struct cp_referrer_scan){.heap = heap, .target = selection->target};
    cp_status status = cp_referrer_scan_run(&cursor->scan, error);
    cursor->batch.was_running = !cp_heap_was_still(heap);
    return status;
}

void cp_reference_cursor_stop(struct cp_reference_cursor *cursor)
{
    cursor->edges = cursor->referrers = (struct cp_run){0};
    cursor->next_sighting = 0;
    cp_vector_deinit(&cursor->scan.sightings);
}

static void take_referrer(struct cp_reference_cursor *cursor)
{
    const struct cp_graph *graph = cursor->graph;
    struct cp_run *run = &cursor->referrers;
    uint32_t entry = graph->referrers[run->next];
    /* A node is listed once for each of its edges to the target. */
    while (run->next < run->end && graph->referrers[run->next] == entry)
        run->next++;
    if (cp_referrer_is_edge(graph, entry)) {
        uint32_t edge = cp_referrer_edge(graph, entry);
        cursor->edges = (struct cp_run){edge, edge + 1};
    } else {
        cursor->source = entry;
        cursor->edges = edges_of(graph, entry);
    }
}

static void add_reference(struct cp_reference_cursor *cursor, struct clrpeek_reference reference,
                          const struct cp_text *field, struct cp_arena *arena)
{
    size_t index = cursor->batch.reference_count++;
    reference.field = field->length ? cp_text_keep(field, arena) : NULL;
    cursor->records[index] = reference;
    cursor->pointers[index] = &cursor->records[index];
}

/* The address of its slot, which a scan knows too. */
static uint64_t id_of(uint64_t source, uint32_t slot)
{
    return source + (uint64_t)slot * CP_POINTER_SIZE;
}

static void add_edge(struct cp_reference_cursor *cursor, uint32_t edge)
{
    const struct cp_graph *graph = cursor->graph;
    uint32_t source = cursor->source = cp_graph_edge_source(graph, edge, cursor->source);
    CP_AUTO_TEXT struct cp_text field = {0};
    struct clrpeek_reference reference = {
        .source = cp_graph_address(graph, source),
        .target = cp_graph_address(graph, graph->links.targets[edge]),
        .kind = cp_graph_describe_edge(cursor->names_fields ? &field : NULL, graph, source, edge),
    };
    /* A dependent handle has no slot, and no slot's address is odd. */
    reference.id = reference.kind == CLRPEEK_STEP_DEPENDENT
                       ? (uint64_t)edge << 1 | 1
                       : id_of(reference.source, cp_graph_slot(graph, edge));
    add_reference(cursor, reference, &field, graph->runtime->arena);
}

static void add_sighting(struct cp_reference_cursor *cursor, const struct cp_sighting *sighting)
{
    const struct cp_heap *heap = cursor->scan.heap;
    CP_AUTO_TEXT struct cp_text field = {0};
    struct clrpeek_reference reference = {
        .source = sighting->source,
        .target = cursor->scan.target,
        .id = id_of(sighting->source, sighting->slot),
        .kind = cp_describe_slot(cursor->names_fields ? &field : NULL, heap, sighting->type,
                                 sighting->slot),
    };
    add_reference(cursor, reference, &field, heap->runtime->arena);
}

cp_status cp_reference_cursor_advance(struct cp_reference_cursor *cursor,
                                      struct clrpeek_error *error)
{
    cursor->batch.references = cursor->pointers;
    cursor->batch.reference_count = 0;
    while (cursor->batch.reference_count < CP_CURSOR_BATCH &&
           cursor->next_sighting < cursor->scan.sightings.count)
        add_sighting(cursor, &cursor->scan.sightings.items[cursor->next_sighting++]);
    while (cursor->batch.reference_count < CP_CURSOR_BATCH) {
        if (cursor->edges.next == cursor->edges.end) {
            if (cursor->referrers.next == cursor->referrers.end)
                break;
            take_referrer(cursor);
        }
        uint32_t edge = cursor->edges.next++, target = cursor->graph->links.targets[edge];
        bool is_wanted = cursor->target == CP_NO_NODE ? target != cursor->graph->object_count
                                                      : target == cursor->target;
        if (is_wanted)
            add_edge(cursor, edge);
    }
    return cp_ran_out_of_memory() ? cp_fail_no_memory(error) : CLRPEEK_OK;
}
