#include "common/inspection.h"
#include "common/terminal.h"
#include "stacks/threads_output.h"

static bool knows_every_holder(const struct clrpeek_threads *threads)
{
    for (size_t i = 0; i < threads->thread_count; i++) {
        const struct clrpeek_activity *each = threads->threads[i];
        if (each->state == CLRPEEK_THREAD_BLOCKED &&
            (each->wait->flags & CLRPEEK_WAIT_OWNER_UNKNOWN))
            return false;
    }
    return true;
}

static void print_text(const struct clrpeek_threads *threads, bool is_complete)
{
    threads_print_findings(threads);
    if (!threads->deadlock_count && !threads->hazard_count) {
        putchar('\n');
        print_styled(STYLE_HEADING, "%s",
                     is_complete && knows_every_holder(threads)
                         ? "No deadlock found."
                         : "No deadlock found, but not all could be checked.");
        putchar('\n');
    }
    threads_print_pool(threads);
    threads_print_activities(threads);
}

static enum exit_code run(const struct arguments *arguments)
{
    struct inspection inspection;
    const struct clrpeek_threads *threads;
    const struct clrpeek_threads_options options = {sizeof(options), CLRPEEK_THREADS_RESUME};
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold(&inspection, arguments) ||
        clrpeek_threads_explain(inspection.snapshot, &options, &threads, &inspection.error))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        answer_add_members(threads_value(threads));
    else
        print_text(threads, clrpeek_snapshot_describe(inspection.snapshot)->complete);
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
    .options = (const struct option_spec[]){MAX_PAUSE_OPTION, {0}},
    .opens_target = true,
    .run = run,
};
