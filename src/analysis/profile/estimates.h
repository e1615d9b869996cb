/* From the hits of watchpoints to bytes that add up to what the runtime counted.
 *
 * A burst tells how fast its thread allocates, and stands for a stretch of that thread's CPU time.
 * But each hit slows the thread, by far more than it takes to fill a buffer in a tight loop. So the
 * time of the hits is taken off the burst. Where they fill most of it, what is left is mere noise,
 * and the burst says only that it was fast. How fast is then chosen, for all such bursts alike, so
 * that the estimates come to the counted sum. */
#pragma once

#include "analysis/profile/stack_table.h"

/* Zeroed for the hits of a standing watch, which stand only for themselves. */
struct cp_burst {
    uint64_t cycle_ns; /* since the step before */
    uint64_t running_ns;
    uint64_t delay_ns; /* the part of that which we cost the thread */
    bool is_of_huge;   /* the hit is a huge object that has no counter of its own */
    double coverage;   /* its bytes, as a part of what the counter gained in that cycle; or 0 */
};

struct cp_estimate {
    cp_stack_id stack;
    bool has_type;
    double bytes; /* of its burst; after cp_estimates_scale(), of all the time */
    struct cp_burst burst;
};

struct cp_estimates {
    CP_VECTOR(struct cp_estimate) all;
    double speed; /* of the fast bursts, as it was last fitted */

    /* Since they were last scaled. */
    uint64_t counted;  /* bytes of the watched threads */
    uint64_t cpu_ns;   /* of the same, while there were bursts */
    uint64_t cycle_ns; /* of all bursts together, with or without hits */
};

/* Leaves whole numbers of bytes in them, and gives what is left of `counted`. */
uint64_t cp_estimates_scale(struct cp_estimates *estimates);

/* Whether it is of a burst that was too fast to be timed. */
bool cp_estimate_is_rough(const struct cp_estimate *estimate);

/* Keeps only `speed` and the room. */
void cp_estimates_clear(struct cp_estimates *estimates);
