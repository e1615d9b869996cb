#include "analysis/graph/capture.h"

#include "analysis/graph/pages.h"

enum {
    CLASS_SIZE_BITS = 40,
    ADDRESS_BITS = 64 - CP_SLOT_LOW_BITS,
};

/* Ids are checked against their limit when the streams are joined; this only keeps them whole. */
static bool next_capacity(size_t *capacity, size_t needed)
{
    *capacity = cp_max(needed * 4, 1 << 16);
    return needed <= CP_GRAPH_MAX_COUNT;
}

#define GROW(array, capacity)                                                                      \
    __extension__({                                                                                \
        void *grown_ = cp_pages_grow(array, capacity, sizeof(*(array)));                           \
        grown_ && ((array) = grown_);                                                              \
    })

static bool reserve_objects(struct cp_stream *stream, size_t more)
{
    size_t needed = stream->object_count + more, *capacity = &stream->object_capacity;
    return needed <= *capacity ||
           (next_capacity(capacity, needed) && GROW(stream->offsets, *capacity) &&
            GROW(stream->classes, *capacity) && GROW(stream->first_edges, *capacity));
}

static bool add_edges(struct cp_stream *stream, const uint64_t *targets, const uint32_t *slots,
                      size_t count)
{
    size_t first = stream->edge_count, *capacity = &stream->edge_capacity;
    if (first + count > *capacity &&
        !(next_capacity(capacity, first + count) && GROW(stream->edges, *capacity)))
        return false;

    uint64_t *edges = stream->edges;
    uint32_t high = stream->slot_high;
    for (size_t i = 0; i < count; i++) {
        uint64_t target = targets[i] >> ADDRESS_BITS ? 0 : targets[i];
        edges[first + i] = target << CP_SLOT_LOW_BITS | (uint8_t)slots[i];
        if (__builtin_expect(slots[i] >> CP_SLOT_LOW_BITS != high, 0)) {
            high = slots[i] >> CP_SLOT_LOW_BITS;
            if (!cp_vector_push(&stream->slot_marks,
                                (struct cp_slot_mark){(uint32_t)(first + i), high}))
                return false;
        }
    }
    stream->slot_high = high;
    stream->edge_count += count;
    return true;
}

static bool load_class(struct cp_capture *capture, const struct cp_heap_object *object,
                       uint64_t key, struct cp_cached_class *entry)
{
    struct cp_graph *graph = capture->graph;
    pthread_mutex_lock(&capture->lock);
    uintptr_t count = (uintptr_t)cp_map_get(&capture->classes_by_key, key);
    if (!count &&
        cp_vector_push(&graph->size_classes,
                       (struct cp_size_class){object->size, object->type, 0}) &&
        cp_map_put(&capture->classes_by_key, key, (void *)graph->size_classes.count))
        count = graph->size_classes.count;
    pthread_mutex_unlock(&capture->lock);
    *entry = (struct cp_cached_class){key, (uint32_t)count - 1};
    return count;
}

static size_t first_dependent_from(const struct cp_capture *capture, uint64_t address)
{
    size_t index;
    CP_BISECT(index, capture->dependents.count, capture->dependents.items[index].key >= address);
    return index;
}

/* Starts a piece if the object needs one, and gives it the edges to its dependents. */
static bool cross_boundary(struct cp_capture *capture, struct cp_stream *stream, size_t index,
                           uint64_t address)
{
    bool starts_range = !stream->boundary;
    uint64_t zone = address >> CP_ZONE_SHIFT;
    if (starts_range)
        stream->next_dependent = first_dependent_from(capture, address);
    if (starts_range ||
        stream->pieces.items[stream->pieces.count - 1].address >> CP_ZONE_SHIFT != zone) {
        struct cp_piece piece = {address, (uint32_t)index, (uint32_t)stream->edge_count,
                                 .stream = stream};
        if (!cp_vector_push(&stream->pieces, piece))
            return false;
    }

    stream->boundary = (zone + 1) << CP_ZONE_SHIFT;
    for (; stream->next_dependent < capture->dependents.count; stream->next_dependent++) {
        const struct cp_dependent *pair = &capture->dependents.items[stream->next_dependent];
        if (pair->key > address) {
            stream->boundary = cp_min(stream->boundary, pair->key);
            break;
        }
        if (pair->key == address &&
            !add_edges(stream, &pair->value, &(uint32_t){CP_SLOT_OF_DEPENDENT}, 1))
            return false;
    }
    return true;
}

