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

    uint64_t window_address;
    struct cp_span window;

    uint64_t free_bytes;     /* of this range; a loop adds the holes that are not objects */
    struct cp_tally *census; /* of this range's generation, by type index */

    size_t object_count, edge_count;
    struct cp_heap_object objects[CP_BATCH_OBJECTS];
    uint64_t edges[CP_BATCH_EDGES];
    uint32_t slots[CP_BATCH_EDGES];
    struct cp_cached_type cache[1 << CP_TYPE_CACHE_BITS];
};

/* Moves the window to `address`, so that it holds at least `size` bytes, a few kilobytes at most.
 * It reads ahead as far as the ranges that this worker has taken. NULL if they cannot be read. */
const uint8_t *cp_scanner_move(struct cp_scanner *scanner, uint64_t address, size_t size);

/* The next address above `address` that may be readable, after a move failed there. */
uint64_t cp_scanner_skip_unreadable(struct cp_scanner *scanner, uint64_t address, uint64_t end);

/* NULL if `id` is no type. It may change `census`. */
const struct cp_cached_type *cp_scanner_load_type(struct cp_scanner *scanner, uint64_t id);

/* Hands the batch to the visitor, and starts another. */
void cp_scanner_flush(struct cp_scanner *scanner);

/* Adds the edges of the newest object, whatever its size. It may move the window. */
void cp_scanner_add_edges(struct cp_scanner *scanner, const struct cp_heap_type *type,
                          uint64_t address, uint64_t length);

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

/* Records an object that lies within its range. `length` is 0 unless it has elements. Unless the
 * mode is CP_SCAN_CENSUS this may stop the scanner, and with CP_SCAN_EDGES move the window. */
static CP_ALWAYS_INLINE void cp_scanner_add(struct cp_scanner *scanner, enum cp_scan_mode mode,
                                            const struct cp_cached_type *type, uint64_t address,
                                            uint64_t size, uint64_t length)
{
    if (CP_UNLIKELY(type->flags & CP_HEAP_TYPE_FREE)) {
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
