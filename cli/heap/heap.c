#include "common/heap_reading.h"
#include "common/terminal.h"
#include "heap/heap_report.h"
#include "heap/retention.h"

static bool needs_graph(const struct arguments *arguments)
{
    return option_given(arguments, "retained") || option_given(arguments, "html") ||
           option_given(arguments, "heapsnapshot");
}

struct questions {
    const struct arguments *arguments;
    struct heap_report *report;
};

static bool ask(struct inspection *inspection, void *context)
{
    const struct questions *questions = context;
    const struct arguments *arguments = questions->arguments;
    struct heap_report *report = questions->report;
    struct clrpeek_snapshot *snapshot = inspection->snapshot;
    struct clrpeek_error *error = &inspection->error;
    const struct clrpeek_heap_options last = {.size = sizeof(last), .flags = CLRPEEK_HEAP_RESUME};
    if (option_given(arguments, "strings") &&
        clrpeek_heap_duplicates(snapshot, needs_graph(arguments) ? NULL : &last,
                                &report->duplicates, error))
        return false;
    if ((needs_graph(arguments) && !retention_analyse(inspection, arguments, &report->retained)) ||
        clrpeek_heap_census(snapshot, &last, &report->census, error))
        return false;
    /* They are saved for `diff`, which can make nothing of a part of them. */
    bool saves_holders = report->retained && inspection->json && !report->top;
    if (saves_holders && clrpeek_holders_count(snapshot, NULL, &report->holders, error))
        return false;
    if (clrpeek_footprint_measure(snapshot, NULL, &report->footprint, error))
        report->footprint = NULL;
    return true;
}

static bool read_heap(struct inspection *inspection, const struct arguments *arguments,
                      struct heap_report *report)
{
    AUTO_CLOSED struct result_file page = {0};
    AUTO_CLOSED struct result_file heapsnapshot = {0};
    bool only_counts = !needs_graph(arguments) && !option_given(arguments, "strings");
    struct heap_reading reading = {only_counts ? CLRPEEK_WORK_COUNT : CLRPEEK_WORK_OBJECTS,
                                   .ask = ask, .context = &(struct questions){arguments, report}};
    return inspection_open_file(inspection, &page, option_value(arguments, "html"), 0) &&
           inspection_open_file(inspection, &heapsnapshot, option_value(arguments, "heapsnapshot"),
                                0) &&
           heap_read(inspection, arguments, reading) &&
           retention_write_files(inspection, report->retained, &page, &heapsnapshot);
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct inspection inspection;
    struct heap_report report = {.by_count = option_given(arguments, "by-count")};
    if (report.by_count && needs_graph(arguments)) {
        report_error("--by-count cannot go with --retained, --html or --heapsnapshot");
        return EXIT_USAGE;
    }
    if (!option_top(arguments, &report.top))
        return EXIT_USAGE;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !read_heap(&inspection, arguments, &report))
        return inspection_fail(&inspection);

    const struct clrpeek_diagnostic no_footprint = {"part_missing", "answer",
                                                    inspection.error.message, .is_gap = true};
    inspection.gap = report.footprint ? NULL : &no_footprint;
    inspection_begin_answer(&inspection);
    if (inspection.json)
        heap_write_json(out, &report);
    else
        heap_print(out, &report);
    return inspection_finish(&inspection);
}

const struct command heap_command = {
    .name = "heap",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Shows what fills the heap.",
    .options =
        (const struct option_spec[]){
            {"retained", NULL, "add what each type keeps alive, and leak suspects", 0},
            {"by-count", NULL, "list types by their number of objects, and not by bytes", 0},
            {"strings", NULL, "find duplicate strings", 0},
            {"html", "FILE", "write a page with suspects, a treemap and the types", 0},
            {"heapsnapshot", "FILE", "write the object graph for Chrome's DevTools", 0},
            MEMORY_LIMIT_OPTION,
            TOP_OPTION,
            EXACT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
