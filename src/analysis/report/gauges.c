#include "analysis/report/gauges.h"

#include "analysis/graph/pages.h"
#include "base/clock.h"
#include "base/holes.h"
#include "target/process.h"

enum {
    PAGE = 4096,
    PARTS_MAX = 4096, /* of one collection, such as its segments or its locks */
    ROUTE_MAX = 64,
    RISES_MIN = 4,
};

/* ---- Counts ---- */

/* A failure latches. */
struct counting {
    int64_t total;
    bool has_failed;
};

static int32_t number_in(struct counting *counting, struct cp_datum holder, enum cp_field_id id)
{
    uint64_t number;
    counting->has_failed |= !cp_datum_number(holder, id, &number);
    return (int32_t)number;
}

/* Absent for a null. */
static struct cp_datum part_of(struct counting *counting, struct cp_datum holder,
                               enum cp_field_id id)
{
    struct cp_datum field = cp_datum_field(holder, id);
    uint64_t address = cp_datum_bits(field);
    struct cp_datum part = cp_object_at(holder.runtime, address);
    counting->has_failed |= !cp_datum_exists(field) || (address && !part.shape);
    return part;
}

static void count_list(struct counting *counting, struct cp_datum list)
{
    counting->total = number_in(counting, list, CP_FIELD_LIST_SIZE);
}

static void count_table(struct counting *counting, struct cp_datum table)
{
    counting->total = number_in(counting, table, CP_FIELD_TABLE_COUNT);
    if (cp_shape_field(table.shape, CP_FIELD_TABLE_FREE_COUNT))
        counting->total -= number_in(counting, table, CP_FIELD_TABLE_FREE_COUNT);
}

static void count_by_lock(struct counting *counting, struct cp_datum dictionary)
{
    struct cp_datum tables = part_of(counting, dictionary, CP_FIELD_CONCURRENT_TABLES);
    struct cp_datum counts = part_of(counting, tables, CP_FIELD_CONCURRENT_COUNTS);
    uint32_t length = cp_datum_length(counts);
    counting->has_failed |= !length || length > PARTS_MAX;
    for (uint32_t i = 0; i < length && !counting->has_failed; i++) {
        struct cp_datum each = cp_datum_element(counts, i);
        counting->has_failed = !cp_datum_exists(each);
        counting->total += (int32_t)cp_datum_bits(each);
    }
}

/* The indexes wrap around, and a segment that takes no more has twice its size added to its tail.
 */
static int64_t count_segment(struct counting *counting, struct cp_datum segment)
{
    struct cp_datum ends = cp_datum_field(segment, CP_FIELD_SEGMENT_ENDS);
    int64_t size = cp_datum_length(part_of(counting, segment, CP_FIELD_SEGMENT_SLOTS));
    uint32_t head = (uint32_t)number_in(counting, ends, CP_FIELD_SEGMENT_HEAD);
    int64_t count = (uint32_t)number_in(counting, ends, CP_FIELD_SEGMENT_TAIL) - head;
    count -= count >= 2 * size ? 2 * size : 0;
    counting->has_failed |= count > size;
    return count;
}

static int64_t count_share(struct counting *counting, struct cp_datum share)
{
    return (int32_t)((uint32_t)number_in(counting, share, CP_FIELD_BAG_ADDED) -
                     (uint32_t)number_in(counting, share, CP_FIELD_BAG_STOLEN));
}

static void count_chain(struct counting *counting, struct cp_datum collection,
                        int64_t (*count_part)(struct counting *, struct cp_datum))
{
    struct cp_datum part = part_of(counting, collection, CP_FIELD_FIRST_SEGMENT);
    for (unsigned i = 0; part.shape && !counting->has_failed; i++) {
        counting->total += count_part(counting, part);
        counting->has_failed |= i == PARTS_MAX;
        part = part_of(counting, part, CP_FIELD_SEGMENT_NEXT);
    }
}

static void count_queue(struct counting *counting, struct cp_datum queue)
{
    count_chain(counting, queue, count_segment);
}

static void count_bag(struct counting *counting, struct cp_datum bag)
{
    count_chain(counting, bag, count_share);
}

static const struct kind {
    enum cp_type_id type;
    void (*count)(struct counting *counting, struct cp_datum collection);
} KINDS[] = {
    {CP_TYPE_LIST, count_list},
    {CP_TYPE_QUEUE, count_list},
    {CP_TYPE_STACK, count_list},
    {CP_TYPE_SET, count_table},
    {CP_TYPE_DICTIONARY, count_table},
    {CP_TYPE_COUNTED, count_table},
    {CP_TYPE_CONCURRENT_DICTIONARY, count_by_lock},
    {CP_TYPE_CONCURRENT_QUEUE, count_queue},
    {CP_TYPE_BAG, count_bag},
};

static const struct kind *kind_of(const struct cp_shape *shape)
{
    for (const struct kind *kind = KINDS; kind < KINDS + CP_COUNT_OF(KINDS); kind++) {
        if (cp_shape_is(shape, kind->type))
            return kind;
    }
    return NULL;
}

bool cp_is_collection(const struct cp_shape *shape)
{
    return kind_of(shape);
}

bool cp_collection_count(struct cp_datum collection, uint64_t *count)
{
    const struct kind *kind = kind_of(collection.shape);
    struct counting counting = {.has_failed = !kind};
    if (kind)
        kind->count(&counting, collection);
    *count = (uint64_t)counting.total;
    return !counting.has_failed && counting.total >= 0;
}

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
