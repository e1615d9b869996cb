#include "common/heap_reading.h"
#include "stacks/async_output.h"

static bool ask(struct inspection *inspection, void *chains)
{
    const struct clrpeek_chains_options options = {sizeof(options), CLRPEEK_CHAINS_RESUME};
    return clrpeek_chains_find(inspection->snapshot, &options, chains, &inspection->error) ==
           CLRPEEK_OK;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct chain_choice choice = {.match = option_value(arguments, "match")};
    if (!option_top(arguments, &choice.top))
        return EXIT_USAGE;

    struct inspection inspection;
    const struct clrpeek_chains *chains;
    struct heap_reading reading = {CLRPEEK_WORK_OBJECTS, .ask = ask, .context = &chains};
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !heap_read(&inspection, arguments, reading))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        chains_write_json(out, chains, choice);
    else
        chains_print(out, chains, choice);
    bool is_deadlocked = false;
    for (size_t i = 0; i < chains->chain_count; i++)
        is_deadlocked |= chains->chains[i]->deadlock == CLRPEEK_DEADLOCK_CERTAIN;
    enum exit_code code = inspection_finish(&inspection);
    return is_deadlocked ? EXIT_FINDING : code;
}

const struct command async_command = {
    .name = "async",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Shows what the pending async methods are awaiting.",
    .options =
        (const struct option_spec[]){
            {"match", "TEXT", "list only chains with a method whose name holds TEXT", 0},
            TOP_OPTION,
            EXACT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
