#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/support.h"
#include "common/terminal.h"
#include "profile/top_screen.h"
#include "profile/top_table.h"

/* Without a terminal, and without --duration. */
static const double DEFAULT_SECONDS = 3;

static json_t *row_value(const struct top_row *row)
{
    json_t *object = json_object();
    put(object, "method", text_value(row->function->name));
    put(object, "module", text_value(row->function->module));
    put(object, "own", number_value(row->all.own));
    put(object, "total", number_value(row->all.total));
    return object;
}

static void print_json(const struct sampling *sampling, const struct top_table *table, size_t count)
{
    struct cp_sink *out = sampling->inspection.out;
    sampling_begin_answer(sampling, clrpeek_profiler_describe(sampling->profiler));
    cp_json_begin_list(out, "methods");
    for (size_t i = 0; i < count; i++)
        cp_json_add_item(out, row_value(table->sorted[i]));
    cp_json_end_list(out);
    answer_end(out);
}

static void print_text(const struct sampling *sampling, const struct top_table *table, size_t count)
{
    struct cp_sink *out = sampling->inspection.out;
    print_styled(out, STYLE_HEADING, "Process %d", sampling->inspection.info->process->pid);
    cp_print(out, ": %s samples of %s in %.1f s\n\n", cp_count_text(table->all.samples).text,
             sampling_subject(sampling), (double)table->all.duration_ns / 1e9);
    cp_print(out, "%s\n", TOP_HEADING);
    for (size_t i = 0; i < count; i++) {
        char *text = top_row_text(table, table->sorted[i], 0);
        cp_print(out, "%s\n", text);
        free(text);
    }
}

static void print_once(struct sampling *sampling, bool by_total, size_t top)
{
    if (isinf(sampling->seconds))
        sampling->seconds = DEFAULT_SECONDS;
    while (sampling_continue(sampling))
        continue;
    struct top_table table = {0};
    top_table_add(&table, sampling->profiler);
    top_table_sort(&table, by_total);
    size_t count = top && top < table.sorted_count ? top : table.sorted_count;
    (sampling->inspection.json ? print_json : print_text)(sampling, &table, count);
    top_table_free(&table);
}

static enum exit_code run(const struct arguments *arguments)
{
    struct sampling sampling;
    size_t top;
    if (!sampling_read_options(&sampling, arguments) || !option_top(arguments, &top))
        return EXIT_USAGE;
    sampling.options.flags |= CLRPEEK_PROFILER_NO_LINES;
    sampling_catch_signals();
    if (!inspection_open(&sampling.inspection, arguments, arguments->operands[0]) ||
        !sampling_start(&sampling))
        return inspection_fail(&sampling.inspection);

    bool by_total = option_given(arguments, "total");
    bool is_live = !sampling.inspection.json && isatty(STDOUT_FILENO) && isatty(STDIN_FILENO) &&
                   top_screen_run(&sampling, by_total);
    if (!is_live)
        print_once(&sampling, by_total, top);
    if (sampling.target_ended && !sampling.inspection.json)
        report_prefixed("", "Process %d has ended.", sampling.inspection.info->process->pid);
    return sampling_finish(&sampling);
}

const struct command top_command = {
    .name = "top",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Shows the busiest methods, live in the terminal.",
    .options =
        (const struct option_spec[]){
            {"total", NULL, "sort by the time in a method and all that it calls", 0},
            {"duration", "SECONDS", "stop after this long (default 3 without a terminal)", 0},
            SAMPLING_OPTIONS,
            TOP_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
