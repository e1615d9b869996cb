#include "analysis/report/collecting.h"

#include "base/clock.h"
#include "base/holes.h"

/* A stop counts only once it has ended, so during one this is the time at which it began. */
static uint64_t running_time(const struct cp_runtime *runtime)
{
    const struct cp_snapshot *snapshot = runtime->snapshot;
    uint64_t now = cp_snapshot_is_frozen(snapshot) ? snapshot->stopped_ns : cp_now();
    return now - runtime->source->stops.total_ns;
}

void cp_collector_watch_begin(struct cp_collector_watch *watch, struct cp_runtime *runtime)
{
    if (cp_meter_open(runtime, &watch->meter, NULL) == CLRPEEK_NO_MEMORY)
        cp_allocation_failed();
    if (!watch->meter)
        return;
    CP_IGNORE_HOLES();
    watch->first = cp_meter_read_collector(watch->meter);
    watch->running_ns = running_time(runtime);
}

cp_status cp_collector_watch_sum(struct cp_collector_watch *watch, struct cp_runtime *runtime,
                                 const struct clrpeek_collecting **collecting,
                                 struct clrpeek_error *error)
{
    *collecting = NULL;
    if (!watch->meter)
        return CLRPEEK_OK;
    struct clrpeek_totals now = cp_meter_read_collector(watch->meter);
    struct clrpeek_totals change = cp_totals_subtract(&now, &watch->first);
    if (change.all_collections == CLRPEEK_UNKNOWN)
        return CLRPEEK_OK;
    uint64_t end_ns = cp_max(running_time(runtime), watch->running_ns + CP_MICROSECOND);
    uint64_t span_us = (end_ns - watch->running_ns) / CP_MICROSECOND;
    struct clrpeek_collecting found = {
        .count = cp_max(change.all_collections, change.full_collections),
        .full_count = change.full_collections,
        .has_pauses = change.pause_us != CLRPEEK_UNKNOWN,
    };
    if (found.has_pauses)
        found.paused_percent = (uint32_t)(100 * cp_min(change.pause_us, span_us) / span_us);
    if (change.allocated_bytes != CLRPEEK_UNKNOWN)
        found.allocated_bytes_per_second =
            cp_min(change.allocated_bytes, UINT64_MAX / CP_MILLISECOND) * CP_MILLISECOND / span_us;
    *collecting = cp_arena_copy(runtime->arena, &found, sizeof(found));
    return *collecting ? CLRPEEK_OK : cp_fail_no_memory(error);
}
