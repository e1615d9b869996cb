/* The cold paths of a scan: the only places where it allocates, or reads the target. */
#include "runtime/heap_later.h"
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
    if (!worker || !(worker->buffer = aligned_alloc(PAGE, LARGEST_READ + PAGE))) {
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
    cp_vector_deinit(&worker->gaps);
    cp_vector_deinit(&worker->types);
    cp_map_deinit(&worker->types_by_id);
    cp_map_deinit(&worker->variants);
    cp_arena_deinit(&worker->arena);
    free(worker->buffer);
    free(worker);
}

void cp_worker_go_on(struct cp_worker *worker, const struct cp_scan *scan)
{
    worker->scan = scan;
    worker->status = CLRPEEK_OK;
    worker->damage.count = worker->gaps.count = 0;
    worker->scanner.mode = scan->mode;
    worker->scanner.lists_gaps = scan->lists_gaps;
    worker->scanner.stops_at_damage = scan->stops_at_damage;
    worker->scanner.stopped = false;
}

void cp_worker_begin(struct cp_worker *worker, const struct cp_scan *scan)
{
    cp_worker_go_on(worker, scan);
    worker->read_size = FIRST_READ;
    worker->scanner.window = (struct cp_span){0};
}

/* Gives a census an entry for each type that the worker knows. */
static bool extend_tallies(const struct cp_worker *worker, cp_tallies *census)
{
    if (!cp_vector_reserve(census, worker->types.count))
        return false;
    while (census->count < worker->types.count)
        census->items[census->count++] = (struct cp_tally){0};
    return true;
}

static bool extend_census(struct cp_worker *worker)
{
    if (!cp_scan_takes_census(worker->scan))
        return true;
    cp_tallies *census =
        &worker->census[worker->scanner.heap->ranges.items[worker->range].generation];
    bool is_extended = extend_tallies(worker, census);
    worker->scanner.census = census->items;
    return is_extended;
}

bool cp_worker_count(struct cp_worker *worker, uint32_t generation,
                     const struct cp_heap_object *object)
{
    cp_tallies *census = &worker->census[generation];
    if (!extend_tallies(worker, census))
        return false;
    census->items[object->type].count++;
    census->items[object->type].bytes += object->size;
    return true;
}

/* `range` is the one at `worker->range`, or a part of it. */
static cp_status scan_from(struct cp_worker *worker, const struct cp_heap_range *range,
                           uint64_t from)
{
    struct cp_scanner *scanner = &worker->scanner;
    scanner->free_bytes = 0;
    scanner->reached = from;
    if (extend_census(worker))
        scanner->heap->runtime->backend->heap->scan(scanner, range, from);
    else
        stop(worker, CLRPEEK_NO_MEMORY);
    cp_scanner_flush(scanner);
    worker->free_bytes[range->generation] += scanner->free_bytes;
    return worker->status;
}

cp_status cp_worker_scan(struct cp_worker *worker, const struct cp_heap_range *range, uint64_t from)
{
    worker->range = (size_t)(range - worker->scanner.heap->ranges.items);
    return scan_from(worker, range, from);
}

cp_status cp_worker_scan_part(struct cp_worker *worker, const struct cp_heap_range *range,
                              struct cp_range part)
{
    struct cp_heap_range narrowed = *range;
    narrowed.range = part;
    worker->range = (size_t)(range - worker->scanner.heap->ranges.items);
    return scan_from(worker, &narrowed, part.start);
}

