#include "analysis/stats/meter.h"

#include <elf.h>

#include "analysis/stats/pool_use.h"
#include "analysis/stats/running.h"
#include "base/clock.h"
#include "runtime/cache.h"
#include "runtime/vitals.h"
#include "target/core.h"
#include "target/process.h"
#include "target/system/resources.h"

enum {
    TOTAL_COUNT = sizeof(struct clrpeek_totals) / sizeof(uint64_t),
    /* The naps between tries double from here, and come to a tenth of a second. */
    FIRST_NAP = 200 * CP_MICROSECOND,
    TRIES_MAX = 10,
    REFRESHING_TRY = 3,
    SUM_TRIES_MAX = 4,
    /* Readings between two slow searches for statics, while the number of threads stays. */
    SLOW_SEARCH_PERIOD = 64,
};

struct clrpeek_meter {
    const struct cp_counter_ops *ops;
    struct cp_counter_places places;
    struct cp_counted_statics statics;
    bool knows_collector;
    bool was_overlapped; /* the latest try, by a collection */
    uint64_t reading_count, failure_count;
    uint64_t threads_at_search;
    atomic_bool ran_out;

    struct clrpeek_stats stats;
    struct clrpeek_totals totals, change;
    struct cp_thread_sum contentions, allocations; /* the last that were read */
    uint64_t allocated_peak;
    uint64_t pause_advance_us; /* of a pause that has not ended, what the changes have had */

    struct cp_running running;
};

union total_list {
    struct clrpeek_totals totals;
    uint64_t items[TOTAL_COUNT];
};

static struct clrpeek_totals unknown_totals(void)
{
    union total_list list;
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        list.items[i] = CLRPEEK_UNKNOWN;
    return list.totals;
}

struct clrpeek_totals cp_totals_subtract(const struct clrpeek_totals *now,
                                         const struct clrpeek_totals *before)
{
    union total_list left = {*now}, right = {*before};
    for (size_t i = 0; i < TOTAL_COUNT; i++) {
        uint64_t a = left.items[i], b = right.items[i];
        left.items[i] =
            a == CLRPEEK_UNKNOWN || b == CLRPEEK_UNKNOWN ? CLRPEEK_UNKNOWN : a - cp_min(a, b);
    }
    return left.totals;
}

cp_status cp_meter_open(const struct cp_runtime *model, struct clrpeek_meter **meter,
                        struct clrpeek_error *error)
{
    cp_status status = cp_runtime_check_limit(model, error);
    if (status)
        return status;
    struct clrpeek_meter *made = calloc(1, sizeof(*made));
    if (!made)
        return cp_fail_no_memory(error);
    made->ops = model->backend->vitals->counters;
    status = cp_running_open(&made->running, model, error);
    if (status)
        cp_meter_close(made);
    else
        *meter = made;
    return status;
}

void cp_meter_close(struct clrpeek_meter *meter)
{
    if (meter)
        cp_running_close(&meter->running);
    free(meter);
}

struct clrpeek_totals cp_meter_read_collector(struct clrpeek_meter *meter)
{
    struct clrpeek_totals totals = unknown_totals();
    cp_running_look_again(&meter->running);
    if (!meter->knows_collector)
        meter->ops->find_collector(meter->running.runtime, &meter->places);
    meter->knows_collector = true;
    meter->ops->read_collector(meter->running.runtime, &meter->places, &totals);
    return totals;
}

bool cp_meter_has_loaded(struct clrpeek_meter *meter, const char *assembly, enum cp_type_id type)
{
    struct cp_runtime *runtime = meter->running.runtime;
    cp_running_look_again(&meter->running);
    CP_NOTES_SCOPE(scope, runtime);
    bool has = meter->ops->has_loaded && meter->ops->has_loaded(runtime, assembly, type);
    cp_notes_deinit(&scope.notes);
    return has;
}

/* ---- What a collection moves ---- */

static void forget_movable(struct clrpeek_meter *meter)
{
    struct clrpeek_stats *stats = &meter->stats;
    stats->heap_bytes = stats->young_bytes = CLRPEEK_UNKNOWN;
    stats->pool_threads = stats->pool_busy = stats->pool_queued = CLRPEEK_UNKNOWN;
    meter->totals.completed_items = CLRPEEK_UNKNOWN;
}

static bool is_paused(struct clrpeek_meter *meter)
{
    cp_running_look_again(&meter->running);
    return meter->ops->is_paused(meter->running.runtime);
}

/* Sets the collector's totals too. The notes of a try that is not the last go with it, unless it
 * succeeds. */
