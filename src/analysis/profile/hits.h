/* The hits of a watchpoint on a counter of bytes, each with the bytes that it stands for. They are
 * copied out of the kernel's ring, so that the watchpoint need not wait while they are unwound. */
#pragma once

#include "analysis/profile/estimates.h"
#include "target/sampling/watchpoint.h"

struct cp_hit {
    struct cp_sample sample;
    double bytes;
    struct cp_burst burst;
};

/* Zeroed, but for the first two. */
struct cp_hits {
    struct cp_source *source;
    struct cp_memory *code;

    CP_VECTOR(struct cp_hit) all;
    uint64_t decoded, undecoded; /* whether the instruction told how much it added */

    /* Private. */
    struct cp_arena stacks;
    uint8_t spare[CP_PERF_RECORD_MAX];
};

/* Appends those of a disarmed watchpoint that have a stack and that raised the counter. One that
 * does not tell by how much gets `usual_bytes`. False if memory runs out. */
CP_CHECKED bool cp_hits_collect(struct cp_hits *hits, struct cp_watchpoint *watchpoint,
                                uint64_t usual_bytes);

/* Leaves it empty, and ready for use. */
void cp_hits_clear(struct cp_hits *hits);
