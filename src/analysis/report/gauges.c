#include "analysis/report/gauges.h"

#include "analysis/graph/pages.h"
#include "base/clock.h"
#include "base/holes.h"
#include "target/process.h"

enum {
    PAGE = 4096,
    ROUTE_MAX = 64,
    RISES_MIN = 4,
};

/* ---- Counts ---- */

static uint64_t capacity_of(struct cp_datum collection)
{
    return cp_datum_length(cp_datum_field(collection, CP_FIELD_LIST_ITEMS))
               ?: cp_datum_length(cp_datum_field(collection, CP_FIELD_TABLE_ENTRIES));
}

/* ---- The present ---- */

/* A window on the process as it is now. It keeps the last page that was read. */
static cp_status read_present(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                              size_t *done)
{
    struct cp_window *window = CP_CONTAINER_OF(memory, struct cp_window, memory);
    struct cp_process *process = cp_process_of(window->runtime->source);
    if (!cp_window_bytes(window, address, size)) {
        window->address = cp_align_down(address, PAGE);
        if (cp_process_read(process, window->address, window->bytes, PAGE, &window->size))
            window->size = 0;
    }
    const uint8_t *bytes = cp_window_bytes(window, address, size);
    if (!bytes)
        return cp_process_read(process, address, buffer, size, done);
    memcpy(buffer, bytes, size);
    *done = size;
    return CLRPEEK_OK;
}

/* ---- Finding a collection again ---- */

static struct cp_waypoint waypoint_at(const struct cp_graph *graph, uint32_t node)
{
    return (struct cp_waypoint){cp_graph_address(graph, node),
                                .type = graph->heap->types.items[cp_graph_type(graph, node)]->id};
}

static uint64_t offset_to(const struct cp_gauges *gauges, uint32_t node)
{
    const struct cp_graph *graph = gauges->graph;
    uint32_t edge = gauges->search->edges[node], root = graph->object_count;
    if (gauges->search->parents[node] == root)
        return graph->roots.items[edge - graph->links.first_edge[root]].record.slot;
    uint32_t slot = cp_graph_slot(graph, edge);
    return slot == CP_SLOT_OF_DEPENDENT ? 0 : (uint64_t)slot * CP_POINTER_SIZE;
}

/* Of a very long path it keeps the end. False if memory runs out. */
static bool plan_route(struct cp_gauges *gauges, struct cp_gauge *gauge)
{
    const struct cp_graph *graph = gauges->graph;
    struct cp_waypoint route[ROUTE_MAX];
    size_t start = ROUTE_MAX;
    uint32_t node = graph->object_count;
    if (cp_bitmap_has(gauges->search->reached, gauge->node)) {
        gauge->place.offset = offset_to(gauges, gauge->node);
        node = gauges->search->parents[gauge->node];
    }
    for (; start && node != graph->object_count; node = gauges->search->parents[node]) {
        route[--start] = waypoint_at(graph, node);
        route[start].offset = start ? offset_to(gauges, node) : 0;
    }
    gauge->route_length = ROUTE_MAX - start;
    gauge->route = cp_arena_new(graph->runtime->arena, struct cp_waypoint, gauge->route_length + 1);
    if (gauge->route)
        memcpy(gauge->route, route + start, gauge->route_length * sizeof(*route));
    return gauge->route;
}

static bool has_type(struct cp_runtime *runtime, uint64_t address, uint64_t expected)
{
    uint64_t type;
    return !runtime->backend->values->type_of(runtime, address, &type, NULL) && type == expected;
}

/* Where the link has changed, the object may well be where it was. `*holder` is 0 before a root,
 * and UINT64_MAX after an object that was not found. */
static void step_to(struct cp_runtime *runtime, struct cp_waypoint *next, uint64_t *holder)
{
    struct cp_reader reader = cp_reader_over(cp_object_memory(runtime));
    /* SGen tags the low bits of a handle. */
    uint64_t address =
        next->offset && *holder != UINT64_MAX
            ? cp_align_down(cp_read_pointer(&reader, *holder + next->offset), CP_OBJECT_ALIGNMENT)
            : 0;
    if (address && has_type(runtime, address, next->type))
        next->address = address;
    *holder = has_type(runtime, next->address, next->type) ? next->address : UINT64_MAX;
}

static struct cp_datum locate(struct cp_runtime *runtime, struct cp_gauge *gauge)
{
    uint64_t holder = 0;
    for (size_t i = 0; gauge->route && i < gauge->route_length; i++)
        step_to(runtime, &gauge->route[i], &holder);
    step_to(runtime, &gauge->place, &holder);
    return cp_object_at(runtime, holder == UINT64_MAX ? 0 : holder);
}

