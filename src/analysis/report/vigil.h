/* Telling stuck from busy, by looking at a live target again after its snapshot.
 *
 * The later looks stop nothing. The kernel says where a sleeping thread is and how often it has
 * run. A running thread's stack is read as it runs, since the part that belongs to its callers is
 * still. An async wait is known by one word of the heap that its end would change. */
#pragma once

#include <clrpeek/vitals.h>

#include "analysis/report/collecting.h"
#include "analysis/report/gauges.h"
#include "diagnosis/diagnosis.h"
#include "runtime/heap.h"
#include "runtime/objects.h"
#include "target/system/system.h"

/* Stands for one wait, and counts in `persistence` while that goes on. */
struct cp_probe {
    struct clrpeek_persistence *persistence;
    uint64_t age_ms; /* at the snapshot, at least */
    const struct clrpeek_activity *thread;

    /* Without a thread. */
    uint64_t address, value;
    uint32_t size;
    bool is_young;

    bool is_broken, is_steady, is_lasting;
};

/* A zeroed one that has a runtime is ready, and for a core that is all. */
struct cp_vigil {
    struct cp_runtime *runtime;
    CP_VECTOR(struct cp_probe) probes;
    struct cp_gauges gauges; /* they are read all through each look */
    bool lacks_memory;

    struct cp_guard no_collection, no_full_collection;
    bool has_guards;
    struct cp_collector_watch collector;
    const struct clrpeek_collecting *collecting; /* as of the last look; may be NULL */

    /* Just after the snapshot, after our last stop, and at the last look. */
    struct cp_cpu_sample first, settled, last;
    struct cp_watched *watched; /* one for each of the threads */
    const struct clrpeek_trend **trends;
    size_t count;
    struct cp_map by_tid;
    uint64_t watched_ms;
};

void cp_vigil_deinit(struct cp_vigil *vigil);

/* While the target is held. */
void cp_vigil_arm(struct cp_vigil *vigil);

/* Once it runs again. `threads` may be NULL. The trends are put in the runtime's arena. */
void cp_vigil_begin(struct cp_vigil *vigil, const struct clrpeek_threads *threads);

/* Gives the trends the regular expressions that their threads are matching. */
void cp_vigil_read_patterns(struct cp_vigil *vigil);

/* The wait lasts while `word`, a field or an element, keeps its value; or the thread its place. */
void cp_vigil_add_word(struct cp_vigil *vigil, struct cp_datum word, uint64_t age_ms,
                       struct clrpeek_persistence *persistence);
void cp_vigil_add_thread(struct cp_vigil *vigil, const struct clrpeek_activity *thread,
                         uint64_t age_ms, struct clrpeek_persistence *persistence);

/* Waits until so long after the snapshot, and looks. Whatever holds then has lasted if `is_last`.
 * The target must not be stopped any more between two calls. */
CP_CHECKED cp_status cp_vigil_look(struct cp_vigil *vigil, uint64_t at_ms, bool is_last,
                                   struct clrpeek_error *error);
