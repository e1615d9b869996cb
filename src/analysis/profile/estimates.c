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
static const double DELAY_RANGE = 0.5, SPEED_RANGE = 32;

/* A burst counts as fast more and more, as its delay goes from this part of it to all of it. */
static const double FAST_FROM = 0.85;

static double at_most(double value, double limit)
{
    return value < limit ? value : limit;
}

static double delayed_part(const struct cp_burst *burst)
{
    return (double)burst->delay_ns / (double)burst->running_ns;
}

static double bytes_of(const struct cp_estimates *estimates, const struct cp_estimate *estimate,
                       double correction)
{
    const struct cp_burst *burst = &estimate->burst;
    if (!cp_is_of_burst(burst))
        return estimate->bytes;
    double delayed = delayed_part(burst);
    double undisturbed = 1 - at_most(delayed * (1 + DELAY_RANGE * correction), FAST_FROM);
    double scale = (double)burst->cycle_ns / (double)burst->running_ns / undisturbed;
    if (delayed > FAST_FROM) {
        double fastness = at_most((delayed - FAST_FROM) / (1 - FAST_FROM), 1);
        scale *= correction > 0 ? 1 + SPEED_RANGE * correction * fastness * fastness : 1;
        /* It was no slower than its whole cycle. */
        if (burst->coverage && scale * burst->coverage < 1)
            scale = 1 / burst->coverage;
    }
    /* Not every cycle in which a thread works has a burst, nor does it work for all of one. */
    if (estimates->cpu_ns && estimates->cycle_ns)
        scale *= (double)estimates->cpu_ns / (double)estimates->cycle_ns;
    return estimate->bytes * scale;
}

/* Of those that are counted apart, or of the others. */
static double sum_of(const struct cp_estimates *estimates, bool apart, double correction)
{
    double sum = 0;
    CP_FOR_EACH(estimate, &estimates->all) {
        if (estimate->burst.is_counted_apart == apart)
            sum += bytes_of(estimates, estimate, correction);
    }
    return sum;
}

static double fit_correction(const struct cp_estimates *estimates, uint64_t counted)
{
    double low = -1, high = 1;
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        if (sum_of(estimates, false, middle) < (double)counted)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Gives what is left of `counted`. */
static uint64_t share_out(struct cp_estimates *estimates, bool apart, uint64_t counted)
{
    double correction = apart ? 0 : estimates->correction;
    double sum = sum_of(estimates, apart, correction), scale = sum ? (double)counted / sum : 0;
    if (estimates->all.count < ENOUGH_TO_STRETCH)
        scale = at_most(scale, STRETCH_MAX);
    CP_FOR_EACH(estimate, &estimates->all) {
        if (estimate->burst.is_counted_apart != apart)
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
    uint64_t apart = cp_min(estimates->counted_apart, estimates->counted);
    uint64_t others = estimates->counted - apart;
    size_t of_bursts = 0;
    CP_FOR_EACH(estimate, &estimates->all)
        of_bursts += cp_is_of_burst(&estimate->burst);
    if (of_bursts >= ENOUGH_TO_FIT || (of_bursts && !estimates->correction))
        estimates->correction = fit_correction(estimates, others);
    return share_out(estimates, true, apart) + share_out(estimates, false, others);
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

bool cp_estimate_is_rough(const struct cp_estimate *estimate)
{
    return cp_is_of_burst(&estimate->burst) && delayed_part(&estimate->burst) > FAST_FROM;
}

void cp_estimates_clear(struct cp_estimates *estimates)
{
    estimates->all.count = 0;
    estimates->counted = estimates->counted_apart = estimates->cpu_ns = estimates->cycle_ns = 0;
}
