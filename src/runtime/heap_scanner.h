/* What a back end's scan loop is made of. Each worker has a scanner: a window on the target's
 * bytes, a cache of types, and the batch that it is filling.
 *
 * A loop is one always-inline body, specialised for each `mode`. For each object it gets the bytes
 * of the header, looks up the type, works out and checks the size, and calls cp_scanner_add(). It
 * returns as soon as `stopped` is set, which only the functions that are not inline can do. */
#pragma once

#include "runtime/heap.h"

#define CP_ALWAYS_INLINE inline __attribute__((always_inline))
#define CP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    CP_BATCH_OBJECTS = 2048,
    CP_BATCH_EDGES = 8192,
    CP_TYPE_CACHE_BITS = 12,
};

/* What the loop needs of a type, in half a cache line. */
struct cp_cached_type {
    uint64_t id;
    uint32_t base_size, element_size;
    uint32_t index;
    uint16_t flags; /* enum cp_heap_type_flags */
    bool has_edges;
    const struct cp_heap_type *type;
};

_Static_assert(sizeof(struct cp_cached_type) == 32, "the cache is indexed by a mask");

struct cp_scanner {
    struct cp_heap *heap;
    enum cp_scan_mode mode;
    bool stopped;
    bool lists_gaps, stops_at_damage; /* as the scan asks */
    uint64_t reached; /* for such a scan, the loop leaves here where the next object would start */
    uint64_t limit;   /* unless it is 0, such a scan ends before an object that starts no lower */

    uint64_t window_address;
    struct cp_span window;

    uint64_t free_bytes;     /* of this range; a loop adds the holes that are not objects */
    struct cp_tally *census; /* of this range's generation, by type index */

    size_t object_count, edge_count;
    struct cp_heap_object objects[CP_BATCH_OBJECTS];
    uint64_t edges[CP_BATCH_EDGES];
    uint32_t slots[CP_BATCH_EDGES];
    struct cp_cached_type cache[1 << CP_TYPE_CACHE_BITS];
    /* A type that has variants is never in the cache, so they cost other objects nothing. */
    struct cp_cached_type uncached;
};

/* Moves the window to `address`, so that it holds at least `size` bytes, a few kilobytes at most.
 * It reads ahead as far as the ranges that this worker has taken. NULL if they cannot be read. */
const uint8_t *cp_scanner_move(struct cp_scanner *scanner, uint64_t address, size_t size);

/* The next address above `address` that may be readable, after a move failed there. */
uint64_t cp_scanner_skip_unreadable(struct cp_scanner *scanner, uint64_t address, uint64_t end);

/* NULL if `id` is no type. It may change `census`. */
const struct cp_cached_type *cp_scanner_load_type(struct cp_scanner *scanner, uint64_t id);

/* The same for the object at `position` in the window, which gets its variant. */
const struct cp_cached_type *cp_scanner_load_type_at(struct cp_scanner *scanner, uint64_t id,
                                                     uint64_t position);

/* Hands the batch to the visitor, and starts another. */
void cp_scanner_flush(struct cp_scanner *scanner);

/* Adds the edges of the newest object, whatever its size. It may move the window. */
void cp_scanner_add_edges_piecewise(struct cp_scanner *scanner, const struct cp_heap_type *type,
                                    uint64_t address, uint64_t length);

/* For free space that is no object. */
void cp_scanner_add_gap(struct cp_scanner *scanner, struct cp_range gap);

void cp_scanner_report(struct cp_scanner *scanner, const struct cp_heap_damage *damage);

/* Valid until the window moves. NULL if they cannot be read. */
static CP_ALWAYS_INLINE const uint8_t *cp_scanner_bytes(struct cp_scanner *scanner,
                                                        uint64_t address, size_t size)
{
    uint64_t offset = address - scanner->window_address;
    if (CP_UNLIKELY(!cp_fits(offset, size, scanner->window.size)))
        return cp_scanner_move(scanner, address, size);
    return scanner->window.data + offset;
}

static CP_ALWAYS_INLINE uint64_t cp_load_u64(const uint8_t *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof(value));
    return value;
}

