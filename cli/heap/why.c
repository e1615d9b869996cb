#include <inttypes.h>

#include "common/heap_reading.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/heap_report.h"
#include "heap/path_output.h"
#include "heap/retention.h"
#include "heap/subject.h"
#include "records/records.h"

enum {
    DEFAULT_PATHS = 5
};

static void write_json(struct cp_sink *out, const struct clrpeek_paths *answer)
{
    cp_json_add(out, "status", liveness_value(answer->liveness));
    cp_json_add(out, "object", nonzero_address_value(answer->object));
    cp_json_add(out, "type", text_value(answer->type));
    cp_json_add(out, "of_statics", flag_value(answer->is_of_statics));
    cp_json_add(out, "count", number_value(answer->count));
    cp_json_add(out, "bytes", number_value(answer->bytes));
    cp_json_add(out, answer->complete ? "garbage" : "unknown",
                tally_value(NULL, answer->unreached_count, answer->unreached_bytes));
    cp_json_add(out, "omitted_paths", nonzero_value(answer->path_total - answer->path_count));
    cp_json_begin_list(out, "paths");
    for (size_t i = 0; i < answer->path_count; i++)
        cp_json_add_item(out, path_value(answer->paths[i]));
    cp_json_end_list(out);
}

static void print_holders(struct cp_sink *out, const struct clrpeek_paths *answer)
{
    size_t roots = answer->path_total;
    print_styled(out, STYLE_HEADING, "0x%" PRIx64 " %s (%s)", answer->object, answer->type,
                 cp_size_text(answer->bytes).text);
    if (roots)
        cp_print(out, " is kept alive by %s%s root%s.\n", answer->complete ? "" : "at least ",
                 cp_count_text(roots).text, cp_plural(roots));
    else if (answer->was_running)
        cp_print(out, ": unknown. No path was found.\n%s\n", UNKNOWN_WHILE_RUNNING);
    else if (answer->complete)
        cp_print(out, " is unrooted: it is garbage that the collector has yet to free.\n");
    else
        cp_print(out, ": unknown. No path was found, but part of the graph is missing.\n");
    for (size_t i = 0; i < answer->path_count; i++) {
        cp_print(out, "\n");
        path_print(out, answer->paths[i], 0);
    }
}

static void print_instances(struct cp_sink *out, const struct clrpeek_paths *answer,
                            const char *wanted)
{
    struct cp_short_text count = cp_count_text(answer->count), size = cp_size_text(answer->bytes);
    if (answer->is_of_statics)
        print_styled(out, STYLE_HEADING, "%s objects in statics named %s (%s)", count.text, wanted,
                     size.text);
    else
        print_styled(out, STYLE_HEADING, "%s instance%s of %s%s (%s)", count.text,
                     cp_plural(answer->count), answer->type ? "" : "several types that match ",
                     answer->type ? answer->type : wanted, size.text);
    cp_print(out, ": %s alive", cp_count_text(answer->count - answer->unreached_count).text);
    const char *doubt =
        answer->was_running ? "unknown" : "unknown, since part of the graph is missing";
    if (answer->unreached_count)
        cp_print(out, ", %s %s", cp_count_text(answer->unreached_count).text,
                 answer->complete ? "garbage" : doubt);
    cp_print(out, ".\n");
    if (answer->unreached_count && answer->was_running) {
        print_styled(out, STYLE_FAINT, "%s", UNKNOWN_WHILE_RUNNING);
        cp_print(out, "\n");
    }
    for (size_t i = 0; i < answer->path_count; i++) {
        const struct clrpeek_path *path = answer->paths[i];
        cp_print(out, "\n");
        print_styled(out, STYLE_HEADING, "%s (%.0f%%, %s)", cp_count_text(path->count).text,
                     cp_percent(path->count, answer->count), cp_size_text(path->bytes).text);
        cp_print(out, "%s\n", path->count == 1 ? " is held by" : " are held like this one:");
        path_print(out, path, 2);
    }
}

static void print_answer(struct cp_sink *out, const struct clrpeek_paths *answer,
                         const char *wanted)
{
    cp_print(out, "\n");
    if (answer->object)
        print_holders(out, answer);
    else
        print_instances(out, answer, wanted);
    if (answer->unconfirmed_count)
        cp_print(out, "\n%s path%s changed too soon to be shown.\n",
                 cp_count_text(answer->unconfirmed_count).text,
                 cp_plural(answer->unconfirmed_count));
    uint64_t omitted = answer->path_total - answer->path_count - answer->unconfirmed_count;
    if (omitted) {
        cp_print(out, "\n");
        print_styled(out, STYLE_FAINT, "%s more path%s; --top 0 lists all",
                     cp_count_text(omitted).text, cp_plural(omitted));
        cp_print(out, "\n");
    }
}

struct question {
    const struct arguments *arguments;
    const struct clrpeek_paths_options *options;
    const struct clrpeek_paths **answer;
};

static bool ask(struct inspection *inspection, void *context)
{
    const struct question *question = context;
    return retention_read_graph(inspection, question->arguments) &&
           clrpeek_paths_find(inspection->snapshot, question->options, question->answer,
                              &inspection->error) == CLRPEEK_OK;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    const char *wanted = arguments->operands[1];
    struct clrpeek_paths_options options = {.size = sizeof(options), .max_paths = DEFAULT_PATHS};
    if ((option_given(arguments, "top") || option_given(arguments, "json")) &&
        !option_top(arguments, &options.max_paths))
        return EXIT_USAGE;
    struct subject subject;
    if (!subject_parse(wanted, &subject))
        return EXIT_USAGE;
    options.address = subject.address;
    options.type = subject.type;
    options.flags = CLRPEEK_PATHS_STATICS;
    if (!option_given(arguments, "no-subclasses"))
        options.flags |= CLRPEEK_PATHS_SUBTYPES;

    struct inspection inspection;
    const struct clrpeek_paths *answer;
    struct heap_reading reading = {CLRPEEK_WORK_OBJECTS, .ask = ask,
                                   .context = &(struct question){arguments, &options, &answer}};
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !heap_read(&inspection, arguments, reading))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        write_json(out, answer);
    else
        print_answer(out, answer, wanted);
    return inspection_finish(&inspection);
}

const struct command why_command = {
    .name = "why",
    .operands = "TARGET ADDRESS|TYPE|STATIC",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Shows why an object, or the instances of a type, are still alive.",
    .options =
        (const struct option_spec[]){
            {"top", "N", "list only the first N paths; 0 lists all (default 5, and 0 for JSON)", 0},
            NO_SUBCLASSES_OPTION,
            MEMORY_LIMIT_OPTION,
            EXACT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
