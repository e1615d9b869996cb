#include "analysis/profile/estimates.h"

enum {
    /* With fewer estimates, their sum says too little. */
    ENOUGH_TO_FIT = 128,
    HALVINGS = 16,
    SPEED_MAX = 64,
    /* A few estimates are too uncertain to stand for much more than they say. */
    ENOUGH_TO_STRETCH = 32,
    STRETCH_MAX = 2,
};

/* A burst counts as fast more and more, as hits take from the first part of it to the second. */
static const double FAST_FROM = 0.7, FAST_ABOVE = 1;

static double bytes_of(const struct cp_estimates *estimates, const struct cp_estimate *estimate,
                       double speed)
{
    const struct cp_burst *burst = &estimate->burst;
    if (!burst->running_ns)
        return estimate->bytes;
    double running = (double)burst->running_ns;
    double delayed = (double)burst->delay_ns / running;
    double scale = (double)burst->cycle_ns / running;
    if (delayed <= FAST_FROM) {
        scale /= 1 - delayed;
    } else {
        double fastness =
            delayed < FAST_ABOVE ? (delayed - FAST_FROM) / (FAST_ABOVE - FAST_FROM) : 1;
        scale *= (1 + speed * fastness * fastness) / (1 - FAST_FROM);
        /* It was no slower than its whole cycle. */
        if (burst->coverage && scale * burst->coverage < 1)
            scale = 1 / burst->coverage;
    }
    /* Not every cycle in which a thread works has a burst, nor does it work for all of one. */
    if (estimates->cpu_ns && estimates->cycle_ns)
        scale *= (double)estimates->cpu_ns / (double)estimates->cycle_ns;
    return estimate->bytes * scale;
}

static double sum_of(const struct cp_estimates *estimates, double speed)
{
    double sum = 0;
    CP_FOR_EACH(estimate, &estimates->all)
        sum += bytes_of(estimates, estimate, speed);
    return sum;
}

static double fit_speed(const struct cp_estimates *estimates)
{
    double low = 0, high = SPEED_MAX;
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        if (sum_of(estimates, middle) < (double)estimates->counted)
            low = middle;
        else
            high = middle;
    }
    return low;
}

uint64_t cp_estimates_scale(struct cp_estimates *estimates)
{
    size_t of_bursts = 0;
    CP_FOR_EACH(estimate, &estimates->all)
        of_bursts += estimate->burst.running_ns != 0;
    if (of_bursts >= ENOUGH_TO_FIT || !estimates->speed)
        estimates->speed = fit_speed(estimates);

    uint64_t left = estimates->counted;
    double sum = sum_of(estimates, estimates->speed), scale = sum ? (double)left / sum : 0;
    if (estimates->all.count < ENOUGH_TO_STRETCH && scale > STRETCH_MAX)
        scale = STRETCH_MAX;
    CP_FOR_EACH(estimate, &estimates->all) {
        double exact = bytes_of(estimates, estimate, estimates->speed) * scale;
        uint64_t bytes = cp_min((uint64_t)exact + 1, left);
        estimate->bytes = (double)bytes;
        left -= bytes;
    }
    return left;
}

bool cp_estimate_is_rough(const struct cp_estimate *estimate)
{
    return (double)estimate->burst.delay_ns > FAST_FROM * (double)estimate->burst.running_ns;
}

void cp_estimates_clear(struct cp_estimates *estimates)
{
    estimates->all.count = 0;
    estimates->counted = estimates->cpu_ns = estimates->cycle_ns = 0;
}
