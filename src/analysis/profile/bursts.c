#include "analysis/profile/bursts.h"

#include <errno.h>

#include "target/sampling/descriptors.h"

enum {
    INTERVAL_MAX = 100 * CP_MILLISECOND,
    /* A sleep lasts longer than was asked, by the timer's slack and the time to wake up. */
    OVERSLEEP = 70 * CP_MICROSECOND,
    SHORTEST_BURST = 30 * CP_MICROSECOND + OVERSLEEP,
    STEPS_REMEMBERED = 16,
    MEMORY = 250 * CP_MILLISECOND,

    /* Each watchpoint has a ring in locked memory. Threads that have yet to allocate get one only
     * while there are few, and one that has rested this long gives way to another. */
    RING_SIZE = 512 << 10,
    EAGER_MAX = 16,
    OPEN_MAX = 128,
    REST = CP_SECOND,
    RETRY = 100 * CP_MILLISECOND,
    CALM_BURSTS = 8,

    /* Loading and clearing a debug register, at a switch of threads, costs this part of a hit. */
    TURNS_PER_HIT = 4,
    LARGE_OBJECT = 85000,
    HUGE_BUFFERS = 16,
};

/* Between steps, on average, unless even short bursts cost too much. */
static const uint64_t INTERVALS[CP_COUNTER_KINDS] = {
    [CP_COUNTER_SMALL] = 4 * (uint64_t)CP_MILLISECOND,
    [CP_COUNTER_LARGE] = 12 * (uint64_t)CP_MILLISECOND,
};

/* The part of one core that the target may lose. The kinds share it by their bytes. */
static const double BUDGET = 0.008, LEAST_SHARE = 0.1;
static const double LEAST_CORES = 0.5;

/* Where an armed watchpoint slows copies: what clearing each new byte costs more, as measured on an
 * AMD EPYC, and an allowance for the program's own copying, as a part of its CPU time. */
static const double CLEARING_NS = 0.25, COPYING_SHARE = 0.02;

/* What copying a stack and an interrupt cost the thread, in hits. Arming and disarming are one
 * interrupt each, about half of which falls inside the burst. These are first guesses, which the
 * estimates correct from the counted bytes. */
static const double STACK_COST = 1, INTERRUPT_COST = 1.25;

/* They are prime, so as not to keep step with a loop, or with refunds at every other hit. */
static const unsigned PERIODS[] = {1, 3, 7, 17, 37, 79};

static struct cp_counter_watch *watch_of(const struct cp_bursts *bursts,
                                         struct cp_listed_thread *thread)
{
    return &cp_watched_thread_of(thread)->watches[bursts->kind];
}

static bool was_armed_to_stand(const struct cp_counter_watch *watch)
{
    return !watch->length_ns;
}

static uint64_t usual_bytes(const struct cp_bursts *bursts)
{
    return bursts->kind == CP_COUNTER_LARGE ? LARGE_OBJECT : bursts->allocators->ops->buffer_size;
}

static uint64_t take(struct cp_bursts *bursts, struct cp_listed_thread *thread)
{
    uint64_t gain =
        cp_allocators_take(bursts->allocators, cp_allocating_thread_of(thread), bursts->kind);
    struct cp_counter_watch *watch = watch_of(bursts, thread);
    if (gain)
        watch->active_ns = cp_now();
    bursts->recent_bytes += (double)gain;
    if (!cp_watchpoint_is_open(&watch->watchpoint))
        watch->unwatched += gain;
    else if (watch->is_armed && was_armed_to_stand(watch))
        bursts->estimates.counted[CP_GROUP_STANDING] += gain;
    else
        bursts->estimates.counted[CP_GROUP_BURSTS] += gain;
    return gain;
}

/* ---- Who is watched ---- */

static void close_watch(struct cp_counter_watch *watch)
{
    cp_watchpoint_close(&watch->watchpoint);
    watch->is_armed = false;
}

