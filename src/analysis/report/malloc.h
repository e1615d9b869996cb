/* The heaps of glibc's malloc, as malloc/malloc.c and malloc/arena.c lay them out from 2.27 on.
 *
 * The library exports none of its state. The main arena is found in its data by its form, the
 * others hang from that, and each heap is a row of chunks. Nothing is locked, so in a running
 * process a walk may meet a chunk that is being split, and then ends early. Chunks in a thread's
 * cache or a fast bin look as if they were in use; they are small and few. */
#pragma once

#include <clrpeek/vitals.h>

#include "base/map.h"
#include "target/range_set.h"
#include "target/snapshot.h"

enum {
    /* Sixteen classes of size for each power of two. */
    CP_SIZE_CLASSES = 64 * 16
};

struct cp_malloc_heap {
    struct cp_range range;
    size_t arena; /* its index */
    uint64_t used, free;
};

/* The caller sets the snapshot. */
struct cp_malloc {
    struct cp_snapshot *snapshot;
    CP_VECTOR(uint64_t) arenas; /* none if this is not glibc */
    CP_VECTOR(struct cp_malloc_heap) heaps;
    struct clrpeek_block_size sizes[CP_SIZE_CLASSES];
    struct cp_map met; /* arenas and heaps, by address */
    bool is_partial;
    uint64_t steps;
};

CP_CHECKED cp_status cp_malloc_walk_arenas(struct cp_malloc *state, struct clrpeek_error *error);

/* Counts the chunks with mappings of their own that follow one another from the start of `range`,
 * and gives their size. */
uint64_t cp_malloc_count_mapped(struct cp_malloc *state, struct cp_range range);

void cp_malloc_deinit(struct cp_malloc *state);
