/* The cold paths of a scan: the only places where it allocates, or reads the target. */
#include "runtime/heap_worker.h"

enum {
    PAGE = 4096,
    /* Reads grow while objects follow each other, and start small again after a big one. */
    FIRST_READ = 2 * PAGE,
    LARGEST_READ = 256 << 10,
    DAMAGE_MAX = 100 * 1000,
    NO_TYPE_ID = 1,
};

static struct cp_worker *worker_of(struct cp_scanner *scanner)
{
    return CP_CONTAINER_OF(scanner, struct cp_worker, scanner);
}

static void stop(struct cp_worker *worker, cp_status status)
{
    if (!status || worker->scanner.stopped)
        return;
    worker->scanner.stopped = true;
    worker->status = status == CLRPEEK_NO_MEMORY ? cp_fail_no_memory(&worker->error) : status;
}

struct cp_worker *cp_worker_create(struct cp_heap *heap, unsigned number)
{
    struct cp_worker *worker = calloc(1, sizeof(*worker));
    if (!worker || !(worker->buffer = aligned_alloc(PAGE, LARGEST_READ))) {
        free(worker);
        return NULL;
    }
    worker->number = number;
    worker->scanner.heap = heap;
    for (size_t i = 0; i < CP_COUNT_OF(worker->scanner.cache); i++)
        worker->scanner.cache[i].id = NO_TYPE_ID;
    return worker;
}

void cp_worker_destroy(struct cp_worker *worker)
{
    if (!worker)
        return;
    for (size_t i = 0; i < CP_GENERATION_MAX; i++)
        cp_vector_deinit(&worker->census[i]);
    cp_vector_deinit(&worker->damage);
    cp_vector_deinit(&worker->types);
    cp_map_deinit(&worker->types_by_id);
    free(worker->buffer);
    free(worker);
}

void cp_worker_begin(struct cp_worker *worker, const struct cp_scan *scan)
{
    worker->scan = scan;
    worker->status = CLRPEEK_OK;
    worker->damage.count = 0;
    worker->read_size = FIRST_READ;
    worker->scanner.mode = scan->mode;
    worker->scanner.stopped = false;
    worker->scanner.window = (struct cp_span){0};
}

/* Gives the current generation's census an entry for each type that the worker knows. */
static bool extend_census(struct cp_worker *worker)
{
    if (!cp_scan_takes_census(worker->scan))
        return true;
    cp_tallies *census =
        &worker->census[worker->scanner.heap->ranges.items[worker->range].generation];
    if (!cp_vector_reserve(census, worker->types.count))
        return false;
    while (census->count < worker->types.count)
        census->items[census->count++] = (struct cp_tally){0};
    worker->scanner.census = census->items;
    return true;
}

cp_status cp_worker_scan(struct cp_worker *worker, const struct cp_heap_range *range, uint64_t from)
{
    struct cp_scanner *scanner = &worker->scanner;
    worker->range = (size_t)(range - scanner->heap->ranges.items);
    scanner->free_bytes = 0;
    if (extend_census(worker))
        scanner->heap->runtime->backend->heap->scan(scanner, range, from);
    else
        stop(worker, CLRPEEK_NO_MEMORY);
    cp_scanner_flush(scanner);
    worker->free_bytes[range->generation] += scanner->free_bytes;
    return worker->status;
}

void cp_scanner_flush(struct cp_scanner *scanner)
{
    struct cp_worker *worker = worker_of(scanner);
    struct cp_heap_batch batch = {
        .worker = worker->number,
        .range = worker->range,
        .objects = scanner->objects,
        .object_count = scanner->object_count,
        .edges = scanner->edges,
        .slots = scanner->slots,
        .edge_count = scanner->edge_count,
        .carried_edges = worker->carried_edges,
        .window_address = scanner->window_address,
        .window = scanner->window,
        .types = worker->types.items,
    };
    for (size_t i = 0; worker->scan->takes_census && i < batch.object_count; i++) {
        scanner->census[batch.objects[i].type].count++;
        scanner->census[batch.objects[i].type].bytes += batch.objects[i].size;
    }
    scanner->object_count = scanner->edge_count = worker->carried_edges = 0;
    if (!scanner->stopped && (batch.object_count || batch.edge_count))
        stop(worker, worker->scan->visit(worker->scan->context, &batch, &worker->error));
}

