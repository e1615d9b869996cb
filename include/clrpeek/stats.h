/* The counters of a runtime and of its process. Part of <clrpeek/clrpeek.h>.
 *
 * A meter reads them again and again, and never stops its target. docs/stats.md says which of the
 * runtime's own figures each one is. */
#ifndef CLRPEEK_STATS_H
#define CLRPEEK_STATS_H

#include <clrpeek/target.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In place of any number below that the runtime does not keep, or that could not be read. */
#define CLRPEEK_UNKNOWN UINT64_MAX

/* Numbers that only grow. */
struct clrpeek_totals {
    /* As GC.CollectionCount has them. On .NET a collection counts for the younger generations too.
     * Mono has minor and major ones, which count apart, and no third kind. */
    uint64_t collections[3];
    uint64_t all_collections, full_collections;
    uint64_t pause_us; /* for which collections held the threads */
    uint64_t allocated_bytes;
    uint64_t completed_items; /* of the thread pool */
    uint64_t exceptions;
    uint64_t contentions; /* the times that a thread had to wait for a lock */
    uint64_t compiled_methods, compiled_il_bytes, compile_us;
    uint64_t cpu_us;
};

struct clrpeek_stats {
    uint64_t captured_at_us; /* since 1970; 0 for a core */
    uint64_t clock_us;       /* by CLOCK_MONOTONIC; 0 for a core */

    const struct clrpeek_totals *totals; /* since the process began */
    /* Since the meter's last reading, which was `interval_us` ago; NULL in the first. Its
     * `pause_us` includes a pause that has lasted through the interval and has yet to end. */
    const struct clrpeek_totals *change;
    uint64_t interval_us;

    uint64_t heap_bytes;  /* the objects, dead ones too, and the free space between them */
    uint64_t young_bytes; /* the part of that in generations 0 and 1 */
    uint64_t heap_limit;  /* the collector's hard limit; unknown if it has none */

    uint64_t pool_threads;
    uint64_t pool_busy; /* those that are in a work item, or look for the next */
    uint64_t pool_queued;

    uint64_t threads;
    uint64_t descriptors, descriptor_limit;
    uint64_t resident_bytes, swapped_bytes;
    uint64_t anonymous_bytes; /* the part of `resident_bytes` that no file holds */
    /* The tightest limit among its cgroups, and what counts against it and cannot be dropped. Both
     * are unknown if there is none. */
    uint64_t cgroup_limit, cgroup_bytes;
    uint64_t machine_bytes; /* all the RAM */

    uint32_t is_collecting; /* the threads were held, so the heap and the pool are unknown */
    uint32_t complete;      /* 0 if a number that this runtime keeps is unknown */
    const struct clrpeek_diagnostic *const *diagnostics;
    size_t diagnostic_count;
};

struct clrpeek_meter;

struct clrpeek_meter_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* It is independent of the target's snapshot. Free it before closing the target. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_meter_open(struct clrpeek_target *target, const struct clrpeek_meter_options *options,
                   struct clrpeek_meter **meter, struct clrpeek_error *error);

/* The record lasts until the next call. It waits up to a tenth of a second for a collection to end,
 * and fails with CLRPEEK_GONE once the process has exited or has become another program. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_meter_read(struct clrpeek_meter *meter, const struct clrpeek_stats **stats,
                   struct clrpeek_error *error);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_meter_free(struct clrpeek_meter *meter);

#ifdef __cplusplus
}
#endif

#endif
