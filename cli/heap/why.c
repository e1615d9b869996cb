#include <inttypes.h>

#include "common/inspection.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/heap_report.h"
#include "heap/path_output.h"
#include "heap/retention.h"
#include "heap/subject.h"

enum {
    DEFAULT_PATHS = 5
};

static const char *const liveness_names[] = {
    [CLRPEEK_LIVENESS_UNKNOWN] = "unknown",
    [CLRPEEK_LIVENESS_ROOTED] = "rooted",
    [CLRPEEK_LIVENESS_UNROOTED] = "unrooted",
};

static void write_json(const struct clrpeek_paths *answer)
{
    answer_add("status", json_string(liveness_names[answer->liveness]));
    answer_add("object", nonzero_address_value(answer->object));
    answer_add("type", text_value(answer->type));
    answer_add("count", number_value(answer->count));
    answer_add("bytes", number_value(answer->bytes));
    answer_add(answer->complete ? "garbage" : "unknown",
               tally_value(NULL, answer->unreached_count, answer->unreached_bytes));
    answer_add("omitted_paths", nonzero_value(answer->path_total - answer->path_count));
    answer_begin_list("paths");
    for (size_t i = 0; i < answer->path_count; i++)
        answer_add_item(path_value(answer->paths[i]));
    answer_end_list();
}

static void print_object(const struct clrpeek_paths *answer)
{
    size_t roots = answer->path_total;
    print_styled(STYLE_HEADING, "0x%" PRIx64 " %s (%s)", answer->object, answer->type,
                 size_text(answer->bytes).text);
    if (roots)
        printf(" is kept alive by %s%s root%s.\n", answer->complete ? "" : "at least ",
               count_text(roots).text, plural(roots));
    else if (answer->complete)
        puts(" is unrooted: it is garbage that the collector has yet to free.");
    else
        puts(": unknown. No path was found, but part of the graph is missing.");
    for (size_t i = 0; i < answer->path_count; i++) {
        putchar('\n');
        path_print(answer->paths[i], 0);
    }
}

static void print_instances(const struct clrpeek_paths *answer, const char *wanted)
{
    print_styled(STYLE_HEADING, "%s instance%s of %s%s (%s)", count_text(answer->count).text,
                 plural(answer->count), answer->type ? "" : "several types named ",
                 answer->type ? answer->type : wanted, size_text(answer->bytes).text);
    printf(": %s alive", count_text(answer->count - answer->unreached_count).text);
    if (answer->unreached_count)
        printf(", %s %s", count_text(answer->unreached_count).text,
               answer->complete ? "garbage" : "unknown, since part of the graph is missing");
    puts(".");
    for (size_t i = 0; i < answer->path_count; i++) {
        const struct clrpeek_path *path = answer->paths[i];
        putchar('\n');
        print_styled(STYLE_HEADING, "%s (%.0f%%, %s)", count_text(path->count).text,
                     percent(path->count, answer->count), size_text(path->bytes).text);
        puts(path->count == 1 ? " is held by" : " are held like this one:");
        path_print(path, 2);
    }
}

static void print_answer(const struct clrpeek_paths *answer, const char *wanted)
{
    putchar('\n');
    if (answer->object)
        print_object(answer);
    else
        print_instances(answer, wanted);
    uint64_t omitted = answer->path_total - answer->path_count;
    if (omitted) {
        putchar('\n');
        print_styled(STYLE_FAINT, "%s more path%s; --top 0 lists all", count_text(omitted).text,
                     plural(omitted));
        putchar('\n');
    }
}

static enum exit_code run(const struct arguments *arguments)
{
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

    struct inspection inspection;
    const struct clrpeek_paths *answer;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold(&inspection, arguments) || !retention_read_graph(&inspection, arguments) ||
        clrpeek_paths_find(inspection.snapshot, &options, &answer, &inspection.error))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        write_json(answer);
    else
        print_answer(answer, wanted);
    return inspection_finish(&inspection);
}

const struct command why_command = {
    .name = "why",
    .operands = "TARGET ADDRESS|TYPE",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Shows why an object, or the instances of a type, are still alive.",
    .options =
        (const struct option_spec[]){
            {"top", "N", "list only the first N paths; 0 lists all (default 5, and 0 for JSON)", 0},
            MEMORY_LIMIT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