static bool open_watch(struct cp_bursts *bursts, struct cp_listed_thread *thread)
{
    struct cp_counter_watch *watch = watch_of(bursts, thread);
    const struct cp_watchpoint_terms terms = {
        thread->tid, cp_allocating_thread_of(thread)->at.counters[bursts->kind],
        PERIODS[watch->level], RING_SIZE,
        bursts->kind == CP_COUNTER_SMALL && bursts->allocators->ops->has_refunds};
    struct clrpeek_error error;
    struct cp_switch_log *switches = &cp_watched_thread_of(thread)->switches;
    cp_status status =
        switches->ring ? CLRPEEK_OK : cp_switch_log_open(switches, thread->tid, &error);
    if (!status)
        status = cp_watchpoint_open(&watch->watchpoint, terms, &error);
    if (status && error.os_error != ESRCH)
        bursts->refusal = error;
    watch->tried_ns = status ? cp_now() : 0;
    return !status;
}

static bool make_room(struct cp_bursts *bursts)
{
    struct cp_counter_watch *idlest = NULL;
    CP_FOR_EACH(thread, &bursts->allocators->roster.threads) {
        struct cp_counter_watch *watch = watch_of(bursts, *thread);
        if (cp_watchpoint_is_open(&watch->watchpoint) &&
            (!idlest || watch->active_ns < idlest->active_ns))
            idlest = watch;
    }
    if (!idlest || cp_now() - idlest->active_ns < REST)
        return false;
    close_watch(idlest);
    bursts->open_count--;
    return true;
}

/* Each watchpoint has two descriptors at most, for each of two kinds, and the roster has half. */
static size_t count_places(void)
{
    return cp_min((size_t)cp_descriptor_ceiling() / 8, OPEN_MAX);
}

static void offer_watch(struct cp_bursts *bursts, struct cp_listed_thread *thread, bool is_active)
{
    struct cp_counter_watch *watch = watch_of(bursts, thread);
    bool is_eager = bursts->open_count < EAGER_MAX && !watch->tried_ns;
    if (!(is_active || is_eager) || cp_now() - watch->tried_ns < RETRY)
        return;
    watch->level = 0;
    bool has_place = bursts->open_count < bursts->places;
    if (!has_place && is_active)
        cp_error_set(&bursts->refusal, CLRPEEK_LIMIT, "at most %zu threads are watched at a time",
                     bursts->places);
    if ((has_place && open_watch(bursts, thread)) ||
        (is_active && make_room(bursts) && open_watch(bursts, thread)))
        bursts->open_count++;
}

void cp_bursts_review(struct cp_bursts *bursts, struct cp_schedstat use)
{
    struct cp_roster *roster = &bursts->allocators->roster;
    bursts->places = bursts->places ?: count_places();
    bursts->recent_turns += (double)use.turns;
    bursts->recent_cpu_ns += (double)use.cpu_ns;
    bursts->estimates.cpu_ns += bursts->is_standing ? 0 : use.cpu_ns;
    bursts->open_count = 0;
    CP_FOR_EACH(thread, &roster->threads) {
        const struct cp_allocator *at = &cp_allocating_thread_of(*thread)->at;
        struct cp_counter_watch *watch = watch_of(bursts, *thread);
        if (!at->seal || at->counters[bursts->kind] != watch->watchpoint.terms.address)
            close_watch(watch);
        bursts->open_count += cp_watchpoint_is_open(&watch->watchpoint);
    }
    CP_FOR_EACH(thread, &roster->threads) {
        const struct cp_allocator *at = &cp_allocating_thread_of(*thread)->at;
        if (at->seal && at->counters[bursts->kind] &&
            !cp_watchpoint_is_open(&watch_of(bursts, *thread)->watchpoint))
            offer_watch(bursts, *thread, take(bursts, *thread));
    }
}

/* ---- For how much of the time ---- */

/* A program that uses less than a core has less to lose it from, down to a point. */
static double budget_of(const struct cp_bursts *bursts)
{
    double cores = bursts->recent_cpu_ns / bursts->recent_ns;
    cores = cores < LEAST_CORES ? LEAST_CORES : cores;
    double share = (bursts->recent_bytes + 1) / (bursts->recent_all_bytes + 2);
    share = LEAST_SHARE + (1 - 2 * LEAST_SHARE) * (share < 1 ? share : 1);
    return BUDGET * share * (cores < 1 ? cores : 1);
}