/* Gives the end of the edges that are kept. */
static size_t keep_lasting(struct cp_scanner *scanner, uint64_t holder, size_t first, size_t end,
                           size_t kept)
{
    const struct cp_heap *heap = scanner->heap;
    uint64_t page = 0;
    bool is_trusted = true, is_unmoved = false;
    for (size_t i = first; i < end; i++) {
        uint64_t slot = holder + (uint64_t)scanner->slots[i] * CP_POINTER_SIZE;
        if (cp_align_down(slot, CP_WATCHED_PAGE) != page) {
            page = cp_align_down(slot, CP_WATCHED_PAGE);
            is_trusted = cp_instant_trusts(heap->later.instant, slot);
            /* A late copy was still made before the next collection. */
            is_unmoved = cp_instant_is_late(heap->later.instant, slot);
        }
        if (is_trusted || scanner->slots[i] == CP_SLOT_OF_LOADER ||
            (is_unmoved ? cp_heap_was_in_use(heap, scanner->edges[i])
                        : cp_heap_keeps_place(heap, scanner->edges[i]))) {
            scanner->edges[kept] = scanner->edges[i];
            scanner->slots[kept++] = scanner->slots[i];
        } else {
            cp_instant_drop(heap->later.instant, slot);
        }
    }
    return kept;
}

/* In a page that has changed since the stop, the address of a young object means another object
 * than it did then, or none. This takes such edges out of the scanner's batch, whose first
 * `*carried_edges` belong to the object at `carrier`. */
static void drop_stale_edges(struct cp_scanner *scanner, uint64_t carrier, size_t *carried_edges)
{
    size_t first = *carried_edges;
    size_t kept = *carried_edges = keep_lasting(scanner, carrier, 0, first, 0);
    for (size_t i = 0; i < scanner->object_count; i++) {
        struct cp_heap_object *object = &scanner->objects[i];
        size_t end = object->edges_end;
        kept = keep_lasting(scanner, object->address, first, end, kept);
        object->edges_end = (uint32_t)kept;
        first = end;
    }
    scanner->edge_count = kept;
}

