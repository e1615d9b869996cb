#include <inttypes.h>
#include <string.h>

#include "common/heap_reading.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/subject.h"
#include "records/records.h"

/* Zero asks for as much as there may be. */
static bool read_limit(const struct arguments *arguments, const char *name, uint32_t most,
                       uint32_t *limit)
{
    const char *text = option_value(arguments, name);
    if (!text)
        return true;
    unsigned long long number = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || number > most) {
        report_error("--%s takes a whole number up to %" PRIu32 ", not '%s'", name, most, text);
        return false;
    }
    *limit = number ? (uint32_t)number : most;
    return true;
}

/* A person gets a preview, and a script all that lies within the depth. */
static bool read_options(const struct arguments *arguments, struct clrpeek_show_options *options)
{
    size_t top;
    bool whole = option_given(arguments, "json");
    *options = (struct clrpeek_show_options){
        .size = sizeof(*options),
        .flags = option_given(arguments, "raw") ? CLRPEEK_SHOW_RAW : 0,
        .max_nested_items = whole ? UINT32_MAX : 0,
        .max_characters = whole ? CLRPEEK_SHOW_CHARACTERS_MAX : 0,
    };
    if (!option_top(arguments, &top) ||
        !read_limit(arguments, "depth", CLRPEEK_SHOW_DEPTH_MAX, &options->depth) ||
        !read_limit(arguments, "items", UINT32_MAX, &options->max_nested_items) ||
        !read_limit(arguments, "chars", CLRPEEK_SHOW_CHARACTERS_MAX, &options->max_characters))
        return false;
    if (options->max_nested_items)
        options->max_items = options->max_nested_items;
    options->max_objects = top ? top : UINT64_MAX;
    return true;
}

static void write_json(struct cp_sink *out, const struct clrpeek_objects *found)
{
    cp_json_add(out, "count", number_value(found->object_total));
    cp_json_begin_list(out, "objects");
    for (size_t i = 0; i < found->object_count; i++)
        cp_json_add_item(out, object_value(found->objects[i]));
    cp_json_end_list(out);
}

static void print_text(struct cp_sink *out, const struct clrpeek_objects *found)
{
    for (size_t i = 0; i < found->object_count; i++) {
        cp_print(out, "\n");
        print_object(out, found->objects[i]);
    }
    if (found->object_count < found->object_total)
        cp_print(out, "\nThese are the first %zu of %s objects; see --top.\n", found->object_count,
                 cp_count_text(found->object_total).text);
}

struct question {
    struct subject subject;
    struct clrpeek_show_options options;
    const struct clrpeek_objects *found;
};

static bool ask(struct inspection *inspection, void *context)
{
    struct question *question = context;
    if (question->subject.type)
        return clrpeek_instances_show(inspection->snapshot, question->subject.type,
                                      &question->options, &question->found,
                                      &inspection->error) == CLRPEEK_OK;
    return clrpeek_object_show(inspection->snapshot, question->subject.address, &question->options,
                               &question->found, &inspection->error) == CLRPEEK_OK;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct question question;
    if (!read_options(arguments, &question.options) ||
        !subject_parse(arguments->operands[1], &question.subject))
        return EXIT_USAGE;

    struct inspection inspection;
    struct heap_reading reading = {CLRPEEK_WORK_OBJECTS, .ask = ask, .context = &question};
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !heap_read(&inspection, arguments, reading))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        write_json(out, question.found);
    else
        print_text(out, question.found);
    return inspection_finish(&inspection);
}

const struct command show_command = {
    .name = "show",
    .operands = "TARGET ADDRESS|TYPE",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Shows what is in an object, or in each object of a type.",
    .options =
        (const struct option_spec[]){
            {"depth", "N", "open N levels of objects; 1 is the object alone (default 2)", 0},
            {"items", "N", "show N items of each collection; 0 shows all, as JSON does", 0},
            {"chars", "N", "show N characters of each string; 0 shows all, as JSON does", 0},
            {"raw", NULL, "show collections, delegates and exceptions by their fields", 0},
            TOP_OPTION,
            EXACT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