static double choose_duty(struct cp_bursts *bursts, uint64_t passed_ns)
{
    double passed = (double)passed_ns;
    bursts->recent_ns += passed;
    bursts->recent_all_bytes += (double)(bursts->allocators->taken - bursts->taken);
    bursts->taken = bursts->allocators->taken;
    double drag_ns = 0;
    if (bursts->costs.slows_copies)
        drag_ns = bursts->recent_all_bytes * CLEARING_NS + bursts->recent_cpu_ns * COPYING_SHARE;
    bursts->drag = drag_ns < bursts->recent_cpu_ns ? drag_ns / bursts->recent_cpu_ns : 0;

    double hits_per_byte =
        (bursts->burst_hits + 1) / (bursts->burst_bytes + (double)usual_bytes(bursts));
    double hits = bursts->recent_bytes * hits_per_byte + bursts->recent_turns / TURNS_PER_HIT;
    double hits_ns = hits * (1 + STACK_COST) * (double)bursts->costs.hit_ns;
    double cost = (hits_ns + drag_ns) / bursts->recent_ns;

    double kept = MEMORY / (MEMORY + passed);
    bursts->recent_ns *= kept;
    bursts->recent_bytes *= kept;
    bursts->recent_turns *= kept;
    bursts->recent_cpu_ns *= kept;
    bursts->recent_all_bytes *= kept;
    bursts->burst_bytes *= kept;
    bursts->burst_hits *= kept;
    double budget = budget_of(bursts);
    return cost > budget ? budget / cost : 1;
}

/* By what steps have really cost, since a burst that we are late to end goes on for longer. */
static uint64_t choose_interval(struct cp_bursts *bursts)
{
    double cost = (double)bursts->step_delay_ns;
    bursts->step_delay_ns = 0;
    bursts->step_cost += (cost - bursts->step_cost) / STEPS_REMEMBERED;
    uint64_t interval = (uint64_t)(bursts->step_cost / budget_of(bursts));
    uint64_t least = INTERVALS[bursts->kind];
    return bursts->is_standing ? least : cp_min(cp_max(interval, least), INTERVAL_MAX);
}

/* ---- Taking in the hits ---- */

/* The period is the shortest with which the allowance seldom runs out too soon. */
static void adapt(struct cp_bursts *bursts, struct cp_listed_thread *thread, uint64_t hits,
                  bool was_cut_short)
{
    struct cp_counter_watch *watch = watch_of(bursts, thread);
    unsigned level = watch->level;
    bool is_calm = level && hits < PERIODS[level - 1] * watch->watchpoint.allowance;
    if (was_armed_to_stand(watch) && !bursts->is_standing)
        watch->level = 0;
    else if (was_cut_short)
        watch->level += level + 1 < CP_COUNT_OF(PERIODS);
    else if (is_calm && hits && ++watch->calm_bursts == CALM_BURSTS)
        watch->level--;
    if (was_cut_short || watch->level != level)
        watch->calm_bursts = 0;
    if (watch->level == level && !cp_watchpoint_is_spent(&watch->watchpoint))
        return;
    close_watch(watch);
    bursts->open_count -= !open_watch(bursts, thread);
}

/* A huge object is counted once it has been cleared. So it is that work, and not the quick hits
 * that may fill the rest of its burst, which has made it harder to catch. */
static void set_burst(const struct cp_bursts *bursts, struct cp_burst burst, struct cp_hit *first,
                      struct cp_hit *end, uint64_t period)
{
    for (struct cp_hit *hit = first; hit < end; hit++) {
        double size = hit->bytes / (double)period;
        hit->burst = burst;
        hit->burst.is_large = bursts->large.space.used && size >= (double)bursts->large.space.least;
        if (size < (double)(HUGE_BUFFERS * usual_bytes(bursts)))
            continue;
        uint64_t clearing_ns = bursts->costs.slows_copies ? (uint64_t)(size * CLEARING_NS) : 0;
        hit->burst.delay_ns = cp_min(bursts->costs.hit_ns + clearing_ns, burst.running_ns * 2 / 3);
    }
}

