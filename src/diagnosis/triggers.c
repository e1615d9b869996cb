#include "diagnosis/triggers.h"

#include <string.h>

#include "print/print.h"

enum {
    SECOND = 1000 * 1000,
    MINUTE = 60 * SECOND,
    LONGEST_REST = 64, /* in cool-downs */
    LONGEST_BACKOFF = 5 * MINUTE,
    LONGEST_WAIT_FOR_COST = 30 * MINUTE,
};

/* The first wait after a check that found nothing, and how many times its cost the wait must be. */
static const struct {
    uint64_t first_us, cost_factor;
} BACKOFFS[] = {
    [CP_SIGN_FAINT] = {30 * SECOND, 1000},
    [CP_SIGN_CLEAR] = {2 * SECOND, 50},
};

enum truth {
    UNKNOWN,
    MET,
    UNMET,
};

static enum truth truth_of(bool is_met)
{
    return is_met ? MET : UNMET;
}

static uint64_t known_or(uint64_t number, uint64_t otherwise)
{
    return number == CLRPEEK_UNKNOWN ? otherwise : number;
}

/* ---- Levels ---- */

/* Memory that has gone to swap is no less used. */
static uint64_t memory_of(const struct clrpeek_stats *stats)
{
    if (stats->resident_bytes == CLRPEEK_UNKNOWN)
        return CLRPEEK_UNKNOWN;
    return stats->resident_bytes + known_or(stats->swapped_bytes, 0);
}

/* The young generations fill and empty all the time, which is no growth. */
static uint64_t old_heap_of(const struct clrpeek_stats *stats)
{
    if (stats->heap_bytes == CLRPEEK_UNKNOWN)
        return CLRPEEK_UNKNOWN;
    return stats->heap_bytes - cp_min(known_or(stats->young_bytes, 0), stats->heap_bytes);
}

static enum truth judge_level(struct cp_trigger *trigger, uint64_t level, uint64_t limit)
{
    const struct cp_condition *condition = &trigger->condition;
    if (level == CLRPEEK_UNKNOWN || (condition->percent && limit == CLRPEEK_UNKNOWN))
        return UNKNOWN;
    trigger->watching.level = level;
    trigger->watching.limit = limit;
    return truth_of(condition->percent ? cp_percent(level, limit) > condition->percent
                                       : level > condition->amount);
}

/* The kernel kills by what the whole cgroup uses. */
static enum truth judge_memory(struct cp_trigger *trigger, const struct clrpeek_stats *stats)
{
    if (trigger->condition.percent && stats->cgroup_limit != CLRPEEK_UNKNOWN)
        return judge_level(trigger, stats->cgroup_bytes, stats->cgroup_limit);
    return judge_level(trigger, memory_of(stats), stats->machine_bytes);
}

/* During a run the level is compared with where that began from, so that the hold is not added to
 * the time in which it has to grow. */
static enum truth judge_growth(struct cp_trigger *trigger, uint64_t level)
{
    struct cp_watching *watching = &trigger->watching;
    if (level == CLRPEEK_UNKNOWN)
        return UNKNOWN;
    uint64_t width = cp_max(trigger->condition.window_us / (CP_GROWTH_BUCKETS - 1), 1);
    uint64_t bucket = watching->now_us / width;
    for (uint64_t i = 0; i < cp_min(bucket - watching->bucket, CP_GROWTH_BUCKETS); i++)
        watching->lowest[(bucket - i) % CP_GROWTH_BUCKETS] = 0;
    watching->bucket = bucket;
    uint64_t *own = &watching->lowest[bucket % CP_GROWTH_BUCKETS];
    *own = cp_min(*own ?: UINT64_MAX, cp_max(level, 1));

    bool is_in_hold =
        watching->readings && watching->now_us >= trigger->fired_us + trigger->rest_us;
    uint64_t base = is_in_hold ? watching->limit : level;
    for (size_t i = 0; i < CP_GROWTH_BUCKETS; i++)
        base = cp_min(base, watching->lowest[i] ?: UINT64_MAX);
    watching->level = level;
    watching->limit = base;
    return truth_of(level - cp_min(base, level) > trigger->condition.amount);
}

/* More is queued than the idle workers will take, and they are the fewer. Where the workers are not
 * counted, any queue is a sign. */
