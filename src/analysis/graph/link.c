/* From the workers' streams to the graph: objects get their ids, and references become edges. */
#include "analysis/graph/capture.h"
#include "analysis/graph/pages.h"
#include "base/parallel.h"

enum {
    CELL_BITS = 32,
    CELLS_PER_ZONE = (1 << CP_ZONE_SHIFT) / CP_OBJECT_ALIGNMENT / CELL_BITS,
    /* Fewer objects than this are searched for, since cells would outweigh them. */
    DENSE_ZONE_OBJECTS = 1024,
    TASK_EDGES = 1 << 15,
    ROUND_EDGES = 1 << 21,
    ROUND_ZONES = 512,
};

/* Which of 32 words in a row start an object, and the id of the first that does. */
struct cell {
    uint32_t starts, first;
};

struct indexed_zone {
    uint64_t number;
    struct cell *cells; /* NULL for a sparse zone */
    size_t first_piece;
};

/* Edges that follow each other in a stream and in the graph. */
struct task {
    const uint64_t *edges;
    uint32_t count, first_edge;
    uint32_t dangling;
};

struct linker {
    struct cp_graph *graph;
    struct cp_meter meter;
    CP_VECTOR(struct cp_piece *) pieces; /* by address */
    struct cell *cells;
    struct indexed_zone *zones; /* as in the graph, and one more */
    struct indexed_zone *table; /* by the low bits of their numbers; some may be missing */
    size_t table_mask, first_zone;
    CP_VECTOR(struct task) tasks;
};

/* ---- Objects ---- */

static int compare_pieces(const void *a, const void *b)
{
    const struct cp_piece *const *first = a, *const *second = b;
    return ((*first)->address > (*second)->address) - ((*first)->address < (*second)->address);
}

static bool list_pieces(struct linker *linker, struct cp_stream *streams)
{
    for (unsigned i = 0; i < linker->graph->heap->worker_count; i++) {
        struct cp_stream *stream = &streams[i];
        CP_FOR_EACH(piece, &stream->pieces) {
            bool last = piece + 1 == stream->pieces.items + stream->pieces.count;
            piece->object_count = (last ? stream->object_count : piece[1].object) - piece->object;
            piece->edge_count = (last ? stream->edge_count : piece[1].edge) - piece->edge;
            if (!cp_vector_push(&linker->pieces, piece))
                return false;
        }
    }
    cp_vector_sort(&linker->pieces, compare_pieces);
    return true;
}

static bool add_slot_mark(cp_slot_marks *marks, uint32_t edge, uint32_t high)
{
    return high == (marks->count ? marks->items[marks->count - 1].high : 0) ||
           cp_vector_push(marks, (struct cp_slot_mark){edge, high});
}

static bool copy_slot_marks(struct cp_graph *graph, const struct cp_piece *piece)
{
    const cp_slot_marks *marks = &piece->stream->slot_marks;
    size_t next;
    CP_BISECT(next, marks->count, marks->items[next].edge > piece->edge);
    bool added = add_slot_mark(&graph->slot_marks, piece->first_edge,
                               next ? marks->items[next - 1].high : 0);
    for (; added && next < marks->count; next++) {
        uint32_t within = marks->items[next].edge - piece->edge;
        if (within >= piece->edge_count)
            break;
        added =
            add_slot_mark(&graph->slot_marks, piece->first_edge + within, marks->items[next].high);
    }
    return added;
}

static bool add_to_zone(struct cp_graph *graph, const struct cp_piece *piece)
{
    uint64_t number = piece->address >> CP_ZONE_SHIFT;
    if ((!graph->zones.count || graph->zones.items[graph->zones.count - 1].number != number) &&
        !cp_vector_push(&graph->zones, (struct cp_zone){number, piece->first_node, 0}))
        return false;
    graph->zones.items[graph->zones.count - 1].count += piece->object_count;
    return true;
}

static cp_status place_pieces(struct linker *linker)
{
    struct cp_graph *graph = linker->graph;
    struct clrpeek_error *error = linker->meter.error;
    uint64_t objects = 0, edges = 0;
    CP_FOR_EACH(item, &linker->pieces) {
        struct cp_piece *piece = *item;
        piece->first_node = (uint32_t)objects;
        piece->first_edge = (uint32_t)edges;
        objects += piece->object_count;
        edges += piece->edge_count;
        if (cp_max(objects, edges + graph->roots.count) > CP_GRAPH_MAX_COUNT)
            return cp_fail(error, CLRPEEK_LIMIT,
                           "the heap has over 4 billion objects or references");
        if (!add_to_zone(graph, piece) || !copy_slot_marks(graph, piece))
            return cp_fail_no_memory(error);
    }

    graph->object_count = (uint32_t)objects;
    graph->links.node_count = graph->object_count + 1;
    if (!(graph->offsets = cp_pages_new(uint16_t, objects)) ||
        !(graph->classes = cp_pages_new(uint32_t, objects)) ||
        !(graph->links.first_edge = cp_pages_new(uint32_t, objects + 2)) ||
        !(graph->links.targets = cp_pages_new(uint32_t, edges + graph->roots.count)) ||
        !(graph->slot_lows = cp_pages_new(uint8_t, edges)))
        return cp_fail_no_memory(error);
    graph->links.first_edge[objects] = graph->links.first_edge[objects + 1] = (uint32_t)edges;
    return CLRPEEK_OK;
}

