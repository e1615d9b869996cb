#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/support.h"
#include "common/terminal.h"
#include "print/phrases.h"
#include "profile/top_screen.h"
#include "profile/top_table.h"

/* Without a terminal, and without --duration. */
static const double DEFAULT_SECONDS = 3;

static json_t *callers_value(const struct top_row *row)
{
    json_t *list = json_array();
    for (size_t i = 0; i < row->caller_count; i++) {
        const struct top_caller *caller = &row->callers[i];
        json_t *object = json_object();
        put(object, "method", text_value(caller->direct->name));
        put(object, "under", caller->users ? text_value(caller->users->name) : NULL);
        put(object, "own", number_value(caller->samples));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *row_value(const struct top_row *row, struct top_style style)
{
    json_t *object = json_object();
    put(object, "method", text_value(row->function->name));
    put(object, "module", text_value(row->function->module));
    put(object, "origin", text_value(cp_origin_name(row->function->origin)));
    put(object, "own", number_value(row->all.own));
    put(object, "total", number_value(row->all.total));
    put(object, "callers", style.has_callers ? callers_value(row) : NULL);
    return object;
}

static void print_json(const struct sampling *sampling, const struct top_table *table,
                       struct top_style style, size_t count)
{
    struct cp_sink *out = sampling->inspection.out;
    const struct clrpeek_profile *profile = clrpeek_profiler_describe(sampling->profiler);
    sampling_begin_answer(sampling, profile);
    cp_json_add(out, "idle", profile->is_wall ? number_value(table->idle_samples) : NULL);
    cp_json_begin_list(out, "methods");
    for (size_t i = 0; i < count; i++)
        cp_json_add_item(out, row_value(table->sorted[i], style));
    cp_json_end_list(out);
    answer_end(out);
}

static void print_text(const struct sampling *sampling, const struct top_table *table,
                       struct top_style style, size_t count)
{
    struct cp_sink *out = sampling->inspection.out;
    print_styled(out, STYLE_HEADING, "Process %d", sampling->inspection.info->process->pid);
    cp_print(out, ": %s samples of %s in %.1f s", cp_count_text(table->all.samples).text,
             sampling_subject(sampling), (double)table->all.duration_ns / 1e9);
    if (top_table_total(table) < table->all.samples)
        cp_print(out, "; --idle adds the %s of idle threads",
                 cp_count_text(table->idle_samples).text);
    cp_print(out, "\n\n%s\n", TOP_HEADING);
    for (size_t i = 0; i < count; i++) {
        const struct top_row *row = table->sorted[i];
        bool is_users = row->function->origin == CLRPEEK_ORIGIN_USER;
        for (size_t line = 0; line < top_row_line_count(row, style); line++) {
            char *text = top_row_text(table, row, line, style, 0);
            print_styled(out, is_users && !line ? STYLE_EMPHASIS : STYLE_PLAIN, "%s", text);
            cp_print(out, "\n");
            free(text);
        }
    }
}

/* JSON is for programs, and has every frame and thread. */
static void print_once(struct sampling *sampling, unsigned view, struct top_style style, size_t top)
{
    if (isinf(sampling->seconds))
        sampling->seconds = DEFAULT_SECONDS;
    while (sampling_continue(sampling))
        continue;
    bool is_json = sampling->inspection.json;
    struct top_table table = {.view = is_json ? TOP_ALL_FRAMES | TOP_IDLE : view};
    top_table_add(&table, sampling->profiler);
    top_table_sort(&table, style.by_total);
    size_t count = top && top < table.sorted_count ? top : table.sorted_count;
    (is_json ? print_json : print_text)(sampling, &table, style, count);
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

    unsigned view = (option_given(arguments, "all-frames") ? TOP_ALL_FRAMES : 0) |
                    (option_given(arguments, "idle") ? TOP_IDLE : 0);
    struct top_style style = {.by_total = option_given(arguments, "total"),
                              .has_full_names = option_given(arguments, "full-names"),
                              .has_callers = option_given(arguments, "callers")};
    bool is_live = !sampling.inspection.json && isatty(STDOUT_FILENO) && isatty(STDIN_FILENO) &&
                   top_screen_run(&sampling, view, style);
    if (!is_live)
        print_once(&sampling, view, style, top);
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
            {"callers", NULL, "list under each method the main callers of its own time", 0},
            {"all-frames", NULL, "do not fold the plumbing of the runtime and of libraries", 0},
            {"idle", NULL, "with --wall, count the threads that wait for work too", 0},
            {"full-names", NULL, "give namespaces and parameters", 0},
            {"duration", "SECONDS", "stop after this long (default 3 without a terminal)", 0},
            SAMPLING_OPTIONS,
            TOP_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