static bool try_movable(struct clrpeek_meter *meter, bool is_last)
{
    struct cp_runtime *runtime = meter->running.runtime;
    CP_NOTES_SCOPE(scope, runtime);
    meter->totals = cp_meter_read_collector(meter);
    forget_movable(meter);
    bool is_sound = false, is_overlapped = is_paused(meter);
    meter->stats.is_collecting = is_overlapped;
    if (!is_overlapped) {
        meter->ops->measure_heap(runtime, &meter->places, &meter->stats);
        is_sound = cp_pool_use_read(&meter->statics, runtime, &meter->stats, &meter->totals) &&
                   !(scope.notes.gaps & CP_DOMAIN_HEAP);
        is_overlapped = is_paused(meter) || cp_meter_read_collector(meter).all_collections !=
                                                meter->totals.all_collections;
    }
    if (is_overlapped || (!is_sound && !is_last))
        cp_notes_deinit(&scope.notes);
    meter->was_overlapped = is_overlapped;
    if (is_overlapped && is_last) {
        meter->totals = cp_meter_read_collector(meter);
        forget_movable(meter);
        cp_note_gap(&scope.notes, CP_HEAP_BUSY,
                    "a collection was under way, so the heap and the thread pool are unknown");
    } else if (!is_sound && is_last && !scope.notes.gaps) {
        cp_note_counter_missing(runtime, "the thread pool's work");
    }
    return is_sound && !is_overlapped;
}

/* If they cannot be read, the process has gone, which the end of the reading finds out. */
static bool refresh_regions(struct clrpeek_meter *meter)
{
    return !cp_source_refresh(meter->running.runtime->source, NULL);
}

static void read_movable(struct clrpeek_meter *meter)
{
    unsigned tries = meter->running.runtime->source->live ? TRIES_MAX : 1;
    for (unsigned i = 1; !try_movable(meter, i >= tries) && i < tries; i++) {
        /* What made no sense in the last reading either is not worth waiting for again. */
        if (meter->failure_count && !meter->was_overlapped)
            tries = i + 1;
        /* The objects may have moved to memory that is newer than our list of mappings. */
        if (i == REFRESHING_TRY && !meter->was_overlapped)
            refresh_regions(meter);
        cp_nap((uint64_t)FIRST_NAP << (i - 1));
    }
}

/* ---- Sums over threads ---- */

/* A list that has the same members twice in a row has not changed under either reading. */
static uint64_t read_contentions(struct clrpeek_meter *meter)
{
    struct cp_runtime *runtime = meter->running.runtime;
    for (unsigned i = 0; i < SUM_TRIES_MAX; i++) {
        struct cp_thread_sum last = meter->contentions;
        if (meter->ops->sum_contentions(runtime, &meter->places, &meter->contentions) &&
            (meter->contentions.stamp == last.stamp || meter->contentions.value == last.value)) {
            uint64_t of_locks = cp_lock_contentions_read(&meter->statics, runtime);
            if (of_locks != CLRPEEK_UNKNOWN)
                return meter->contentions.value + of_locks;
        }
        cp_running_look_again(&meter->running);
    }
    cp_note_counter_missing(runtime, "contentions");
    return CLRPEEK_UNKNOWN;
}

/* A thread that ends takes its count along, so the change is known only while none does. */
static uint64_t read_allocation_change(struct clrpeek_meter *meter)
{
    struct cp_thread_sum last = meter->allocations, *now = &meter->allocations;
    if (!meter->ops->sum_allocations(meter->running.runtime, now))
        *now = (struct cp_thread_sum){0};
    return now->stamp && now->stamp == last.stamp ? now->value - cp_min(now->value, last.value)
                                                  : CLRPEEK_UNKNOWN;
}

/* ---- A reading ---- */

/* What the runtime has mapped or listed since we looked would otherwise pass for absent. */
static void learn_afresh(struct clrpeek_meter *meter)
{
    cp_running_forget(&meter->running);
    refresh_regions(meter);
}

/* The pool's statics come into use just before its first thread starts. */
static bool is_slow_search_due(const struct clrpeek_meter *meter)
{
    const uint64_t *found = meter->statics.addresses;
    return !(found[CP_STATIC_QUEUE] && found[CP_STATIC_LOCAL_QUEUES]) &&
           (meter->stats.threads != meter->threads_at_search ||
            meter->reading_count % SLOW_SEARCH_PERIOD == 0);
}

/* A runtime that was still starting may have more by now. One that has not is asked ever less. */
static void find_what_is_missing(struct clrpeek_meter *meter)
{
    struct cp_runtime *runtime = meter->running.runtime;
    uint64_t failures = meter->failure_count;
    bool starts_over = !meter->reading_count || (failures && !(failures & (failures - 1)));
    bool is_quick = meter->ops->find_static;
    bool searches_all = starts_over || (!is_quick && is_slow_search_due(meter));
    if (searches_all && meter->reading_count)
        learn_afresh(meter);
    if (starts_over) {
        meter->knows_collector = false;
        meter->ops->find_rest(runtime, &meter->places);
    }
    if (is_quick || searches_all)
        cp_counted_statics_find(&meter->statics, runtime);
    meter->threads_at_search = meter->stats.threads;
}