static bool index_zones(struct linker *linker)
{
    const struct cp_graph *graph = linker->graph;
    size_t dense = 0, table_size = 1;
    CP_FOR_EACH(zone, &graph->zones)
        dense += zone->count >= DENSE_ZONE_OBJECTS;
    while (table_size < 8 * graph->zones.count)
        table_size *= 2;
    linker->table_mask = table_size - 1;
    if (!(linker->cells = cp_pages_new(struct cell, dense * CELLS_PER_ZONE)) ||
        !(linker->zones = cp_pages_alloc(graph->zones.count + 1, sizeof(*linker->zones))) ||
        !(linker->table = cp_pages_alloc(table_size, sizeof(*linker->table))))
        return false;

    struct cell *cells = linker->cells;
    struct indexed_zone *indexed = linker->zones;
    size_t piece = 0;
    CP_FOR_EACH(zone, &graph->zones) {
        while (piece < linker->pieces.count &&
               linker->pieces.items[piece]->first_node < zone->first)
            piece++;
        *indexed = (struct indexed_zone){zone->number, NULL, piece};
        if (zone->count >= DENSE_ZONE_OBJECTS) {
            indexed->cells = cells;
            cells += CELLS_PER_ZONE;
            linker->table[zone->number & linker->table_mask] = *indexed;
        }
        indexed++;
    }
    indexed->first_piece = linker->pieces.count;
    return true;
}

static void copy_piece(struct cp_graph *graph, const struct cp_piece *piece)
{
    const struct cp_stream *stream = piece->stream;
    size_t count = piece->object_count;
    memcpy(graph->offsets + piece->first_node, stream->offsets + piece->object,
           count * sizeof(*graph->offsets));
    memcpy(graph->classes + piece->first_node, stream->classes + piece->object,
           count * sizeof(*graph->classes));
    if (!piece->first_edge && !piece->edge_count)
        return; /* they are all 0 */
    uint32_t *first_edge = graph->links.first_edge + piece->first_node;
    const uint32_t *in_stream = stream->first_edges + piece->object;
    uint32_t shift = piece->first_edge - piece->edge;
    for (size_t i = 0; i < count; i++)
        first_edge[i] = in_stream[i] + shift;
}

static void copy_zone(void *context, size_t index)
{
    struct linker *linker = context;
    const struct indexed_zone *zone = &linker->zones[linker->first_zone + index];
    for (size_t piece = zone->first_piece; piece < zone[1].first_piece; piece++)
        copy_piece(linker->graph, linker->pieces.items[piece]);
}

static void fill_cells(void *context, size_t index)
{
    struct linker *linker = context;
    const struct cp_zone *zone = &linker->graph->zones.items[linker->first_zone + index];
    struct cell *cells = linker->zones[linker->first_zone + index].cells;
    const uint16_t *offsets = linker->graph->offsets;
    uint32_t starts = 0, current = 0;
    /* Downwards, so that the last store to a cell is the right one, and none is read back. */
    for (uint32_t node = zone->first + zone->count; cells && node-- > zone->first;) {
        uint32_t cell = offsets[node] / CELL_BITS;
        starts = (starts & -(uint32_t)(cell == current)) | 1U << offsets[node] % CELL_BITS;
        current = cell;
        cells[cell] = (struct cell){starts, node};
    }
}

static cp_status for_each_zone(struct linker *linker, void (*work)(void *context, size_t index))
{
    size_t count = linker->graph->zones.count;
    cp_status status = CLRPEEK_OK;
    for (size_t first = 0; !status && first < count; first += ROUND_ZONES) {
        linker->first_zone = first;
        cp_parallel_for(linker->graph->heap->worker_count, cp_min(ROUND_ZONES, count - first), work,
                        linker);
        status = cp_meter_poll(&linker->meter, first, count);
    }
    return status;
}

/* ---- Edges ---- */

/* Not every CPU has an instruction for it, and the library's routine costs a call. */
static inline uint32_t count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static inline uint32_t look_up(const struct cell *cells, uint64_t address)
{
    uint16_t offset = cp_zone_offset(address);
    struct cell cell = cells[offset / CELL_BITS];
    uint32_t bit = 1U << offset % CELL_BITS;
    return cell.starts & bit ? cell.first + count_bits(cell.starts & (bit - 1)) : CP_NO_NODE;
}

