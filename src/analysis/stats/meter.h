/* Reading a target's counters, once or every second for months, without stopping it.
 *
 * Most are single words, which are right whenever they are read. The heap's size and the thread
 * pool are spread over records that a collection moves. They are read as under a sequence lock: the
 * threads must not be held before or after, and the count of collections must stay as it was. */
#pragma once

#include "runtime/counters.h"

/* `model` must outlive it. It reads nothing yet. */
CP_CHECKED cp_status cp_meter_open(const struct cp_runtime *model, struct clrpeek_meter **meter,
                                   struct clrpeek_error *error);

/* Accepts NULL. */
void cp_meter_close(struct clrpeek_meter *meter);

/* As clrpeek_meter_read(). */
CP_CHECKED cp_status cp_meter_read(struct clrpeek_meter *meter, const struct clrpeek_stats **stats,
                                   struct clrpeek_error *error);

/* Only the collector's totals, which takes a few small reads and never waits. */
struct clrpeek_totals cp_meter_read_collector(struct clrpeek_meter *meter);

/* Whether the program has loaded such a type. False if the runtime cannot tell. */
bool cp_meter_has_loaded(struct clrpeek_meter *meter, const char *assembly, enum cp_type_id type);

/* Each is unknown if either of its terms is, and 0 where a count has started afresh. */
struct clrpeek_totals cp_totals_subtract(const struct clrpeek_totals *now,
                                         const struct clrpeek_totals *before);