/* The runtime adds a pause to its total only at the end. One that outlasts an interval is given to
 * that interval at once, and is taken off later. */
static void spread_pause(struct clrpeek_meter *meter, bool was_collecting)
{
    struct clrpeek_totals *change = &meter->change;
    if (change->pause_us == CLRPEEK_UNKNOWN)
        return;
    if (was_collecting && meter->stats.is_collecting && !change->all_collections &&
        !change->pause_us) {
        meter->pause_advance_us += change->pause_us = meter->stats.interval_us;
        return;
    }
    change->pause_us -= cp_min(change->pause_us, meter->pause_advance_us);
    change->pause_us = cp_min(change->pause_us, meter->stats.interval_us);
    meter->pause_advance_us = 0;
}

/* After an exec the process has its id and its rights, but the runtime is no longer there. */
static cp_status check_runtime(struct clrpeek_meter *meter, struct clrpeek_error *error)
{
    struct cp_runtime *runtime = meter->running.runtime;
    struct cp_reader reader = cp_reader_over(&runtime->snapshot->memory);
    char magic[SELFMAG];
    cp_running_look_again(&meter->running);
    cp_read_bytes(&reader, runtime->identity.image.range.start, magic, sizeof(magic));
    if (memcmp(magic, ELFMAG, SELFMAG) == 0)
        return CLRPEEK_OK;
    return cp_process_find_agent(cp_process_of(runtime->source), error)
               ?: cp_fail(error, CLRPEEK_GONE, "process %d has become another program",
                          runtime->source->pid);
}

static void read_totals(struct clrpeek_meter *meter)
{
    struct clrpeek_totals *totals = &meter->totals;
    read_movable(meter);
    meter->ops->read_rest(meter->running.runtime, &meter->places, totals);
    if (meter->ops->sum_contentions)
        totals->contentions = read_contentions(meter);
    /* Like the runtime, it lets this never fall, as it would when a thread or a heap goes. */
    if (totals->allocated_bytes != CLRPEEK_UNKNOWN)
        totals->allocated_bytes = meter->allocated_peak =
            cp_max(totals->allocated_bytes, meter->allocated_peak);
}

static void compare(struct clrpeek_meter *meter, const struct clrpeek_stats *last,
                    const struct clrpeek_totals *last_totals)
{
    struct clrpeek_stats *stats = &meter->stats;
    stats->captured_at_us = cp_wall_clock() / CP_MICROSECOND;
    stats->clock_us = cp_now() / CP_MICROSECOND;
    meter->change = cp_totals_subtract(&meter->totals, last_totals);
    if (meter->ops->sum_allocations)
        meter->change.allocated_bytes = read_allocation_change(meter);
    if (!last->clock_us)
        return;
    stats->change = &meter->change;
    stats->interval_us = cp_max(stats->clock_us - last->clock_us, 1);
    spread_pause(meter, last->is_collecting);
}

cp_status cp_meter_read(struct clrpeek_meter *meter, const struct clrpeek_stats **answer,
                        struct clrpeek_error *error)
{
    struct cp_runtime *runtime = meter->running.runtime;
    struct cp_source *source = runtime->source;
    struct cp_notes *notes = runtime->notes;
    meter->ran_out = false;
    CP_WATCH_ALLOCATIONS(&meter->ran_out);
    CP_WATCH_HOLES(cp_core_holes(source, &runtime->notes));
    cp_running_begin_reading(&meter->running);

    const struct clrpeek_stats last = meter->stats;
    const struct clrpeek_totals last_totals = meter->totals;
    struct clrpeek_stats *stats = &meter->stats;
    *stats = (struct clrpeek_stats){.totals = &meter->totals,
                                    .heap_limit = last.totals ? last.heap_limit : CLRPEEK_UNKNOWN};
    cp_status status = cp_resources_read(source, stats, notes, error);
    if (status)
        return status;
    find_what_is_missing(meter);
    read_totals(meter);
    meter->reading_count++;
    if (source->live) {
        meter->totals.cpu_us = cp_resources_cpu_us(source);
        compare(meter, &last, &last_totals);
        status = check_runtime(meter, error);
    } else {
        cp_notes_merge(notes, &source->notes);
    }
    if (meter->ran_out)
        cp_note_out_of_memory(notes);
    unsigned failures = notes->gaps & ~(meter->was_overlapped ? (unsigned)CP_DOMAIN_HEAP : 0);
    meter->failure_count = failures ? meter->failure_count + 1 : 0;
    stats->complete = !notes->gaps;
    stats->diagnostics = notes->diagnostics.items;
    stats->diagnostic_count = notes->diagnostics.count;
    if (!status && !source->live)
        status = cp_source_conclude(source, status, error);
    if (!status)
        *answer = stats;
    return status;
}