static __attribute__((noinline)) uint32_t search_for(const struct linker *linker, uint64_t address)
{
    const struct cp_graph *graph = linker->graph;
    size_t index = cp_graph_zone_from(graph, address >> CP_ZONE_SHIFT), within;
    if (index == graph->zones.count || linker->zones[index].number != address >> CP_ZONE_SHIFT)
        return CP_NO_NODE;
    if (linker->zones[index].cells)
        return look_up(linker->zones[index].cells, address);

    const struct cp_zone *zone = &graph->zones.items[index];
    const uint16_t *offsets = graph->offsets + zone->first;
    CP_BISECT(within, zone->count - 1, offsets[within] >= cp_zone_offset(address));
    return offsets[within] == cp_zone_offset(address) ? zone->first + (uint32_t)within : CP_NO_NODE;
}

static void run_task(void *context, size_t index)
{
    const struct linker *linker = context;
    struct task *task = &linker->tasks.items[index];
    const struct indexed_zone *table = linker->table;
    const uint64_t *edges = task->edges;
    uint32_t *targets = linker->graph->links.targets + task->first_edge;
    uint8_t *slot_lows = linker->graph->slot_lows + task->first_edge;
    size_t mask = linker->table_mask, count = task->count;

    for (size_t i = 0; i < count; i++) {
        uint64_t address = edges[i] >> CP_SLOT_LOW_BITS;
        slot_lows[i] = (uint8_t)edges[i];
        const struct indexed_zone *zone = &table[address >> CP_ZONE_SHIFT & mask];
        uint32_t node = zone->number == address >> CP_ZONE_SHIFT && zone->cells
                            ? look_up(zone->cells, address)
                            : search_for(linker, address);
        if (__builtin_expect(node == CP_NO_NODE || address % CP_OBJECT_ALIGNMENT, 0)) {
            node = linker->graph->object_count;
            task->dangling++;
        }
        targets[i] = node;
    }
}

static void run_round(struct linker *linker, uint64_t *dangling)
{
    cp_parallel_for(linker->graph->heap->worker_count, linker->tasks.count, run_task, linker);
    CP_FOR_EACH(task, &linker->tasks)
        *dangling += task->dangling;
    linker->tasks.count = 0;
}

/* Goes in rounds, and frees the stream behind it, so that the two copies never both exist. */
static cp_status link_stream(struct linker *linker, struct cp_stream *stream, uint64_t *done,
                             uint64_t *dangling)
{
    size_t round_start = 0;
    CP_FOR_EACH(piece, &stream->pieces) {
        for (uint32_t within = 0; within < piece->edge_count;) {
            struct task task = {.edges = stream->edges + piece->edge + within,
                                .count = cp_min(TASK_EDGES, piece->edge_count - within),
                                .first_edge = piece->first_edge + within};
            if (!cp_vector_push(&linker->tasks, task))
                return cp_fail_no_memory(linker->meter.error);
            within += task.count;
            size_t end = piece->edge + within;
            if (end - round_start < ROUND_EDGES && end < stream->edge_count)
                continue;

            run_round(linker, dangling);
            cp_pages_discard(stream->edges, end * sizeof(*stream->edges));
            *done += end - round_start;
            round_start = end;
            cp_status status =
                cp_meter_poll(&linker->meter, *done, cp_digraph_edge_count(&linker->graph->links));
            if (status)
                return status;
        }
    }
    return CLRPEEK_OK;
}

static void linker_deinit(struct linker *linker)
{
    cp_vector_deinit(&linker->pieces);
    cp_vector_deinit(&linker->tasks);
    cp_pages_free(linker->cells);
    cp_pages_free(linker->zones);
    cp_pages_free(linker->table);
}

cp_status cp_capture_link(struct cp_capture *capture, uint64_t *dangling,
                          struct clrpeek_error *error)
{
    struct cp_graph *graph = capture->graph;
    CP_CLEANUP(linker_deinit)
    struct linker linker = {graph, .meter = cp_graph_meter(graph, "numbering objects", error)};
    if (!list_pieces(&linker, capture->streams))
        return cp_fail_no_memory(error);
    cp_status status = place_pieces(&linker);
    if (status)
        return status;
    if (!index_zones(&linker))
        return cp_fail_no_memory(error);

    status = for_each_zone(&linker, copy_zone);
    for (unsigned i = 0; i < graph->heap->worker_count; i++)
        cp_stream_free_objects(&capture->streams[i]);
    if (status || capture->omits_edges)
        return status;
    status = for_each_zone(&linker, fill_cells);

    linker.meter.activity = "linking references";
    uint64_t done = 0;
    for (unsigned i = 0; !status && i < graph->heap->worker_count; i++)
        status = link_stream(&linker, &capture->streams[i], &done, dangling);
    return status;
}
