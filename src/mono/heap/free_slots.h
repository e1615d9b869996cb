/* Which slots of SGen's major blocks are free, kept up to date at a cost that does not depend on
 * how many blocks there are.
 *
 * The blocks that have room form one chain for each kind of slot. Objects are only ever put in the
 * first block of a chain, which leaves it when it is full or a worker takes it for itself; see
 * alloc_obj and major_alloc_object_par in sgen/sgen-marksweep.c. So a block is as it was for as
 * long as the one before it is still in the chain, and only those at the front are read again.
 * This holds until a major collection. */
#pragma once

#include "mono/state.h"
#include "target/range_set.h"

/* A block that had room when it was first read. */
struct cp_mono_open_block {
    uint64_t address, next;
    uint64_t free_bytes;
    size_t first_gap, gap_count;
    struct cp_mono_open_block *successor; /* while that is known to be behind it */
    bool is_to_space, is_behind;
};

/* Zeroed, it knows no block. */
struct cp_mono_free_slots {
    struct cp_arena arena;
    CP_VECTOR(struct cp_mono_open_block *) blocks;
    CP_VECTOR(struct cp_mono_open_block *) fronts;
    CP_VECTOR(struct cp_range) gaps;
    size_t linked_count; /* of `blocks` */
};

/* Each of these gives false when memory runs out. A block that cannot be read has no free slots. */

/* Takes in a run of blocks. */
CP_CHECKED bool cp_mono_free_slots_add(struct cp_mono *mono, struct cp_mono_free_slots *slots,
                                       struct cp_range run);

/* Finds the chains among those that were added since the last call, and reads all fronts again.
 * The blocks that have changed are added to `filled`. In a stop, it leaves `slots` exact. */
CP_CHECKED bool cp_mono_free_slots_update(struct cp_mono *mono, struct cp_mono_free_slots *slots,
                                          cp_range_set *filled);

CP_CHECKED bool cp_mono_free_slots_list(const struct cp_mono_free_slots *slots, cp_range_set *gaps);

void cp_mono_free_slots_deinit(struct cp_mono_free_slots *slots);