/* ---- Readings ---- */

static enum clrpeek_course course_of(const struct cp_gauge *gauge, uint64_t now)
{
    if (gauge->has_fallen)
        return CLRPEEK_COURSE_FELL;
    if (gauge->misses > gauge->readings)
        return CLRPEEK_COURSE_UNKNOWN;
    uint64_t lull = cp_max(gauge->longest_lull_ns, now - gauge->risen_ns);
    if (gauge->rises >= RISES_MIN && lull <= (now - gauge->first_ns) / 2)
        return CLRPEEK_COURSE_GROWS;
    return gauge->rises || gauge->record.last_count > gauge->count_at_stop ? CLRPEEK_COURSE_ROSE
                                                                           : CLRPEEK_COURSE_STEADY;
}

static void take_down(struct cp_gauge *gauge, uint64_t count, uint64_t now)
{
    struct clrpeek_growth *record = &gauge->record;
    if (!gauge->readings++) {
        gauge->first_ns = gauge->risen_ns = now;
        gauge->has_fallen = gauge->count_at_stop != UINT64_MAX && count < gauge->count_at_stop;
        record->first_count = count;
    } else if (count > record->last_count) {
        gauge->rises++;
        gauge->longest_lull_ns = cp_max(gauge->longest_lull_ns, now - gauge->risen_ns);
        gauge->risen_ns = now;
    } else {
        gauge->has_fallen = count < record->last_count;
    }
    record->last_count = count;
    record->span_ms = (now - gauge->first_ns) / CP_MILLISECOND;
}

static void read_gauge(struct cp_runtime *runtime, struct cp_gauge *gauge)
{
    uint8_t page[PAGE];
    struct cp_window present = {
        .memory.read = read_present, .runtime = runtime, .bytes = page, .outer = runtime->window};
    runtime->window = &present;
    uint64_t count, now = cp_now();
    struct cp_datum collection = locate(runtime, gauge);
    if (!gauge->readings)
        gauge->capacity = capacity_of(collection);
    if (cp_collection_count(collection, &count))
        take_down(gauge, count, now);
    else
        gauge->misses++;
    gauge->record.course = course_of(gauge, now);
    runtime->window = present.outer;
}

bool cp_gauges_add(struct cp_gauges *gauges, uint32_t node, uint64_t count_at_stop)
{
    const struct cp_graph *graph = gauges->graph;
    struct cp_runtime *runtime = graph->runtime;
    struct cp_gauge gauge = {
        .node = node, .place = waypoint_at(graph, node), .count_at_stop = count_at_stop};
    const struct cp_heap_range *range = cp_heap_range_at(graph->heap, gauge.place.address);
    gauge.is_young = !range || runtime->backend->heap->young_generations >> range->generation & 1;
    gauge.record.object = gauge.place.address;
    gauge.record.type = cp_graph_type_name(graph, node);
    struct cp_gauge *kept = cp_arena_copy(runtime->arena, &gauge, sizeof(gauge));
    return kept && cp_vector_push(&gauges->list, kept);
}

cp_status cp_gauges_search(struct cp_gauges *gauges, struct clrpeek_error *error)
{
    if (gauges->search->order)
        return CLRPEEK_OK;
    cp_status status = cp_search_run(gauges->graph, NULL, 0, gauges->search, error);
    if (status)
        cp_search_deinit(gauges->search);
    return status;
}

/* What is half changed as it is read is no gap in the report, but only a missed reading. */
cp_status cp_gauges_read(struct cp_gauges *gauges, struct cp_moves moves,
                         struct clrpeek_error *error)
{
    gauges->began_ns = gauges->began_ns ?: cp_now();
    CP_FOR_EACH(each, &gauges->list) {
        struct cp_gauge *gauge = *each;
        if (gauge->has_fallen)
            continue;
        if (!gauge->route && (moves.full || (moves.any && gauge->is_young))) {
            cp_status status = cp_gauges_search(gauges, error);
            if (status || !plan_route(gauges, gauge))
                return status ?: cp_fail_no_memory(error);
        }
        CP_NOTES_SCOPE(scope, gauges->graph->runtime);
        CP_IGNORE_HOLES();
        read_gauge(gauges->graph->runtime, gauge);
        cp_notes_deinit(&scope.notes);
    }
    return CLRPEEK_OK;
}
