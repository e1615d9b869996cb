#include "analysis/objects/referrer_scan.h"

#include <stdatomic.h>

#include "base/compare.h"
#include "runtime/roots.h"

enum {
    /* With more, the graph is soon the smaller of the two. */
    SIGHTINGS_MAX = 1 << 20
};

struct scanning {
    struct cp_referrer_scan *scan;
    CP_VECTOR(uint64_t) static_slots;              /* those that hold the target */
    struct cp_heap_object carriers[CP_WORKER_MAX]; /* the last object that each worker listed */
    atomic_bool has_seen_target;
    pthread_mutex_t lock;
};

/* The graph has edges for these, which depend on what else is alive; see capture_roots.c. */
static cp_status visit_root(void *context, const struct cp_root *root)
{
    struct scanning *scanning = context;
    struct cp_referrer_scan *scan = scanning->scan;
    if (root->flags & CLRPEEK_ROOT_DEPENDENT) {
        scan->needs_graph |= root->dependent == scan->target;
        return CLRPEEK_OK;
    }
    bool is_static = root->kind == CLRPEEK_ROOT_STATIC || root->kind == CLRPEEK_ROOT_THREAD_STATIC;
    if (!is_static || root->value != scan->target)
        return CLRPEEK_OK;
    scan->needs_graph |= !cp_root_keeps_alive(root);
    return cp_vector_push(&scanning->static_slots, root->slot) ? CLRPEEK_OK : CLRPEEK_NO_MEMORY;
}

static bool is_static_slot(const struct scanning *scanning, uint64_t address)
{
    CP_FOR_EACH(slot, &scanning->static_slots) {
        if (*slot == address)
            return true;
    }
    return false;
}

static bool add_sighting(struct scanning *scanning, const struct cp_heap_batch *batch, size_t edge)
{
    const struct cp_heap_object *source = &scanning->carriers[batch->worker];
    if (edge >= batch->carried_edges) {
        size_t index;
        CP_BISECT(index, batch->object_count, batch->objects[index].edges_end > edge);
        source = &batch->objects[index];
    }
    struct cp_sighting sighting = {source->address, source->type, batch->slots[edge]};
    if (is_static_slot(scanning, sighting.source + (uint64_t)sighting.slot * CP_POINTER_SIZE))
        return true;

    struct cp_referrer_scan *scan = scanning->scan;
    pthread_mutex_lock(&scanning->lock);
    scan->needs_graph |= scan->sightings.count == SIGHTINGS_MAX;
    bool is_added = scan->needs_graph || cp_vector_push(&scan->sightings, sighting);
    pthread_mutex_unlock(&scanning->lock);
    return is_added;
}

static cp_status visit_batch(void *context, const struct cp_heap_batch *batch,
                             struct clrpeek_error *error CP_UNUSED)
{
    struct scanning *scanning = context;
    uint64_t target = scanning->scan->target;
    for (size_t edge = 0; edge < batch->edge_count; edge++) {
        if (batch->edges[edge] == target && !add_sighting(scanning, batch, edge))
            return CLRPEEK_NO_MEMORY;
    }
    size_t index;
    CP_BISECT(index, batch->object_count, batch->objects[index].address >= target);
    if (index < batch->object_count && batch->objects[index].address == target)
        scanning->has_seen_target = true;
    if (batch->object_count)
        scanning->carriers[batch->worker] = batch->objects[batch->object_count - 1];
    return CLRPEEK_OK;
}

static int compare_sightings(const void *a, const void *b)
{
    const struct cp_sighting *first = a, *second = b;
    if (first->source != second->source)
        return first->source < second->source ? -1 : 1;
    return (first->slot > second->slot) - (first->slot < second->slot);
}

cp_status cp_referrer_scan_run(struct cp_referrer_scan *scan, struct clrpeek_error *error)
{
    struct scanning scanning = {.scan = scan, .lock = PTHREAD_MUTEX_INITIALIZER};
    const struct cp_scan pass = {CP_SCAN_EDGES, "reading references", visit_batch,
                                 .context = &scanning};
    cp_status status = cp_snapshot_require_heap(scan->heap->runtime->snapshot, error);
    if (!status)
        status = cp_roots_visit(scan->heap->runtime, visit_root, &scanning, error);
    if (!status && !scan->needs_graph)
        status = cp_heap_divide(scan->heap, error) ?: cp_heap_scan(scan->heap, &pass, error);
    cp_vector_deinit(&scanning.static_slots);
    pthread_mutex_destroy(&scanning.lock);

    /* A dead object may refer to where another once was. */
    if (status || scan->needs_graph || !scanning.has_seen_target)
        scan->sightings.count = 0;
    cp_vector_sort(&scan->sightings, compare_sightings);
    return status;
}
