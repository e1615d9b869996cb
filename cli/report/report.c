#include "report/report.h"

#include <string.h>

#include "common/progress.h"
#include "common/result_file.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/retention.h"

enum {
    QUESTIONS_MAX = 8
};

/* Why parts are missing. Those that fail in a row for one reason share a warning. */
struct losses {
    struct loss {
        char *parts;
        struct clrpeek_error error;
    } items[QUESTIONS_MAX];
    char *warnings[QUESTIONS_MAX];
    size_t count;
    const char **all_warnings;
};

static bool was_had(struct losses *losses, const char *part, bool succeeded,
                    const struct clrpeek_error *error)
{
    if (succeeded)
        return true;
    struct loss *last = losses->count ? &losses->items[losses->count - 1] : NULL;
    if (last && strcmp(last->error.message, error->message) == 0) {
        char *both = format_text("%s, %s", last->parts, part);
        free(last->parts);
        last->parts = both;
    } else {
        losses->items[losses->count++] = (struct loss){format_text("%s", part), *error};
    }
    return false;
}

static void ask_of_threads(struct report *report, struct losses *losses)
{
    struct clrpeek_snapshot *snapshot = report->inspection->snapshot;
    struct clrpeek_error *error = &report->inspection->error;
    bool had = !clrpeek_threads_explain(snapshot, NULL, &report->threads, error);
    if (had && clrpeek_snapshot_describe(snapshot)->overran) {
        snprintf(error->message, sizeof(error->message), "the pause reached --max-pause");
        had = false;
    }
    if (!was_had(losses, "locks", had, error))
        report->threads = NULL;
}

static void ask_of_heap(struct report *report, const struct arguments *arguments,
                        struct losses *losses)
{
    struct inspection *inspection = report->inspection;
    struct clrpeek_snapshot *snapshot = inspection->snapshot;
    struct clrpeek_error *error = &inspection->error;
    struct heap_report *heap = &report->heap;
    if (!was_had(losses, "heap", !clrpeek_heap_census(snapshot, NULL, &heap->census, error), error))
        heap->census = NULL;
    if (!was_had(losses, "async chains",
                 !clrpeek_chains_find(snapshot, NULL, &report->chains, error), error))
        report->chains = NULL;
    if (!was_had(losses, "exceptions",
                 !clrpeek_exceptions_find(snapshot, NULL, &report->exceptions, error), error))
        report->exceptions = NULL;
    if (!heap->census)
        return;
    if (option_given(arguments, "strings") &&
        !was_had(losses, "duplicate strings",
                 !clrpeek_heap_duplicates(snapshot, NULL, &heap->duplicates, error), error))
        heap->duplicates = NULL;

    const struct clrpeek_retained_options options = {
        sizeof(options), option_given(arguments, "html") ? CLRPEEK_RETAINED_TREE : 0};
    if (!option_given(arguments, "no-retained") &&
        !was_had(losses, "retained sizes",
                 retention_read_graph(inspection, arguments) &&
                     !clrpeek_retained_compute(snapshot, &options, &heap->retained, error),
                 error))
        heap->retained = NULL;
    clrpeek_snapshot_resume(snapshot);
    if (!was_had(losses, "memory use",
                 !clrpeek_footprint_measure(snapshot, NULL, &heap->footprint, error), error))
        heap->footprint = NULL;
}

/* The questions come in the order of their cost, so a limit on the pause takes the fewest. */
static void ask(struct report *report, const struct arguments *arguments, struct losses *losses)
{
    struct clrpeek_snapshot *snapshot = report->inspection->snapshot;
    struct clrpeek_error *error = &report->inspection->error;
    ask_of_threads(report, losses);
    ask_of_heap(report, arguments, losses);
    clrpeek_snapshot_resume(snapshot);
    if (report->threads)
        report->stacks = report->threads->stacks;
    else if (!was_had(losses, "stacks",
                      !clrpeek_stacks_walk(snapshot, NULL, &report->stacks, error), error))
        report->stacks = NULL;
    progress_end();
}

static void settle_outcome(struct report *report, struct losses *losses)
{
    struct clrpeek_snapshot_info *outcome = &report->outcome;
    *outcome = *clrpeek_snapshot_describe(report->inspection->snapshot);
    const char **all = allocate(losses->count + outcome->warning_count, sizeof(*all));
    for (size_t i = 0; i < losses->count; i++)
        all[i] = losses->warnings[i] = format_text(
            "the report lacks %s: %s", losses->items[i].parts, losses->items[i].error.message);
    for (size_t i = 0; i < outcome->warning_count; i++)
        all[losses->count + i] = outcome->warnings[i];
    outcome->warnings = losses->all_warnings = all;
    outcome->warning_count += losses->count;
    outcome->complete &= !losses->count;
}

