#include "common/inspection.h"
#include "common/terminal.h"
#include "heap/heap_report.h"
#include "heap/retention.h"

static bool needs_graph(const struct arguments *arguments)
{
    return option_given(arguments, "retained") || option_given(arguments, "html") ||
           option_given(arguments, "heapsnapshot");
}

static bool ask(struct inspection *inspection, const struct arguments *arguments,
                struct heap_report *report)
{
    struct clrpeek_snapshot *snapshot = inspection->snapshot;
    struct clrpeek_error *error = &inspection->error;
    const struct clrpeek_heap_options last = {.size = sizeof(last), .flags = CLRPEEK_HEAP_RESUME};
    if (option_given(arguments, "strings") &&
        clrpeek_heap_duplicates(snapshot, needs_graph(arguments) ? NULL : &last,
                                &report->duplicates, error))
        return false;
    if (!retention_analyse(inspection, arguments, &report->retained) ||
        clrpeek_heap_census(snapshot, &last, &report->census, error))
        return false;
    if (clrpeek_footprint_measure(snapshot, NULL, &report->footprint, error)) {
        report_warning("%s", error->message);
        report->footprint = NULL;
    }
    return true;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct inspection inspection;
    struct heap_report report = {.by_count = option_given(arguments, "by-count")};
    if (report.by_count && needs_graph(arguments)) {
        report_error("--by-count cannot go with --retained, --html or --heapsnapshot");
        return EXIT_USAGE;
    }
    if (!option_top(arguments, &report.top))
        return EXIT_USAGE;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold(&inspection, arguments) || !ask(&inspection, arguments, &report))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        heap_write_json(&report);
    else
        heap_print(&report);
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
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
