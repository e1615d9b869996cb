#include <unistd.h>

#include "common/inspection.h"
#include "common/terminal.h"
#include "watch/rhythm.h"

struct session {
    struct inspection inspection;
    struct clrpeek_meter *meter;
    uint64_t interval_us, count; /* a count of 0 has no end */
    bool is_partial;
};

/* False if the standard output has failed. */
static bool show(struct session *session, const struct clrpeek_stats *stats, uint64_t number)
{
    struct inspection *inspection = &session->inspection;
    const struct clrpeek_snapshot_info moment = {.captured_at_us = stats->captured_at_us,
                                                 .consistent = !inspection->info->is_live};
    session->is_partial |= !stats->complete;
    bool is_shown;
    if (inspection->json) {
        json_t *line = line_begin(stats->complete, stats->diagnostics, stats->diagnostic_count);
        put(line, "target", target_value(inspection->info, &moment));
        stats_put(line, stats);
        is_shown = line_print(inspection->out, line);
    } else {
        if (number) {
            stats_print_row(inspection->out, stats, number - 1);
        } else {
            inspection_head_answer(inspection, &moment);
            stats_print_totals(inspection->out, stats);
        }
        is_shown = !terminal_flush();
    }
    warn_once(stats->diagnostics, stats->diagnostic_count);
    return is_shown;
}

/* A process that exits ends the series, which is no failure once that has begun. */
static bool take_readings(struct session *session)
{
    struct clrpeek_error *error = &session->inspection.error;
    uint64_t beat_us = rhythm_now_us();
    for (uint64_t number = 0;; number++) {
        const struct clrpeek_stats *stats;
        enum clrpeek_status status = clrpeek_meter_read(session->meter, &stats, error);
        if (status == CLRPEEK_GONE && number) {
            report_prefixed("clrpeek: note: ", "%s", error->message);
            session->is_partial |= session->count != 0;
            return true;
        }
        if (status)
            return false;
        if (!show(session, stats, number) || number + 1 == session->count ||
            !rhythm_wait(&beat_us, session->interval_us))
            return true;
    }
}

static enum exit_code run(const struct arguments *arguments)
{
    struct session session = {.interval_us = MICROSECONDS};
    struct inspection *inspection = &session.inspection;
    if (!option_seconds(arguments, "interval", 0.01, &session.interval_us) ||
        !option_number(arguments, "count", &session.count))
        return EXIT_USAGE;
    if (!inspection_open(inspection, arguments, arguments->operands[0]) ||
        clrpeek_meter_open(inspection->target, NULL, &session.meter, &inspection->error))
        return inspection_fail(inspection);
    inspection->json |= !isatty(STDOUT_FILENO) && !option_given(arguments, "table");
    if (!inspection->info->is_live)
        session.count = 1;

    rhythm_catch_signals();
    bool has_answered = take_readings(&session);
    clrpeek_meter_free(session.meter);
    if (!has_answered)
        return inspection_fail(inspection);
    clrpeek_target_close(inspection->target);
    return session.is_partial ? EXIT_PARTIAL : EXIT_COMPLETE;
}

const struct command stats_command = {
    .name = "stats",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Shows the runtime's counters every second, and stops nothing.",
    .options =
        (const struct option_spec[]){
            {"interval", "SECONDS", "the time between two readings (default 1)", 0},
            {"count", "N", "end after N readings, rather than at Ctrl-C or exit", 0},
            {"table", NULL, "print the table, and not JSON lines, even into a pipe or a file", 0},
            {0},
        },
    .opens_target = true,
    .run = run,
};
