#include "common/heap_reading.h"
#include "report/requests_output.h"

struct question {
    struct clrpeek_requests_options options;
    const struct clrpeek_requests *answer;
};

static bool ask(struct inspection *inspection, void *context)
{
    struct question *question = context;
    return clrpeek_requests_find(inspection->snapshot, &question->options, &question->answer,
                                 &inspection->error) == CLRPEEK_OK;
}

static enum exit_code run(const struct arguments *arguments)
{
    size_t top;
    if (!option_top(arguments, &top))
        return EXIT_USAGE;
    struct inspection inspection;
    struct question question = {{sizeof(question.options),
                                 option_given(arguments, "strings") ? CLRPEEK_REQUESTS_STRINGS : 0},
                                NULL};
    struct heap_reading reading = {CLRPEEK_WORK_OBJECTS, CLRPEEK_SNAPSHOT_PREPARE_WAITS, ask,
                                   &question};
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !heap_read(&inspection, arguments, reading))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json) {
        requests_write_json(arguments->out, question.answer, top);
    } else {
        requests_print_stalls(arguments->out, question.answer, top);
        requests_print_each(arguments->out, question.answer, top);
    }
    return inspection_finish(&inspection);
}

const struct command requests_command = {
    .name = "requests",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Shows the HTTP requests in flight, and what each waits for.",
    .options =
        (const struct option_spec[]){
            {"strings", NULL, "add query strings, headers and SQL", 0},
            TOP_OPTION,
            EXACT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