const uint8_t *cp_scanner_move(struct cp_scanner *scanner, uint64_t address, size_t size)
{
    struct cp_worker *worker = worker_of(scanner);
    cp_scanner_flush(scanner);
    if (worker->check && !scanner->stopped)
        stop(worker, worker->check(worker, scanner->window.size));
    if (scanner->stopped)
        return NULL;

    bool follows = address - scanner->window_address < scanner->window.size + LARGEST_READ / 4;
    worker->read_size = follows ? cp_min(2 * worker->read_size, LARGEST_READ) : FIRST_READ;
    uint64_t ahead = address < worker->read_limit ? worker->read_limit - address : 0;
    size_t wanted = cp_min(cp_max(size, cp_min(ahead, worker->read_size)), LARGEST_READ);

    struct cp_source *source = scanner->heap->runtime->source;
    scanner->window_address = address;
    scanner->window = cp_source_view(source, address, wanted);
    if (scanner->window.size < size) {
        scanner->window.data = worker->buffer;
        cp_status status = source->memory.read(&source->memory, address, worker->buffer, wanted,
                                               &scanner->window.size);
        if (status == CLRPEEK_GONE)
            stop(worker, cp_fail(&worker->error, status, "the process exited while it was read"));
    }
    return scanner->window.size >= size ? scanner->window.data : NULL;
}

/* Steps grow with the distance, so that a vast hole costs little. */
uint64_t cp_scanner_skip_unreadable(struct cp_scanner *scanner, uint64_t address, uint64_t end)
{
    for (uint64_t first = address; !scanner->stopped;) {
        uint64_t step = cp_align_down((address - first) / 16, PAGE) + PAGE - address % PAGE;
        if (step >= end - address)
            break;
        address += step;
        if (cp_scanner_bytes(scanner, address, CP_POINTER_SIZE))
            return address;
    }
    return end;
}

static bool learn_type(struct cp_worker *worker, const struct cp_heap_type *type)
{
    while (worker->types.count <= type->index) {
        if (!cp_vector_push(&worker->types, NULL))
            return false;
    }
    worker->types.items[type->index] = type;
    return extend_census(worker) && cp_map_put(&worker->types_by_id, type->id, (void *)type);
}

const struct cp_cached_type *cp_scanner_load_type(struct cp_scanner *scanner, uint64_t id)
{
    struct cp_worker *worker = worker_of(scanner);
    const struct cp_heap_type *type = cp_map_get(&worker->types_by_id, id);
    if (!type) {
        if (!(type = cp_heap_type_of(scanner->heap, id)))
            return NULL;
        if (!learn_type(worker, type)) {
            stop(worker, CLRPEEK_NO_MEMORY);
            return NULL;
        }
    }
    struct cp_cached_type *entry = cp_scanner_cache_entry(scanner, id);
    *entry = (struct cp_cached_type){
        .id = id,
        .base_size = type->base_size,
        .element_size = type->element_size,
        .index = type->index,
        .flags = (uint16_t)type->flags,
        .has_edges = type->run_count || type->loader_object,
        .type = type,
    };
    return entry;
}

void cp_scanner_report(struct cp_scanner *scanner, const struct cp_heap_damage *damage)
{
    struct cp_worker *worker = worker_of(scanner);
    if (scanner->stopped)
        return;
    if (worker->damage.count == DAMAGE_MAX)
        stop(worker, cp_fail(&worker->error, CLRPEEK_LIMIT,
                             "the heap is damaged in more than %d places", DAMAGE_MAX));
    else if (!cp_vector_push(&worker->damage, *damage))
        stop(worker, CLRPEEK_NO_MEMORY);
}

