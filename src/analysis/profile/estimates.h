/* From the hits of watchpoints to bytes that add up to what the runtime counted.
 *
 * A burst tells how fast its thread allocates, and stands for a stretch of that thread's CPU time.
 * But each hit slows the thread, often by more than it takes to fill a buffer. So the time of the
 * hits is taken off the burst, as a Geiger counter's dead time is. That time is only roughly known,
 * and an error in it favours slow code over fast, or fast over slow. Where hits fill nearly all of
 * a burst, it says only that it was fast. One correction covers both: it is chosen so that the
 * estimates come to the counted sum. */
#pragma once

#include "analysis/profile/stack_table.h"

/* Zeroed for the hits of a standing watch, which stand only for themselves. */
struct cp_burst {
    uint64_t cycle_ns; /* since the step before */
    uint64_t running_ns;
    uint64_t delay_ns; /* the part of that which we cost the thread */
    bool is_large;     /* the hit's bytes are also counted in CP_GROUP_LARGE */
    double coverage;   /* its bytes, as a part of what the counter gained in that cycle; or 0 */
};

static inline bool cp_is_of_burst(const struct cp_burst *burst)
{
    return burst->running_ns;
}

struct cp_estimate {
    cp_stack_id stack;
    bool has_type;
    double bytes; /* of its burst; after cp_estimates_scale(), of all the time */
    struct cp_burst burst;
};

/* Each group of hits shares out only the bytes that it could have seen. */
enum cp_estimate_group {
    CP_GROUP_STANDING,
    CP_GROUP_BURSTS,
    CP_GROUP_LARGE, /* of bursts too, and until scaling part of their count */
    CP_GROUP_COUNT,
};

struct cp_estimates {
    CP_VECTOR(struct cp_estimate) all;
    double correction;   /* from -1 to 1, as it was last fitted */
    bool has_bare_loops; /* that fit had to stretch the fast bursts */

    /* Since they were last scaled. */
    uint64_t counted[CP_GROUP_COUNT]; /* bytes of the watched threads */
    uint64_t cpu_ns;                  /* of the same, while there were bursts */
    uint64_t cycle_ns;                /* of all bursts together, with or without hits */
};

/* Leaves whole numbers of bytes in them, and gives what is left of the counts. */
uint64_t cp_estimates_scale(struct cp_estimates *estimates);

/* After scaling: the sum of the squares of the bursts' bytes. */
double cp_estimates_variance(const struct cp_estimates *estimates);

/* Whether it is of a burst that was too fast to be timed. */
bool cp_estimate_is_rough(const struct cp_estimates *estimates, const struct cp_estimate *estimate);

/* Keeps only the fit and the room. */
void cp_estimates_clear(struct cp_estimates *estimates);
