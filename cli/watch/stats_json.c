/* The counters as JSON; see docs/schemas/stats.json. */
#include "common/json_output.h"
#include "watch/rhythm.h"

static void put_known(json_t *object, const char *name, uint64_t number)
{
    put(object, name, number <= INT64_MAX ? number_value(number) : NULL);
}

/* One with no members is left out. */
static void put_group(json_t *object, const char *name, json_t *group)
{
    if (json_object_size(group) || json_array_size(group))
        put(object, name, group);
    else
        json_decref(group);
}

/* To a tenth. A negative number is unknown. */
static void put_rate(json_t *object, const char *name, double rate)
{
    if (rate >= 0 && rate < (double)INT64_MAX / 16)
        put(object, name, json_real((double)(int64_t)(rate * 10 + 0.5) / 10));
}

static void put_collections(json_t *object, const struct clrpeek_totals *totals)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(totals->collections); i++) {
        if (totals->collections[i] != CLRPEEK_UNKNOWN)
            json_array_append_new(list, number_value(totals->collections[i]));
    }
    put_group(object, "collections", list);
}

static json_t *gc_value(const struct clrpeek_stats *stats)
{
    json_t *object = json_object();
    put_collections(object, stats->totals);
    put_known(object, "pause_us", stats->totals->pause_us);
    put_known(object, "allocated_bytes", stats->totals->allocated_bytes);
    put_known(object, "heap_bytes", stats->heap_bytes);
    put_known(object, "young_bytes", stats->young_bytes);
    put_known(object, "heap_limit", stats->heap_limit);
    put(object, "collecting", flag_value(stats->is_collecting));
    return object;
}

static json_t *pool_value(const struct clrpeek_stats *stats)
{
    json_t *object = json_object();
    put_known(object, "threads", stats->pool_threads);
    put_known(object, "busy", stats->pool_busy);
    put_known(object, "queued", stats->pool_queued);
    put_known(object, "completed", stats->totals->completed_items);
    return object;
}

static json_t *jit_value(const struct clrpeek_totals *totals)
{
    json_t *object = json_object();
    put_known(object, "methods", totals->compiled_methods);
    put_known(object, "il_bytes", totals->compiled_il_bytes);
    put_known(object, "time_us", totals->compile_us);
    return object;
}

static json_t *memory_value(const struct clrpeek_stats *stats)
{
    json_t *object = json_object();
    put_known(object, "resident_bytes", stats->resident_bytes);
    put_known(object, "anonymous_bytes", stats->anonymous_bytes);
    put_known(object, "swapped_bytes", stats->swapped_bytes);
    put_known(object, "cgroup_bytes", stats->cgroup_bytes);
    put_known(object, "cgroup_limit", stats->cgroup_limit);
    put_known(object, "machine_bytes", stats->machine_bytes);
    return object;
}

static json_t *interval_value(const struct clrpeek_stats *stats)
{
    const struct clrpeek_totals *change = stats->change;
    if (!change)
        return NULL;
    json_t *object = json_object(), *rates = json_object();
    put_known(object, "duration_us", stats->interval_us);
    put_rate(object, "cpu_percent", stats_percent(stats, change->cpu_us));
    put_rate(object, "paused_percent", stats_percent(stats, change->pause_us));
    put_collections(object, change);
    put_rate(rates, "allocated_bytes", stats_rate(stats, change->allocated_bytes));
    put_rate(rates, "completed_items", stats_rate(stats, change->completed_items));
    put_rate(rates, "exceptions", stats_rate(stats, change->exceptions));
    put_rate(rates, "contentions", stats_rate(stats, change->contentions));
    put_rate(rates, "compiled_methods", stats_rate(stats, change->compiled_methods));
    put_group(object, "per_second", rates);
    return object;
}

void stats_put(json_t *object, const struct clrpeek_stats *stats)
{
    json_t *descriptors = json_object();
    put_known(descriptors, "open", stats->descriptors);
    put_known(descriptors, "limit", stats->descriptor_limit);

    put_group(object, "gc", gc_value(stats));
    put_group(object, "thread_pool", pool_value(stats));
    put_known(object, "exceptions", stats->totals->exceptions);
    put_known(object, "contentions", stats->totals->contentions);
    put_group(object, "jit", jit_value(stats->totals));
    put_known(object, "threads", stats->threads);
    put_known(object, "cpu_us", stats->totals->cpu_us);
    put_group(object, "descriptors", descriptors);
    put_group(object, "memory", memory_value(stats));
    put(object, "interval", interval_value(stats));
}
