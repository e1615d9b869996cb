/* The runtime's vital signs, and the other facts that only a report gathers. */
#pragma once

#include <clrpeek/report.h>

#include "analysis/report/holders.h"
#include "analysis/report/holdings.h"
#include "analysis/report/vigil.h"
#include "target/usage.h"

/* Other tools leave out, as a rule, some of what a report can do without. Our own cores do not, so
 * a hole there is a loss. Call it once a block with CP_DEFER_HOLES has ended. */
static inline void cp_hole_met_in_own_core(const struct cp_runtime *runtime, uint64_t hole)
{
    if (runtime->source->system_note.size)
        cp_hole_met(hole);
}

/* ---- tallies.c ---- */

/* Counts by name. A zeroed counter is empty, and a lack of memory raises the question's flag. */
struct cp_counter {
    struct cp_map by_name;
    CP_VECTOR(struct clrpeek_tally *) tallies;
    uint64_t total;
};

/* `name` must last, and may be NULL. It gives NULL only if memory runs out. */
struct clrpeek_tally *cp_counter_add(struct cp_counter *counter, const char *name,
                                     struct cp_arena *arena);

/* Each leaves it empty. The second gives the commonest name, or NULL. */
const struct clrpeek_tallies *cp_counter_finish(struct cp_counter *counter, struct cp_arena *arena);
const char *cp_counter_choose(struct cp_counter *counter);

/* ---- vitals.c ---- */

struct cp_vitals_work {
    struct cp_runtime *runtime;
    const struct clrpeek_report *report; /* with the parts that are there so far */
    struct clrpeek_vitals *vitals;
    struct cp_vigil *vigil;
    cp_wishes *wishes;
};

/* All but the hoards. It needs a census. */
CP_CHECKED cp_status cp_vitals_read(const struct cp_vitals_work *work, struct clrpeek_error *error);

/* The timers alone. Unlike a report, it notes those that changed before they were read. */
CP_CHECKED cp_status cp_timers_count(struct cp_heap *heap, const struct clrpeek_tallies **timers,
                                     struct clrpeek_error *error);

/* ---- hoards.c ---- */

/* It runs `search`, which is zeroed, if it has to know what is alive. */
CP_CHECKED cp_status cp_hoards_find(const struct cp_vitals_work *work, struct cp_graph *graph,
                                    struct cp_search *search, struct clrpeek_error *error);

/* ---- growth.c ---- */

/* Before a watch: gives each large collection a gauge. The caller has set the graph and the search.
 */
CP_CHECKED cp_status cp_growth_prepare(struct cp_gauges *gauges,
                                       const struct clrpeek_retained *retained,
                                       struct clrpeek_error *error);

/* After each look: lists those that have changed. It does not stop the target. */
CP_CHECKED cp_status cp_growth_conclude(const struct cp_vitals_work *work,
                                        struct clrpeek_error *error);

/* ---- death.c ---- */

/* `thread` is the one that crashed. */
const struct clrpeek_death *cp_death_explain(struct cp_runtime *runtime,
                                             const struct clrpeek_activity *thread,
                                             const struct clrpeek_crash *crash);

/* ---- native.c ---- */

CP_CHECKED cp_status cp_native_memory_measure(const struct cp_heap *heap,
                                              const struct clrpeek_footprint *footprint,
                                              const cp_mapping_usages *mappings,
                                              struct clrpeek_native *native,
                                              struct clrpeek_error *error);
