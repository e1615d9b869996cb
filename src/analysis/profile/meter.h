/* Profiles whose samples differ in weight: those of allocations and of locks. A meter takes its
 * own samples from a target that runs on, and puts them in a table. */
#pragma once

#include "analysis/profile/stack_table.h"
#include "base/clock.h"

struct cp_weight_meter {
    /* Its `run` and `close` are unused. The resolver consults it, and it has the losses. */
    struct cp_sampler sampler;
    uint64_t stops; /* of one thread each */

    /* Gives CLRPEEK_GONE once the process has exited. */
    cp_status (*run)(struct cp_weight_meter *meter, uint64_t deadline_ns,
                     struct clrpeek_error *error);
    /* May be NULL. Puts in the table all that it has held back, and notes what is missing. */
    void (*settle)(struct cp_weight_meter *meter, struct cp_notes *notes);
    /* It comes after `settle`, and also forgets every id. */
    void (*clear)(struct cp_weight_meter *meter);
    void (*close)(struct cp_weight_meter *meter);
};

struct cp_meter_terms {
    const struct cp_runtime *model; /* the target's own, which is not touched again */
    const struct cp_native_options *native;
    struct cp_stack_table *table;
    struct cp_notes *warnings;
    uint64_t period_ns;
};

/* Each is in the file of its name. The second stands in where the first is refused. */
CP_CHECKED cp_status cp_burst_meter_open(const struct cp_meter_terms *terms,
                                         struct cp_weight_meter **meter,
                                         struct clrpeek_error *error);
CP_CHECKED cp_status cp_nursery_meter_open(const struct cp_meter_terms *terms,
                                           struct cp_weight_meter **meter,
                                           struct clrpeek_error *error);
CP_CHECKED cp_status cp_lock_meter_open(const struct cp_meter_terms *terms,
                                        struct cp_weight_meter **meter,
                                        struct clrpeek_error *error);

/* From half of `mean_ns` to one and a half, so that a meter keeps no step with the program. */
static inline uint64_t cp_meter_jitter(uint64_t mean_ns)
{
    uint64_t now = cp_now();
    return mean_ns / 2 + cp_hash_bytes(&now, sizeof(now)) % (mean_ns + 1);
}

static inline void cp_meter_sleep_until(uint64_t time_ns)
{
    struct timespec due = cp_timespec(time_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}
