#include "analysis/profile/estimates.h"

enum {
    /* With fewer estimates, their sum says too little. */
    ENOUGH_TO_FIT = 128,
    HALVINGS = 16,
    /* A few estimates are too uncertain to stand for much more than they say. */
    ENOUGH_TO_STRETCH = 32,
    STRETCH_MAX = 2,
};

/* What a correction of 1 does: delays are this part longer, and the fastest bursts stand for this
 * many times more. */
static const double DELAY_RANGE = 0.7, SPEED_RANGE = 24;

/* The largest correction that a wrong guess of the delays explains by itself. */
static const double CREDIBLE = 0.6;

/* A burst counts as fast more and more, as its delay goes from this part of it to all of it. */
static const double FAST_FROM = 0.9;

static double at_most(double value, double limit)
{
    return value < limit ? value : limit;
}

static double delayed_part(const struct cp_burst *burst, double correction)
{
    return (double)burst->delay_ns * (1 + DELAY_RANGE * correction) / (double)burst->running_ns;
}

static double bytes_of(const struct cp_estimates *estimates, const struct cp_estimate *estimate,
                       double correction)
{
    const struct cp_burst *burst = &estimate->burst;
    if (!cp_is_of_burst(burst))
        return estimate->bytes;
    double delayed = delayed_part(burst, correction);
    double undisturbed = 1 - at_most(delayed, FAST_FROM);
    double scale = (double)burst->cycle_ns / (double)burst->running_ns / undisturbed;
    if (delayed > FAST_FROM) {
        double fastness = at_most((delayed - FAST_FROM) / (1 - FAST_FROM), 1);
        if (estimates->has_bare_loops && correction > 0)
            scale *= 1 + SPEED_RANGE * correction * fastness * fastness;
        /* It was no slower than its whole cycle. */
        if (burst->coverage && scale * burst->coverage < 1)
            scale = 1 / burst->coverage;
    }
    /* Not every cycle in which a thread works has a burst, nor does it work for all of one. */
    if (estimates->cpu_ns && estimates->cycle_ns)
        scale *= (double)estimates->cpu_ns / (double)estimates->cycle_ns;
    return estimate->bytes * scale;
}

static enum cp_estimate_group group_of(const struct cp_estimate *estimate)
{
    if (!cp_is_of_burst(&estimate->burst))
        return CP_GROUP_STANDING;
    return estimate->burst.is_large ? CP_GROUP_LARGE : CP_GROUP_BURSTS;
}

static size_t size_of(const struct cp_estimates *estimates, enum cp_estimate_group group)
{
    size_t size = 0;
    CP_FOR_EACH(estimate, &estimates->all)
        size += group_of(estimate) == group;
    return size;
}

static double sum_of(const struct cp_estimates *estimates, enum cp_estimate_group group,
                     double correction)
{
    double sum = 0;
    CP_FOR_EACH(estimate, &estimates->all) {
        if (group_of(estimate) == group)
            sum += bytes_of(estimates, estimate, correction);
    }
    return sum;
}

static double fit_correction(const struct cp_estimates *estimates, uint64_t counted)
{
    double low = -1, high = 1;
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        if (sum_of(estimates, CP_GROUP_BURSTS, middle) < (double)counted)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Fast bursts are stretched only if longer delays cannot explain the count. Otherwise a burst that
 * was fast by chance would take the bytes of all the others. */
static void fit(struct cp_estimates *estimates, uint64_t counted)
{
    estimates->has_bare_loops = false;
    if (sum_of(estimates, CP_GROUP_BURSTS, CREDIBLE) < (double)counted)
        estimates->has_bare_loops = true;
    estimates->correction = fit_correction(estimates, counted);
}

/* Gives what is left of `counted`. Bursts always catch few large objects, so those few stand for
 * all, and the variance tells how little that says. */
static uint64_t share_out(struct cp_estimates *estimates, enum cp_estimate_group group,
                          uint64_t counted)
{
    double correction = group == CP_GROUP_BURSTS ? estimates->correction : 0;
    double sum = sum_of(estimates, group, correction), scale = sum ? (double)counted / sum : 0;
    if (group != CP_GROUP_LARGE && size_of(estimates, group) < ENOUGH_TO_STRETCH)
        scale = at_most(scale, STRETCH_MAX);
    CP_FOR_EACH(estimate, &estimates->all) {
        if (group_of(estimate) != group)
            continue;
        double exact = bytes_of(estimates, estimate, correction) * scale;
        uint64_t bytes = cp_min((uint64_t)exact + 1, counted);
        estimate->bytes = (double)bytes;
        counted -= bytes;
    }
    return counted;
}

uint64_t cp_estimates_scale(struct cp_estimates *estimates)
{
    const uint64_t *counted = estimates->counted;
    uint64_t large = cp_min(counted[CP_GROUP_LARGE], counted[CP_GROUP_BURSTS]);
    uint64_t small = counted[CP_GROUP_BURSTS] - large;
    size_t size = size_of(estimates, CP_GROUP_BURSTS);
    if (size >= ENOUGH_TO_FIT || (size && !estimates->correction))
        fit(estimates, small);
    return share_out(estimates, CP_GROUP_STANDING, counted[CP_GROUP_STANDING]) +
           share_out(estimates, CP_GROUP_BURSTS, small) +
           share_out(estimates, CP_GROUP_LARGE, large);
}

/* The hits of one burst are neighbours, and are not independent of one another. */
double cp_estimates_variance(const struct cp_estimates *estimates)
{
    double variance = 0, of_burst = 0;
    const struct cp_burst *last = NULL;
    CP_FOR_EACH(estimate, &estimates->all) {
        const struct cp_burst *burst = &estimate->burst;
        if (!cp_is_of_burst(burst))
            continue;
        if (last && (burst->cycle_ns != last->cycle_ns || burst->running_ns != last->running_ns)) {
            variance += of_burst * of_burst;
            of_burst = 0;
        }
        of_burst += estimate->bytes;
        last = burst;
    }
    return variance + of_burst * of_burst;
}

bool cp_estimate_is_rough(const struct cp_estimates *estimates, const struct cp_estimate *estimate)
{
    return cp_is_of_burst(&estimate->burst) &&
           delayed_part(&estimate->burst, estimates->correction) > FAST_FROM;
}

void cp_estimates_clear(struct cp_estimates *estimates)
{
    estimates->all.count = 0;
    memset(estimates->counted, 0, sizeof(estimates->counted));
    estimates->cpu_ns = estimates->cycle_ns = 0;
}
