/* What `stats` and `watch` share: a steady beat that a signal ends, and one JSON object a line. */
#pragma once

#include <clrpeek/stats.h>

#include "common/command.h"

enum {
    MICROSECONDS = 1000 * 1000 /* in a second */
};

/* From now on SIGINT, SIGTERM and SIGHUP only ask for an end. A second SIGINT kills. */
void rhythm_catch_signals(void);
bool rhythm_is_ending(void);

/* By CLOCK_MONOTONIC. */
uint64_t rhythm_now_us(void);

/* Sleeps until `interval_us` after `*beat_us`, and moves that on. Beats that were missed are not
 * made up for. False if an end was asked for, or nobody reads the standard output any more. */
bool rhythm_wait(uint64_t *beat_us, uint64_t interval_us);

/* Leaves `*microseconds` alone if the option is absent. False, with a message, for a value that is
 * no number of seconds from `least` to a year. */
bool option_seconds(const struct arguments *arguments, const char *name, double least,
                    uint64_t *microseconds);

/* An object with the members that every answer has. */
json_t *line_begin(bool complete, const struct clrpeek_diagnostic *const *diagnostics,
                   size_t count);

/* Prints and frees it. False if the standard output has failed. */
bool line_print(struct cp_sink *out, json_t *line);

/* Prints those whose text has not been printed yet, up to a few dozen in all. */
void warn_once(const struct clrpeek_diagnostic *const *diagnostics, size_t count);

/* ---- stats_json.c and stats_text.c ---- */

/* Adds the counters to an object. */
void stats_put(json_t *object, const struct clrpeek_stats *stats);

/* Something of the last interval for each second of it; negative if that is unknown. */
static inline double stats_rate(const struct clrpeek_stats *stats, uint64_t amount)
{
    return amount == CLRPEEK_UNKNOWN ? -1
                                     : (double)amount * MICROSECONDS / (double)stats->interval_us;
}

/* Likewise a time, as a percentage of the interval. */
static inline double stats_percent(const struct clrpeek_stats *stats, uint64_t microseconds)
{
    return 100 * stats_rate(stats, microseconds) / MICROSECONDS;
}

void stats_print_totals(struct cp_sink *out, const struct clrpeek_stats *stats);

/* `number` counts the rows from 0, so that the heading comes again before it scrolls away. */
void stats_print_row(struct cp_sink *out, const struct clrpeek_stats *stats, uint64_t number);
