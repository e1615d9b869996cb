/* What the collector did while a report watched: the difference of two readings of the counters
 * that `stats` shows. */
#pragma once

#include <clrpeek/vitals.h>

#include "analysis/stats/meter.h"

/* Zeroed, it has not begun. Its owner closes the meter. */
struct cp_collector_watch {
    struct clrpeek_meter *meter;
    struct clrpeek_totals first;
    uint64_t running_ns; /* a clock that stands still while we hold the target */
};

void cp_collector_watch_begin(struct cp_collector_watch *watch, struct cp_runtime *runtime);

/* Puts the record in the runtime's arena. It is NULL if the counts were not found. */
CP_CHECKED cp_status cp_collector_watch_sum(struct cp_collector_watch *watch,
                                            struct cp_runtime *runtime,
                                            const struct clrpeek_collecting **collecting,
                                            struct clrpeek_error *error);
