/* Counting the objects of one large range on all cores, and so learning where it can be cut.
 *
 * An object is known only by a walk from an earlier one. So the range is measured out in pieces,
 * and each worker guesses where the first object of its piece is and counts from there. A guess may
 * be wrong even in a healthy heap, since free space holds dead objects and an array holds anything.
 * What a piece found is kept only if the walk of the piece before it, itself kept, ended exactly on
 * that guess. Otherwise the piece is walked again from where that walk did end. The pieces that are
 * kept thus make up the very walk that one thread would have taken. It ends at the first damage,
 * and leaves the rest of the range to an ordinary scan. Private to this folder. */
#pragma once

#include "runtime/heap_worker.h"

struct cp_split {
    struct cp_heap *heap;
    struct cp_worker **workers; /* CP_WORKER_MAX, made as needed; their census is added to */
    const char *activity;
    uint32_t skipped_generations; /* a bit for each */
    bool wants_only_cuts;         /* the walk is then an extra one, and pays less often */
    cp_range_set *gaps;           /* added to, by generation; may be NULL */

    /* What it has found, in address order. */
    unsigned worker_count; /* 0 if no range is large enough */
    cp_range_set counted;  /* the first part of each large range, or all of it */
    CP_VECTOR(uint64_t) cuts;
};

/* After CLRPEEK_CHANGED, what it has found still holds. */
CP_CHECKED cp_status cp_split_count(struct cp_split *split, struct clrpeek_error *error);

/* Where the counted part of a range ends, which is its start if it has none. */
uint64_t cp_split_uncounted(const struct cp_split *split, struct cp_range range);

/* Cuts the heap's ranges. False when memory runs out, and they are then as they were. */
CP_CHECKED bool cp_split_cut_ranges(const struct cp_split *split);

void cp_split_deinit(struct cp_split *split);