static void losses_free(struct losses *losses)
{
    for (size_t i = 0; i < losses->count; i++) {
        free(losses->items[i].parts);
        free(losses->warnings[i]);
    }
    free(losses->all_warnings);
}

static void write_json(const struct report *report)
{
    answer_begin_list("verdicts");
    for (size_t i = 0; i < report->verdict_count; i++) {
        const struct verdict *verdict = &report->verdicts[i];
        json_t *object = json_object(), *details = json_array();
        for (size_t j = 0; j < verdict->detail_count; j++)
            json_array_append_new(details, text_value(verdict->details[j]));
        put(object, "kind", text_value(verdict->kind));
        put(object, "text", text_value(verdict->text));
        put(object, "tid", nonzero_value((uint64_t)verdict->tid));
        put(object, "details", details);
        answer_add_item(object);
    }
    answer_end_list();
    for (const struct report_part *part = REPORT_PARTS; part->name; part++) {
        if (!part->is_present(report))
            continue;
        answer_begin_object(part->name);
        part->write_json(report);
        answer_end_object();
    }
}

static void print_verdicts(const struct report *report)
{
    for (size_t i = 0; i < report->verdict_count; i++) {
        const struct verdict *verdict = &report->verdicts[i];
        putchar('\n');
        print_styled(strcmp(verdict->kind, "nothing") ? STYLE_ALERT : STYLE_HEADING, "%s",
                     verdict->text);
        putchar('\n');
        for (size_t j = 0; j < verdict->detail_count; j++) {
            print_styled(STYLE_PLAIN, "  %s", verdict->details[j]);
            putchar('\n');
        }
    }
}

static void print_parts(const struct report *report)
{
    for (const struct report_part *part = REPORT_PARTS; part->name; part++) {
        putchar('\n');
        print_styled(STYLE_HEADING, "==== %s ====", part->title);
        putchar('\n');
        if (part->is_present(report))
            part->print(report);
        else
            printf("\n%s\n", REPORT_PART_MISSING);
    }
}

static bool write_page(const struct report *report, const char *path)
{
    FILE *file = result_file_open(path, &report->inspection->error);
    if (!file)
        return false;
    report_write_page(file, report);
    return result_file_close(file, path, true, &report->inspection->error);
}

static enum exit_code answer(struct report *report, const char *page)
{
    struct inspection *inspection = report->inspection;
    if (page && !write_page(report, page)) {
        report_error("%s", inspection->error.message);
        clrpeek_target_close(inspection->target);
        return EXIT_NO_ANSWER;
    }
    inspection_head_answer(inspection, &report->outcome);
    if (inspection->json) {
        write_json(report);
    } else {
        print_verdicts(report);
        if (!page)
            print_parts(report);
    }
    enum exit_code code = inspection_finish_with(inspection, &report->outcome);
    for (size_t i = 0; i < report->verdict_count; i++)
        code = report->verdicts[i].is_hang ? EXIT_FINDING : code;
    return code;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct inspection inspection;
    struct report report = {&inspection, .shows_messages = option_given(arguments, "strings")};
    if (!option_top(arguments, &report.top))
        return EXIT_USAGE;
    report.heap.top = report.top;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold(&inspection, arguments))
        return inspection_fail(&inspection);

    struct losses losses = {0};
    ask(&report, arguments, &losses);
    if (inspection.misused || (!report.stacks && !report.heap.census)) {
        losses_free(&losses);
        return inspection_fail(&inspection);
    }
    settle_outcome(&report, &losses);
    if (report.stacks)
        report.groups = stack_groups_make(report.stacks, true, report_crashed_tid(&report));
    verdicts_draw(&report);
    enum exit_code code = answer(&report, option_value(arguments, "html"));
    verdicts_free(&report);
    stack_groups_free(&report.groups);
    losses_free(&losses);
    return code;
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
            {"strings", NULL, "add exceptions' messages and duplicate strings", 0},
            {"no-retained", NULL, "leave out retained sizes (less memory, a shorter pause)", 0},
            MEMORY_LIMIT_OPTION,
            TOP_OPTION,
            {"max-pause", "MS", "leave out what would stop the process for longer than this", 0},
            {0},
        },
    .opens_target = true,
    .run = run,
};
