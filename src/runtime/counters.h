/* The counters that a runtime keeps anyway, and how to read them while it runs.
 *
 * Finding them takes some searching, which is done once. A reading is then a few words. These calls
 * are made on a copy of the runtime whose snapshot has no threads and shows the present; see
 * analysis/stats/running.h. Each leaves alone the numbers that its runtime does not keep, and notes
 * a gap for one that it should have had. */
#pragma once

#include <clrpeek/stats.h>

#include "classlib/classlib.h"
#include "runtime/backend.h"

/* What the searches found, for the back end's own use. 0 is for what was not found. */
struct cp_counter_places {
    /* Mono's: three addresses, and the limit itself. */
    uint64_t gc_stats, perf_counters, heap_size, heap_limit;

    /* Those of .NET: two functions, then variables, and last an offset within a Thread. */
    uint64_t pause, allocated;
    uint64_t collections[3], unused_bytes, limit;
    uint64_t exceptions, compiled_methods, compiled_il_bytes, compile_time;
    uint64_t contentions, contentions_of_thread;
};

/* A sum over the runtime's threads, whose list may change as it is read. */
struct cp_thread_sum {
    uint64_t value;
    uint64_t stamp; /* of who was on the list */
};

struct cp_counter_ops {
    const char *worker_name; /* the kernel's, for a thread of the pool */

    /* The collections, their pauses, and the bytes allocated. This search is short. */
    void (*find_collector)(struct cp_runtime *runtime, struct cp_counter_places *places);
    void (*read_collector)(struct cp_runtime *runtime, const struct cp_counter_places *places,
                           struct clrpeek_totals *totals);

    /* The other totals that the engine has in one place. */
    void (*find_rest)(struct cp_runtime *runtime, struct cp_counter_places *places);
    void (*read_rest)(struct cp_runtime *runtime, const struct cp_counter_places *places,
                      struct clrpeek_totals *totals);

    /* Each may be NULL, and is false if it cannot be read. The first is the engine's part of the
     * contentions. The second counts only what the living threads have allocated. */
    bool (*sum_contentions)(struct cp_runtime *runtime, const struct cp_counter_places *places,
                            struct cp_thread_sum *sum);
    bool (*sum_allocations)(struct cp_runtime *runtime, struct cp_thread_sum *sum);

    /* Whether the threads are held for a collection. */
    bool (*is_paused)(struct cp_runtime *runtime);

    /* Sets `heap_bytes` and `young_bytes`. They are sound only if no collection overlaps. */
    void (*measure_heap)(struct cp_runtime *runtime, const struct cp_counter_places *places,
                         struct clrpeek_stats *stats);

    /* Where a static of the core assembly is, which never changes. CLRPEEK_NOT_FOUND if it is not
     * in use yet. NULL where cp_root_ops.find_static is the only way, which searches all types. */
    cp_status (*find_static)(struct cp_runtime *runtime, const struct cp_classlib_row *row,
                             uint64_t *address, struct clrpeek_error *error);

    /* May be NULL. Whether the program has loaded a type with this id from this assembly. */
    bool (*has_loaded)(struct cp_runtime *runtime, const char *assembly, enum cp_type_id type);
};

static inline void cp_note_counter_missing(struct cp_runtime *runtime, const char *what)
{
    cp_note_gap(runtime->notes, CP_VALUES_MISSING, "the runtime's count of %s cannot be read",
                what);
}

/* The size of a TimeSpan's unit. */
enum {
    CP_TICKS_PER_MICROSECOND = 10
};