/* ---- Edges ---- */

/* The newest object may have left with an earlier batch. */
static void close_edges(struct cp_scanner *scanner, size_t edge_count)
{
    scanner->edge_count = edge_count;
    if (scanner->object_count)
        scanner->objects[scanner->object_count - 1].edges_end = (uint32_t)edge_count;
    else
        worker_of(scanner)->carried_edges = edge_count;
}

/* The batch has room for them all. Nulls are dropped without a branch, as they come at random. */
static CP_ALWAYS_INLINE size_t copy_slots(struct cp_scanner *scanner, size_t edge_count,
                                          const uint8_t *bytes, uint64_t offset, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t target = cp_load_u64(bytes + i * CP_POINTER_SIZE);
        scanner->edges[edge_count] = target;
        scanner->slots[edge_count] = (uint32_t)(offset / CP_POINTER_SIZE + i);
        edge_count += target != 0;
    }
    return edge_count;
}

/* False if it could not read them all, which it reports. */
static bool add_run(struct cp_scanner *scanner, uint64_t object, uint64_t offset, uint64_t count)
{
    while (count) {
        const uint8_t *bytes = cp_scanner_bytes(scanner, object + offset, CP_POINTER_SIZE);
        if (!bytes) {
            struct cp_range lost = {object + offset, object + offset + count * CP_POINTER_SIZE};
            cp_scanner_report(scanner, &(struct cp_heap_damage){.range = lost,
                                                                .kind = CP_DAMAGE_UNREADABLE,
                                                                .previous = object});
            return false;
        }
        if (scanner->edge_count == CP_BATCH_EDGES)
            cp_scanner_flush(scanner);
        size_t at_hand = (size_t)(scanner->window.data + scanner->window.size - bytes);
        size_t now =
            cp_min(count, cp_min(at_hand / CP_POINTER_SIZE, CP_BATCH_EDGES - scanner->edge_count));
        close_edges(scanner, copy_slots(scanner, scanner->edge_count, bytes, offset, now));
        offset += now * CP_POINTER_SIZE;
        count -= now;
    }
    return true;
}

static void add_edges_piecewise(struct cp_scanner *scanner, const struct cp_heap_type *type,
                                uint64_t address, uint64_t length)
{
    if (type->loader_object) {
        if (scanner->edge_count == CP_BATCH_EDGES)
            cp_scanner_flush(scanner);
        scanner->edges[scanner->edge_count] = type->loader_object;
        scanner->slots[scanner->edge_count] = CP_SLOT_OF_LOADER;
        close_edges(scanner, scanner->edge_count + 1);
    }
    if (!type->run_count)
        return;
    if (type->element_size == CP_POINTER_SIZE) {
        add_run(scanner, address, type->elements_offset, length);
        return;
    }
    uint64_t repeats = type->element_size ? length : 1;
    for (uint64_t i = 0, base = type->elements_offset; i < repeats; i++) {
        for (const struct cp_slot_run *run = type->runs; run < type->runs + type->run_count;
             run++) {
            if (!add_run(scanner, address, base + run->offset, run->count))
                return;
        }
        base += type->element_size;
    }
}

void cp_scanner_add_edges(struct cp_scanner *scanner, const struct cp_heap_type *type,
                          uint64_t address, uint64_t length)
{
    uint64_t position = address - scanner->window_address;
    size_t edge_count = scanner->edge_count;
    if (CP_UNLIKELY(type->element_size || type->loader_object ||
                    !cp_fits(position, type->base_size, scanner->window.size) ||
                    edge_count + type->base_size / CP_POINTER_SIZE > CP_BATCH_EDGES)) {
        add_edges_piecewise(scanner, type, address, length);
        return;
    }
    const uint8_t *object = scanner->window.data + position;
    for (const struct cp_slot_run *run = type->runs, *end = run + type->run_count; run < end; run++)
        edge_count = copy_slots(scanner, edge_count, object + run->offset, run->offset, run->count);
    close_edges(scanner, edge_count);
}