static CP_ALWAYS_INLINE uint32_t cp_load_u32(const uint8_t *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof(value));
    return value;
}

static CP_ALWAYS_INLINE struct cp_cached_type *cp_scanner_cache_entry(struct cp_scanner *scanner,
                                                                      uint64_t id)
{
    /* Every object waits for this, so it is one instruction. Types are larger than an entry. */
    size_t offset = id & (sizeof(scanner->cache) - sizeof(*scanner->cache));
    return (void *)((char *)scanner->cache + offset);
}

/* Valid until the next lookup. NULL if `id`, a multiple of 2, is no type. */
static CP_ALWAYS_INLINE const struct cp_cached_type *cp_scanner_type(struct cp_scanner *scanner,
                                                                     uint64_t id)
{
    const struct cp_cached_type *entry = cp_scanner_cache_entry(scanner, id);
    return CP_UNLIKELY(entry->id != id) ? cp_scanner_load_type(scanner, id) : entry;
}

/* The batch has room for them all. Nulls are dropped without a branch, as they come at random. */
static CP_ALWAYS_INLINE size_t cp_scanner_copy_slots(struct cp_scanner *scanner, size_t edge_count,
                                                     const uint8_t *bytes, uint64_t offset,
                                                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t target = cp_load_u64(bytes + i * CP_POINTER_SIZE);
        scanner->edges[edge_count] = target;
        scanner->slots[edge_count] = (uint32_t)(offset / CP_POINTER_SIZE + i);
        edge_count += target != 0;
    }
    return edge_count;
}

/* The same, and quick for the usual object: no array, and wholly in the window. */
static CP_ALWAYS_INLINE void cp_scanner_add_edges(struct cp_scanner *scanner,
                                                  const struct cp_heap_type *type, uint64_t address,
                                                  uint64_t length)
{
    uint64_t position = address - scanner->window_address;
    size_t edge_count = scanner->edge_count;
    if (CP_UNLIKELY(type->element_size || type->loader_object || !scanner->object_count ||
                    !cp_fits(position, type->base_size, scanner->window.size) ||
                    edge_count + type->base_size / CP_POINTER_SIZE > CP_BATCH_EDGES)) {
        cp_scanner_add_edges_piecewise(scanner, type, address, length);
        return;
    }
    const uint8_t *object = scanner->window.data + position;
    struct cp_heap_object *newest = &scanner->objects[scanner->object_count - 1];
    for (const struct cp_slot_run *run = type->runs, *end = run + type->run_count; run < end; run++)
        edge_count = cp_scanner_copy_slots(scanner, edge_count, object + run->offset, run->offset,
                                           run->count);
    scanner->edge_count = edge_count;
    newest->edges_end = (uint32_t)edge_count;
}

/* Records an object that lies within its range. `length` is 0 unless it has elements. Unless the
 * mode is CP_SCAN_CENSUS this may stop the scanner, and with CP_SCAN_EDGES move the window. */
static CP_ALWAYS_INLINE void cp_scanner_add(struct cp_scanner *scanner, enum cp_scan_mode mode,
                                            const struct cp_cached_type *type, uint64_t address,
                                            uint64_t size, uint64_t length)
{
    if (CP_UNLIKELY(type->flags & CP_HEAP_TYPE_FREE)) {
        if (scanner->lists_gaps)
            cp_scanner_add_gap(
                scanner,
                (struct cp_range){address, cp_align_up(address + size, CP_OBJECT_ALIGNMENT)});
        else
            scanner->free_bytes += size;
    } else if (mode == CP_SCAN_CENSUS) {
        scanner->census[type->index].count++;
        scanner->census[type->index].bytes += size;
    } else {
        if (CP_UNLIKELY(scanner->object_count == CP_BATCH_OBJECTS))
            cp_scanner_flush(scanner);
        scanner->objects[scanner->object_count++] =
            (struct cp_heap_object){address, size, type->index, (uint32_t)scanner->edge_count};
        if (mode == CP_SCAN_EDGES && type->has_edges)
            cp_scanner_add_edges(scanner, type->type, address, length);
    }
}