static enum truth judge_pool(const struct clrpeek_stats *stats)
{
    if (stats->pool_queued == CLRPEEK_UNKNOWN)
        return UNKNOWN;
    if (stats->pool_threads == CLRPEEK_UNKNOWN)
        return truth_of(stats->pool_queued);
    uint64_t idle = stats->pool_threads - cp_min(stats->pool_busy, stats->pool_threads);
    return truth_of(stats->pool_queued > idle && stats->pool_busy > cp_max(idle, 1));
}

static void extend_run(struct cp_trigger *trigger, enum truth truth)
{
    struct cp_watching *watching = &trigger->watching;
    watching->is_met = truth == MET;
    if (truth == UNMET)
        cp_trigger_end_run(trigger);
    if (truth == MET && !watching->readings++)
        watching->began_us = watching->now_us;
}

/* ---- Shares of time ---- */

/* These come in bursts. A run goes on through a dip while half of its intervals, and its mean, are
 * above the line. */
static void observe_share(struct cp_trigger *trigger, uint64_t used_us, uint64_t interval_us)
{
    struct cp_watching *watching = &trigger->watching;
    double line = trigger->condition.percent;
    watching->is_met = used_us != CLRPEEK_UNKNOWN && cp_percent(used_us, interval_us) > line;
    if (used_us == CLRPEEK_UNKNOWN || (!watching->readings && !watching->is_met))
        return;
    if (!watching->readings++)
        watching->began_us = watching->now_us - cp_min(interval_us, watching->now_us);
    watching->readings_met += watching->is_met;
    watching->used_us += used_us;
    if (2 * watching->readings_met < watching->readings ||
        cp_percent(watching->used_us, cp_trigger_held_us(trigger)) <= line)
        cp_trigger_end_run(trigger);
}

/* ---- Any condition ---- */

void cp_trigger_observe(struct cp_trigger *trigger, const struct clrpeek_stats *stats,
                        enum cp_sign sign)
{
    trigger->watching.now_us = stats->clock_us;
    trigger->watching.sign = trigger->condition.kind == CP_WHEN_STARVATION ? CP_SIGN_CLEAR : sign;
    uint64_t memory_limit = known_or(stats->cgroup_limit, stats->machine_bytes);
    const struct clrpeek_totals *change = stats->change;
    switch (trigger->condition.kind) {
    case CP_WHEN_MEMORY:
        extend_run(trigger, judge_memory(trigger, stats));
        break;
    case CP_WHEN_HEAP:
        extend_run(trigger, judge_level(trigger, stats->heap_bytes,
                                        known_or(stats->heap_limit, memory_limit)));
        break;
    case CP_WHEN_DESCRIPTORS:
        extend_run(trigger, judge_level(trigger, stats->descriptors, stats->descriptor_limit));
        break;
    case CP_WHEN_MEMORY_GROWTH:
        extend_run(trigger, judge_growth(trigger, memory_of(stats)));
        break;
    case CP_WHEN_HEAP_GROWTH:
        extend_run(trigger, judge_growth(trigger, old_heap_of(stats)));
        break;
    case CP_WHEN_CPU:
        observe_share(trigger, change ? change->cpu_us : CLRPEEK_UNKNOWN, stats->interval_us);
        break;
    case CP_WHEN_GC:
        observe_share(trigger, change ? change->pause_us : CLRPEEK_UNKNOWN, stats->interval_us);
        break;
    case CP_WHEN_STARVATION:
        extend_run(trigger, judge_pool(stats));
        break;
    case CP_WHEN_DEADLOCK:
    case CP_WHEN_REQUEST_AGE:
        extend_run(trigger, truth_of(sign != CP_SIGN_NONE));
        break;
    }
}

bool cp_trigger_is_due(const struct cp_trigger *trigger)
{
    const struct cp_watching *watching = &trigger->watching;
    const struct cp_backoff *backoff = &watching->backoffs[watching->sign];
    uint64_t hold_us = trigger->condition.kind >= CP_WHEN_DEADLOCK ? 0 : trigger->hold_us;
    return watching->is_met && cp_trigger_held_us(trigger) >= hold_us &&
           watching->now_us >= trigger->fired_us + trigger->rest_us &&
           watching->now_us >= backoff->checked_us + backoff->wait_us;
}

