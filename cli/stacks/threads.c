#include "common/inspection.h"
#include "common/terminal.h"
#include "stacks/threads_output.h"

static bool threads_are_hung(const struct clrpeek_threads *threads)
{
    bool is_hung = threads->deadlock_count;
    for (size_t i = 0; i < threads->hazard_count; i++)
        is_hung |= threads->hazards[i]->is_hang;
    return is_hung;
}

static void print_text(struct cp_sink *out, const struct clrpeek_threads *threads, bool is_complete)
{
    threads_print_findings(out, threads);
    if (!threads->deadlock_count && !threads->possible_deadlock_count && !threads->hazard_count) {
        cp_print(out, "\n");
        print_styled(out, STYLE_HEADING, "%s",
                     is_complete ? "No deadlock found."
                                 : "No deadlock found, but not all could be checked.");
        cp_print(out, "\n");
    }
    threads_print_pool(out, threads);
    threads_print_activities(out, threads);
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct inspection inspection;
    const struct clrpeek_threads *threads;
    const struct clrpeek_threads_options options = {sizeof(options), CLRPEEK_THREADS_RESUME};
    uint64_t hold = option_given(arguments, "exact") ? CLRPEEK_SNAPSHOT_AWAIT_HEAP
                                                     : CLRPEEK_SNAPSHOT_PREPARE_WAITS;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold_with(&inspection, arguments, hold) ||
        clrpeek_threads_explain(inspection.snapshot, &options, &threads, &inspection.error))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        threads_write_json(out, threads);
    else
        print_text(out, threads, clrpeek_snapshot_describe(inspection.snapshot)->complete);
    bool is_hung = threads_are_hung(threads);
    enum exit_code code = inspection_finish(&inspection);
    return is_hung ? EXIT_FINDING : code;
}

const struct command threads_command = {
    .name = "threads",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Shows who waits for whom, deadlocks first.",
    .options =
        (const struct option_spec[]){
            {"exact", NULL, "do all the work while the process is held", 0}, MAX_PAUSE_OPTION, {0}},
    .opens_target = true,
    .run = run,
};