/* Appends a watchpoint's hits. `gain` is the counter's in the cycle. If a standing watch's
 * allowance ran out, its samples stand for all of that. */
static bool collect(struct cp_bursts *bursts, struct cp_counter_watch *watch, struct cp_burst burst,
                    uint64_t gain, struct cp_hits *hits)
{
    size_t first = hits->all.count;
    uint64_t before = watch->watchpoint.samples;
    bool is_whole = cp_hits_collect(hits, &watch->watchpoint, usual_bytes(bursts));
    uint64_t count = (watch->watchpoint.samples - before) * watch->watchpoint.terms.period;
    double bytes = 0;
    for (size_t i = first; i < hits->all.count; i++)
        bytes += hits->all.items[i].bytes *= (double)watch->watchpoint.terms.period;
    bursts->burst_hits += (double)count;
    bursts->burst_bytes += bytes;
    bool was_cut = cp_watchpoint_is_spent(&watch->watchpoint) && bytes && bytes < (double)gain;
    double scale = was_cut && !cp_is_of_burst(&burst) ? (double)gain / bytes : 1;
    burst.coverage = cp_is_of_burst(&burst) && gain ? bytes / (double)gain : 0;
    if (hits->all.count > first)
        set_burst(bursts, burst, hits->all.items + first, hits->all.items + hits->all.count,
                  watch->watchpoint.terms.period);
    for (size_t i = first; i < hits->all.count; i++)
        hits->all.items[i].bytes *= scale;
    return is_whole;
}

static bool drain_standing(struct cp_bursts *bursts, struct cp_listed_thread *thread, uint64_t gain,
                           struct cp_hits *hits)
{
    struct cp_counter_watch *watch = watch_of(bursts, thread);
    struct cp_watchpoint *watchpoint = &watch->watchpoint;
    uint64_t before = watchpoint->samples;
    bool is_whole = collect(bursts, watch, (struct cp_burst){0}, gain, hits);
    if (!bursts->is_standing || !cp_watchpoint_renew(watchpoint)) {
        cp_watchpoint_disarm(watchpoint);
        is_whole &= collect(bursts, watch, (struct cp_burst){0}, 0, hits);
        watch->is_armed = false;
    }
    /* With a long period, a step may well have hits and no sample. */
    uint64_t count = cp_max((watchpoint->samples - before) * watchpoint->terms.period, 1);
    adapt(bursts, thread, count, cp_watchpoint_is_spent(watchpoint));
    return is_whole;
}

/* A thread that has not run for long enough stays armed, unless `must_end`. */
static bool end_burst(struct cp_bursts *bursts, struct cp_listed_thread *thread, bool must_end,
                      struct cp_hits *hits)
{
    struct cp_counter_watch *watch = watch_of(bursts, thread);
    struct cp_watchpoint *watchpoint = &watch->watchpoint;
    cp_watchpoint_disarm(watchpoint);
    uint64_t count = watchpoint->hits, running = watchpoint->running_ns;
    bool is_spent = cp_watchpoint_is_spent(watchpoint), is_short = running < watch->length_ns / 2;
    if (is_short && !is_spent && !must_end) {
        cp_watchpoint_arm(watchpoint);
        return true;
    }
    double stacks = (double)count / (double)watchpoint->terms.period;
    double hits_cost = ((double)count + stacks * STACK_COST) * (double)bursts->costs.hit_ns;
    uint64_t delay = (uint64_t)(hits_cost + INTERRUPT_COST * (double)bursts->costs.hit_ns);
    bursts->step_delay_ns += delay + (uint64_t)(INTERRUPT_COST * (double)bursts->costs.hit_ns);
    bursts->step_delay_ns += (uint64_t)(bursts->drag * (double)running);
    bursts->estimates.cycle_ns += watch->cycle_ns;
    const struct cp_burst burst = {watch->cycle_ns, cp_max(running, CP_MICROSECOND),
                                   .delay_ns = delay};
    bool is_whole = collect(bursts, watch, burst, watch->gain, hits);
    watch->is_armed = false;
    adapt(bursts, thread, count, is_spent && is_short);
    return is_whole;
}