void cp_trigger_end_run(struct cp_trigger *trigger)
{
    struct cp_watching *watching = &trigger->watching;
    watching->readings = watching->readings_met = watching->used_us = 0;
    watching->is_met = false;
}

void cp_trigger_fire(struct cp_trigger *trigger)
{
    struct cp_watching *watching = &trigger->watching;
    bool came_back =
        trigger->rest_us && watching->now_us - trigger->fired_us < 2 * trigger->rest_us;
    trigger->rest_us = came_back ? cp_min(2 * trigger->rest_us, LONGEST_REST * trigger->cooldown_us)
                                 : trigger->cooldown_us;
    trigger->fired_us = watching->now_us;
    memset(watching->lowest, 0, sizeof(watching->lowest));
    memset(watching->backoffs, 0, sizeof(watching->backoffs));
    cp_trigger_end_run(trigger);
}

void cp_trigger_dismiss(struct cp_trigger *trigger, uint64_t cost_us)
{
    struct cp_watching *watching = &trigger->watching;
    /* A check for a clear sign has looked at what the faint ones stand for, too. */
    for (enum cp_sign sign = CP_SIGN_FAINT; sign <= watching->sign; sign++) {
        struct cp_backoff *backoff = &watching->backoffs[sign];
        bool is_in_series = watching->now_us - backoff->checked_us < 2 * backoff->wait_us + MINUTE;
        uint64_t doubled = is_in_series ? cp_min(2 * backoff->wait_us, LONGEST_BACKOFF) : 0;
        uint64_t for_cost = cp_min(BACKOFFS[sign].cost_factor * cost_us, LONGEST_WAIT_FOR_COST);
        backoff->wait_us = cp_max(cp_max(doubled, for_cost), BACKOFFS[sign].first_us);
        backoff->checked_us = watching->now_us;
    }
    cp_trigger_end_run(trigger);
}

static void explain_level(const struct cp_trigger *trigger, const char *subject, char *reason)
{
    const struct cp_watching *watching = &trigger->watching;
    struct cp_short_text (*spell)(uint64_t) =
        trigger->condition.kind == CP_WHEN_DESCRIPTORS ? cp_count_text : cp_size_text;
    struct cp_short_text held = cp_duration_text(cp_trigger_held_us(trigger) / 1000);
    if (trigger->condition.percent)
        snprintf(reason, CP_REASON_SIZE,
                 "%s is %s, which is %.0f%% of the limit of %s, and has been above %g%% for %s.",
                 subject, spell(watching->level).text, cp_percent(watching->level, watching->limit),
                 spell(watching->limit).text, trigger->condition.percent, held.text);
    else
        snprintf(reason, CP_REASON_SIZE, "%s is %s, and has been above %s for %s.", subject,
                 spell(watching->level).text, spell(trigger->condition.amount).text, held.text);
}

void cp_trigger_explain(const struct cp_trigger *trigger, char reason[CP_REASON_SIZE])
{
    const struct cp_watching *watching = &trigger->watching;
    enum cp_condition_kind kind = trigger->condition.kind;
    uint64_t held_us = cp_trigger_held_us(trigger);
    if (kind == CP_WHEN_MEMORY)
        explain_level(trigger, "The memory in use", reason);
    else if (kind == CP_WHEN_HEAP)
        explain_level(trigger, "The heap", reason);
    else if (kind == CP_WHEN_DESCRIPTORS)
        explain_level(trigger, "The number of descriptors", reason);
    else if (kind == CP_WHEN_CPU)
        snprintf(reason, CP_REASON_SIZE, "It has used %.0f%% of a CPU for %s.",
                 cp_percent(watching->used_us, held_us), cp_duration_text(held_us / 1000).text);
    else if (kind == CP_WHEN_GC)
        snprintf(reason, CP_REASON_SIZE, "%.0f%% of the time has gone to collections for %s.",
                 cp_percent(watching->used_us, held_us), cp_duration_text(held_us / 1000).text);
    else
        snprintf(reason, CP_REASON_SIZE, "%s grew from %s to %s within %s.",
                 kind == CP_WHEN_HEAP_GROWTH ? "The old part of the heap" : "The memory in use",
                 cp_size_text(watching->limit).text, cp_size_text(watching->level).text,
                 cp_duration_text((trigger->condition.window_us + held_us) / 1000).text);
}
