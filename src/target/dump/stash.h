/* The pages that were copied while the process ran, in a file of their own that never gets a name.
 *
 * Each has a hash, so in the pause a page costs only a read unless it has changed. The core is laid
 * out in the pause as if there were no stash, and afterwards takes from it just the pages that it
 * wants. So what was unmapped or marked meanwhile never reaches the core's file.
 *
 * A change is missed only if both contents have one hash. The hash has 63 bits, and a key that the
 * process cannot know. */
#pragma once

#include "arch/page_hash.h"
#include "target/dump/output.h"
#include "target/dump/plan.h"
#include "target/watch.h"

/* Addresses whose pages have a place in the file. */
struct cp_stash_slot {
    struct cp_range range;
    uint64_t offset;
};

typedef CP_VECTOR(struct cp_stash_slot) cp_stash_slots;

/* A zeroed one has no slots. */
struct cp_stash {
    const struct cp_output *file;
    cp_stash_slots slots;       /* by address */
    CP_VECTOR(uint64_t) hashes; /* for each page of the file; 0 until it is written */
    struct cp_page_key key;
};

static inline uint64_t cp_stash_size(const struct cp_stash *stash)
{
    return stash->hashes.count * CP_DUMP_PAGE;
}

/* Gives a slot to each CP_PIECE_MEMORY, as far as it has none. Fails if the core might not fit. */
CP_CHECKED cp_status cp_stash_extend(struct cp_stash *stash, const cp_pieces *pieces,
                                     struct clrpeek_error *error);

/* Whether the start of `range` has a place. The range is cut short where that ceases to be so. */
bool cp_stash_locate(const struct cp_stash *stash, struct cp_range *range, uint64_t *offset);

/* Takes up to a chunk of whole pages. Writes those that differ, and adds their size to `*changed`.
 * Several threads may store at once, in different places. */
CP_CHECKED cp_status cp_stash_store(struct cp_stash *stash, uint64_t offset, const uint8_t *bytes,
                                    size_t size, uint64_t *changed, struct clrpeek_error *error);

/* How much more of the disk a core of `size` bytes needs. */
uint64_t cp_stash_shortfall(const struct cp_stash *stash, uint64_t size);

/* Moves to the core the pages of each piece that needed the pause, all of which were stored in it.
 * The file shrinks meanwhile, and the stash is of no more use. Adds to `*written`. */
CP_CHECKED cp_status cp_stash_drain(struct cp_stash *stash, const cp_pieces *pieces,
                                    const struct cp_output *core, const struct cp_watch *watch,
                                    uint64_t *written, struct clrpeek_error *error);

void cp_stash_deinit(struct cp_stash *stash);
