#include "report/report.h"

#include "common/heap_reading.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "heap/retention.h"

const char REPORT_IS_PARTIAL[] = "clrpeek: note: the report has a finding, but is partial";

static void write_json(struct cp_sink *out, const struct report *report)
{
    verdicts_write_json(out, report->answer);
    for (const struct report_part *part = REPORT_PARTS; part->name; part++) {
        if (!part->is_present(report))
            continue;
        cp_json_begin_object(out, part->name, NULL);
        part->write_json(out, report);
        cp_json_end_object(out);
    }
}

static void print_parts(struct cp_sink *out, const struct report *report)
{
    for (const struct report_part *part = REPORT_PARTS; part->name; part++) {
        if (!part->print || (part->is_optional && !part->is_present(report)))
            continue;
        cp_print(out, "\n");
        print_styled(out, STYLE_HEADING, "==== %s ====", part->title);
        cp_print(out, "\n");
        if (part->is_present(report))
            part->print(out, report);
        else
            cp_print(out, "\n%s\n", REPORT_PART_MISSING);
    }
}

static bool write_page(const struct report *report, struct result_file *file,
                       struct clrpeek_error *error)
{
    if (!result_file_begin(file, error))
        return false;
    report_write_page(&file->sink, report);
    return result_file_finish(file, error);
}

static enum exit_code answer(struct inspection *inspection, const struct report *report,
                             struct result_file *page)
{
    struct cp_sink *out = inspection->out;
    if (page->path && !write_page(report, page, &inspection->error)) {
        report_error("%s", inspection->error.message);
        inspection_close(inspection);
        return EXIT_NO_ANSWER;
    }
    inspection_head_answer(inspection, report->outcome);
    if (inspection->json) {
        write_json(out, report);
    } else {
        verdicts_print(out, report->answer);
        figures_print(out, report->answer);
        if (!page->path)
            print_parts(out, report);
    }
    bool has_finding = report->answer->verdicts[0]->is_finding;
    enum exit_code code = inspection_finish(inspection);
    if (has_finding && code == EXIT_PARTIAL && !inspection->json)
        report_prefixed("", "%s", REPORT_IS_PARTIAL);
    return has_finding ? EXIT_FINDING : code;
}

static uint64_t report_flags(const struct arguments *arguments)
{
    uint64_t flags = 0;
    if (option_given(arguments, "strings"))
        flags |= CLRPEEK_REPORT_STRINGS;
    if (option_given(arguments, "no-retained"))
        flags |= CLRPEEK_REPORT_NO_RETAINED;
    if (option_given(arguments, "html"))
        flags |= CLRPEEK_REPORT_TREE;
    return flags;
}

static bool option_wait(const struct arguments *arguments, struct clrpeek_report_options *options)
{
    const char *text = option_value(arguments, "wait");
    if (!text)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0 && seconds <= 3600)) {
        report_error("--wait takes a number of seconds from 0 to 3600, and not \"%s\"", text);
        return false;
    }
    options->wait_ms = (uint64_t)(seconds * 1000);
    options->flags |= options->wait_ms ? 0 : CLRPEEK_REPORT_ONE_LOOK;
    return true;
}

struct question {
    const struct clrpeek_report_options *options;
    const struct clrpeek_report **answer;
};

static bool ask(struct inspection *inspection, void *context)
{
    const struct question *question = context;
    return clrpeek_report_make(inspection->snapshot, question->options, question->answer,
                               &inspection->error) == CLRPEEK_OK;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct report report = {.shows_messages = option_given(arguments, "strings")};
    struct clrpeek_report_options options = {sizeof(options), .flags = report_flags(arguments)};
    if (!option_top(arguments, &report.top) || !option_wait(arguments, &options))
        return EXIT_USAGE;
    struct inspection inspection;
    struct heap_reading reading = {CLRPEEK_WORK_REPORT, CLRPEEK_SNAPSHOT_PREPARE_WAITS, ask,
                                   &(struct question){&options, &report.answer}};
    AUTO_CLOSED struct result_file page = {0};
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !option_memory_limit(&inspection, arguments, &options.memory_limit) ||
        !inspection_open_file(&inspection, &page, option_value(arguments, "html"),
                              report.shows_messages ? CLRPEEK_OUTPUT_PRIVATE : 0) ||
        !heap_read(&inspection, arguments, reading))
        return inspection_fail(&inspection);
    progress_end();

    report.info = inspection.info;
    report.outcome = clrpeek_snapshot_describe(inspection.snapshot);
    report.heap = (struct heap_report){.census = report.answer->census,
                                       .footprint = report.answer->footprint,
                                       .duplicates = report.answer->duplicates,
                                       .retained = report.answer->retained,
                                       .top = report.top};
    return answer(&inspection, &report, &page);
}

const struct command report_command = {
    .name = "report",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Says what is wrong, with all the evidence. Start here.",
    .options =
        (const struct option_spec[]){
            {"html", "FILE", "write the report as one page, and print only the verdict", 0},
            {"strings", NULL, "add messages, SQL, query strings, headers and duplicate strings", 0},
            {"wait", "SECONDS",
             "the time between two looks at a process (default 1); 0 for one look", 0},
            {"no-retained", NULL,
             "leave out retained sizes, which take most of the memory and time", 0},
            MEMORY_LIMIT_OPTION,
            TOP_OPTION,
            EXACT_OPTION,
            {"max-pause", "MS", "leave out what would stop the process for longer than this", 0},
            {0},
        },
    .opens_target = true,
    .run = run,
};