static bool add_batch(struct cp_capture *capture, const struct cp_heap_batch *batch)
{
    struct cp_stream *stream = &capture->streams[batch->worker];
    if (!reserve_objects(stream, batch->object_count))
        return false;
    if (batch->range != stream->range) {
        stream->range = batch->range;
        stream->boundary = 0;
    }

    /* Edges are copied in bulk, so those from `copied` up to `start` are still to be. */
    size_t copied = 0, start = batch->carried_edges, index = stream->object_count;
    size_t shift = stream->edge_count;
    uint64_t boundary = stream->boundary;
    const struct cp_heap_object *object = batch->objects, *end = object + batch->object_count;
    for (; object < end; start = object->edges_end, object++, index++) {
        stream->first_edges[index] = (uint32_t)(start + shift);
        stream->offsets[index] = cp_zone_offset(object->address);
        if (__builtin_expect(object->address >= boundary, 0)) {
            if (!add_edges(stream, batch->edges + copied, batch->slots + copied, start - copied) ||
                !cross_boundary(capture, stream, index, object->address))
                return false;
            copied = start;
            shift = stream->edge_count - start;
            boundary = stream->boundary;
        }

        uint64_t key = (uint64_t)object->type << CLASS_SIZE_BITS ^ object->size;
        struct cp_cached_class *entry =
            &stream->class_cache[key * 0x9e3779b97f4a7c15 >> (64 - CP_CLASS_CACHE_BITS)];
        if (__builtin_expect(entry->key != key, 0) && !load_class(capture, object, key, entry))
            return false;
        stream->classes[index] = entry->index;
    }
    stream->object_count = index;
    return add_edges(stream, batch->edges + copied, batch->slots + copied,
                     batch->edge_count - copied);
}

/* The collector never frees these, whether or not anything refers to them. */
static bool root_frozen_objects(struct cp_capture *capture, const struct cp_heap_batch *batch)
{
    const struct cp_heap *heap = capture->graph->heap;
    uint32_t generation = heap->ranges.items[batch->range].generation;
    if (!(heap->runtime->backend->heap->frozen_generations >> generation & 1))
        return true;
    struct cp_graph_root root = {.record = {CLRPEEK_ROOT_RUNTIME, .name = "a frozen object"},
                                 .ordinal = UINT32_MAX};
    bool added = true;
    pthread_mutex_lock(&capture->lock);
    for (size_t i = 0; added && i < batch->object_count; i++) {
        root.record.value = batch->objects[i].address;
        added = cp_vector_push(&capture->graph->roots, root);
    }
    pthread_mutex_unlock(&capture->lock);
    return added;
}

static bool add_filtered(struct cp_capture *capture, struct cp_heap_batch batch)
{
    struct cp_sieve *sieve = &capture->streams[batch.worker].sieve;
    return cp_sieve_apply(sieve, capture->filter, capture->graph->heap, &batch) &&
           (!batch.object_count || add_batch(capture, &batch));
}

static cp_status visit_batch(void *context, const struct cp_heap_batch *batch,
                             struct clrpeek_error *error)
{
    struct cp_capture *capture = context;
    bool added = capture->filter ? add_filtered(capture, *batch) : add_batch(capture, batch);
    if (added && !capture->omits_edges)
        added = root_frozen_objects(capture, batch);
    return added ? CLRPEEK_OK : cp_fail_no_memory(error);
}

static int compare_dependents(const void *a, const void *b)
{
    const struct cp_dependent *first = a, *second = b;
    return (first->key > second->key) - (first->key < second->key);
}

cp_status cp_capture_objects(struct cp_capture *capture, struct clrpeek_error *error)
{
    struct cp_heap *heap = capture->graph->heap;
    cp_status status = cp_heap_divide(heap, error);
    if (status)
        return status;
    capture->streams = calloc(heap->worker_count, sizeof(*capture->streams));
    if (!capture->streams)
        return cp_fail_no_memory(error);
    cp_vector_sort(&capture->dependents, compare_dependents);

    pthread_mutex_init(&capture->lock, NULL);
    struct cp_scan scan = {.mode = CP_SCAN_EDGES,
                           .activity = "reading references",
                           .visit = visit_batch,
                           .context = capture,
                           .takes_census = !(heap->has_census && heap->later.is_surveyed),
                           .expects_damage = capture->expects_damage};
    if (capture->omits_edges)
        scan = (struct cp_scan){CP_SCAN_OBJECTS, "finding the objects", visit_batch,
                                .context = capture};
    status = cp_heap_scan(heap, &scan, error);
    pthread_mutex_destroy(&capture->lock);
    return status;
}

void cp_stream_free_objects(struct cp_stream *stream)
{
    cp_pages_free(stream->offsets);
    cp_pages_free(stream->classes);
    cp_pages_free(stream->first_edges);
    stream->offsets = NULL;
    stream->classes = stream->first_edges = NULL;
}

void cp_capture_deinit(struct cp_capture *capture)
{
    for (unsigned i = 0; capture->streams && i < capture->graph->heap->worker_count; i++) {
        struct cp_stream *stream = &capture->streams[i];
        cp_stream_free_objects(stream);
        cp_pages_free(stream->edges);
        cp_vector_deinit(&stream->slot_marks);
        cp_vector_deinit(&stream->pieces);
        cp_sieve_deinit(&stream->sieve);
    }
    free(capture->streams);
    cp_vector_deinit(&capture->dependents);
    cp_vector_deinit(&capture->collectible_statics);
    cp_map_deinit(&capture->classes_by_key);
}