void cp_scanner_flush(struct cp_scanner *scanner)
{
    struct cp_worker *worker = worker_of(scanner);
    if (scanner->edge_count && !worker->is_window_sure)
        drop_stale_edges(scanner, worker->carrier, &worker->carried_edges);
    if (scanner->object_count)
        worker->carrier = scanner->objects[scanner->object_count - 1].address;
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

/* References change, so after a stop they are read in whole pages, which can be checked. */
static cp_status read_window(struct cp_worker *worker, uint64_t address, size_t size)
{
    struct cp_scanner *scanner = &worker->scanner;
    struct cp_heap *heap = scanner->heap;
    scanner->window_address = address;
    scanner->window.data = worker->buffer;
    worker->is_window_sure = true;
    struct cp_memory *memory = cp_heap_lasting_memory(heap);
    bool checks = scanner->mode == CP_SCAN_EDGES && heap->later.is_surveyed;
    if (!checks && !heap->glimpses)
        return memory->read(memory, address, worker->buffer, size, &scanner->window.size);
    size_t skipped = address % PAGE, whole = cp_align_up(skipped + size, PAGE), done;
    uint64_t page = address - skipped;
    cp_status status = checks ? cp_instant_read_pages(heap->later.instant, page, worker->buffer,
                                                      whole, &done, &worker->is_window_sure)
                              : memory->read(memory, page, worker->buffer, whole, &done);
    if (heap->glimpses)
        cp_page_watch_glimpse(heap->glimpses, page, (struct cp_span){worker->buffer, done});
    scanner->window = (struct cp_span){worker->buffer + skipped, done - cp_min(skipped, done)};
    return status;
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
    cp_status status = read_window(worker, address, wanted);
    if (!cp_guard_holds(&scanner->heap->guard, source)) {
        scanner->window.size = 0;
        status = source->was_lost ? CLRPEEK_GONE : CLRPEEK_OK;
        stop(worker, status ? CLRPEEK_OK : CLRPEEK_CHANGED);
    }
    if (status == CLRPEEK_GONE)
        stop(worker, cp_fail(&worker->error, status, "the process exited while it was read"));
    if (status == CLRPEEK_CHANGED)
        stop(worker, cp_source_conclude(source, CLRPEEK_OK, &worker->error));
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

static const struct cp_heap_type *find_type(struct cp_worker *worker, uint64_t id)
{
    const struct cp_heap_type *type = cp_map_get(&worker->types_by_id, id);
    if (type || !(type = cp_heap_type_of(worker->scanner.heap, id)) || learn_type(worker, type))
        return type;
    stop(worker, CLRPEEK_NO_MEMORY);
    return NULL;
}

static const struct cp_cached_type *fill_entry(struct cp_cached_type *entry,
                                               const struct cp_heap_type *type)
{
    *entry = (struct cp_cached_type){
        .id = type->id,
        .base_size = type->base_size,
        .element_size = type->element_size,
        .index = type->index,
        .flags = (uint16_t)type->flags,
        .has_edges = type->run_count || type->loader_object,
        .type = type,
    };
    return entry;
}

const struct cp_cached_type *cp_scanner_load_type(struct cp_scanner *scanner, uint64_t id)
{
    const struct cp_heap_type *type = find_type(worker_of(scanner), id);
    if (!type)
        return NULL;
    return fill_entry(
        type->variant_offset ? &scanner->uncached : cp_scanner_cache_entry(scanner, id), type);
}

/* The window has to stay where it is. Gives 0 if the word cannot be read. */
static uint64_t word_at(struct cp_scanner *scanner, uint64_t position)
{
    if (cp_fits(position, sizeof(uint64_t), scanner->window.size))
        return cp_load_u64(scanner->window.data + position);
    struct cp_memory *memory = cp_heap_lasting_memory(scanner->heap);
    uint64_t word;
    size_t done;
    return memory->read(memory, scanner->window_address + position, &word, sizeof(word), &done)
               ? 0
               : word;
}

struct variant {
    const struct cp_heap_type *base, *type;
};

static const struct cp_heap_type *find_variant(struct cp_worker *worker,
                                               const struct cp_heap_type *base, uint64_t word)
{
    const struct variant *known = cp_map_get(&worker->variants, word);
    if (known && known->base == base)
        return known->type;
    struct variant found = {base, cp_heap_variant_of(worker->scanner.heap, base, word)};
    /* A failure is not kept, as each question has to be told of it. */
    if (!found.type || found.type == base)
        return base;
    struct variant *kept = known ? NULL : cp_arena_copy(&worker->arena, &found, sizeof(found));
    if (learn_type(worker, found.type) &&
        (known || (kept && cp_map_put(&worker->variants, word, kept))))
        return found.type;
    stop(worker, CLRPEEK_NO_MEMORY);
    return base;
}

const struct cp_cached_type *cp_scanner_load_type_at(struct cp_scanner *scanner, uint64_t id,
                                                     uint64_t position)
{
    const struct cp_cached_type *entry = cp_scanner_load_type(scanner, id);
    if (entry != &scanner->uncached)
        return entry;
    uint64_t word = word_at(scanner, position + entry->type->variant_offset);
    return word
               ? fill_entry(&scanner->uncached, find_variant(worker_of(scanner), entry->type, word))
               : entry;
}

void cp_scanner_add_gap(struct cp_scanner *scanner, struct cp_range gap)
{
    struct cp_worker *worker = worker_of(scanner);
    scanner->free_bytes += cp_range_size(gap);
    if (scanner->lists_gaps && !cp_range_set_add(&worker->gaps, gap))
        stop(worker, CLRPEEK_NO_MEMORY);
}

void cp_scanner_report(struct cp_scanner *scanner, const struct cp_heap_damage *damage)
{
    struct cp_worker *worker = worker_of(scanner);
    /* A back end may report damage only after later objects, at which a lookup has cancelled. */
    if (scanner->stopped && worker->status != CLRPEEK_CANCELLED)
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
        close_edges(scanner,
                    cp_scanner_copy_slots(scanner, scanner->edge_count, bytes, offset, now));
        offset += now * CP_POINTER_SIZE;
        count -= now;
    }
    return true;
}

void cp_scanner_add_edges_piecewise(struct cp_scanner *scanner, const struct cp_heap_type *type,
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