/* ---- Steps ---- */

/* `length_ns` is 0 for a standing watch. */
static void arm(struct cp_counter_watch *watch, uint64_t length_ns, uint64_t cycle_ns)
{
    if (watch->is_armed || !cp_watchpoint_is_open(&watch->watchpoint))
        return;
    cp_watchpoint_arm(&watch->watchpoint);
    watch->is_armed = true;
    watch->length_ns = length_ns;
    watch->cycle_ns = cycle_ns;
}

/* Brings a thread's count up to date, and takes in the hits that have come meanwhile. */
static bool catch_up(struct cp_bursts *bursts, struct cp_listed_thread *thread,
                     struct cp_hits *hits)
{
    struct cp_counter_watch *watch = watch_of(bursts, thread);
    if (!cp_watchpoint_is_open(&watch->watchpoint))
        return true;
    uint64_t gain = take(bursts, thread);
    bool is_whole = true;
    if (watch->is_armed && !was_armed_to_stand(watch) && (gain || bursts->is_standing))
        is_whole = end_burst(bursts, thread, bursts->is_standing, hits);
    else if (watch->is_armed && was_armed_to_stand(watch) && (gain || !bursts->is_standing))
        is_whole = drain_standing(bursts, thread, gain, hits);
    if (bursts->is_standing)
        arm(watch, 0, 0);
    return is_whole;
}

bool cp_bursts_flush(struct cp_bursts *bursts, struct cp_hits *hits)
{
    bool is_whole = true;
    CP_FOR_EACH(thread, &bursts->allocators->roster.threads)
        is_whole &= catch_up(bursts, *thread, hits);
    uint64_t large =
        cp_large_bytes_take(&bursts->large, &bursts->allocators->roster.process->source.memory,
                            bursts->allocators->taken);
    bursts->estimates.counted[CP_GROUP_LARGE] += bursts->is_standing ? 0 : large;
    return is_whole;
}

static bool run_burst(struct cp_bursts *bursts, uint64_t length_ns, uint64_t cycle_ns,
                      struct cp_hits *hits)
{
    struct cp_roster *roster = &bursts->allocators->roster;
    bool has_any = false, is_whole = true;
    CP_FOR_EACH(thread, &roster->threads) {
        struct cp_counter_watch *watch = watch_of(bursts, *thread);
        watch->is_fresh = !watch->is_armed && cp_watchpoint_is_open(&watch->watchpoint) &&
                          cp_switch_log_is_at_work(&cp_watched_thread_of(*thread)->switches);
        if (watch->is_fresh) {
            watch->gain = take(bursts, *thread);
            arm(watch, length_ns, cycle_ns);
        }
        has_any |= watch->is_fresh;
    }
    if (has_any)
        cp_nap(length_ns - OVERSLEEP);
    CP_FOR_EACH(thread, &roster->threads) {
        if (watch_of(bursts, *thread)->is_fresh)
            is_whole &= end_burst(bursts, *thread, false, hits);
    }
    return is_whole;
}

bool cp_bursts_step(struct cp_bursts *bursts, struct cp_hits *hits)
{
    uint64_t now = cp_now(), interval = INTERVALS[bursts->kind];
    uint64_t cycle = bursts->stepped_ns ? now - bursts->stepped_ns : interval;
    bursts->stepped_ns = now;
    double duty = choose_duty(bursts, cycle);
    uint64_t length = cp_max((uint64_t)(duty * (double)interval), SHORTEST_BURST);
    /* A standing watch has seen the time until now. */
    bool bursts_now = duty < 1 && !bursts->is_standing;
    bursts->is_standing = duty == 1;
    bool is_whole = !bursts_now || run_burst(bursts, length, cycle, hits);
    bursts->due_ns = now + cp_meter_jitter(choose_interval(bursts));
    return cp_bursts_flush(bursts, hits) && is_whole;
}
