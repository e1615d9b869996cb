#include <inttypes.h>
#include <string.h>

#include "common/heap_reading.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/retention.h"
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
    if (!option_given(arguments, "no-subclasses"))
        options->flags |= CLRPEEK_SHOW_SUBTYPES;
    if (!option_given(arguments, "no-liveness"))
        options->flags |= CLRPEEK_SHOW_LIVENESS | CLRPEEK_SHOW_RESUME;
    if (options->max_nested_items)
        options->max_items = options->max_nested_items;
    options->max_objects = top ? top : UINT64_MAX;
    return true;
}

struct question {
    const struct arguments *arguments;
    struct subject subject;
    struct clrpeek_show_options options;
    const struct clrpeek_objects *found;
    const struct clrpeek_statics *statics;
};

static const struct clrpeek_objects NO_OBJECTS;
static const struct clrpeek_statics NO_STATICS;

static void write_json(struct cp_sink *out, const struct question *question)
{
    const struct clrpeek_objects *found = question->found;
    cp_json_add(out, "count", number_value(found->object_total));
    if (found->liveness) {
        cp_json_add(out, "live_count", number_value(found->rooted_total));
        cp_json_add(out, "garbage_count",
                    found->liveness_problem ? NULL : number_value(found->garbage_total));
        cp_json_add(out, "liveness_problem", text_value(found->liveness_problem));
    }
    cp_json_begin_list(out, "objects");
    for (size_t i = 0; i < found->object_count; i++) {
        json_t *object = object_value(found->objects[i]);
        put(object, "status", found->liveness ? liveness_value(found->liveness[i]) : NULL);
        cp_json_add_item(out, object);
    }
    cp_json_end_list(out);
    if (!question->statics->static_count)
        return;
    cp_json_add(out, "omitted_statics", nonzero_value(question->statics->omitted_count));
    cp_json_begin_list(out, "statics");
    for (size_t i = 0; i < question->statics->static_count; i++)
        cp_json_add_item(out, static_value(question->statics->statics[i]));
    cp_json_end_list(out);
}

static void print_totals(struct cp_sink *out, const struct clrpeek_objects *found)
{
    bool is_cut = found->object_count < found->object_total;
    bool tells_garbage = found->garbage_total && found->object_total > 1;
    if (is_cut || tells_garbage || found->liveness_problem)
        cp_print(out, "\n");
    if (is_cut)
        cp_print(out, "These are the first %zu of %s objects; see --top.\n", found->object_count,
                 cp_count_text(found->object_total).text);
    if (found->liveness_problem) {
        print_styled(out, STYLE_FAINT, "Garbage is not marked: %s.", found->liveness_problem);
        cp_print(out, "\n");
    } else if (tells_garbage) {
        cp_print(out, "Of all %s: %s alive, %s garbage.\n", cp_count_text(found->object_total).text,
                 cp_count_text(found->rooted_total).text, cp_count_text(found->garbage_total).text);
    }
}

/* Rather than the field itself, or a pattern. */
static bool names_class(const char *wanted, const struct clrpeek_static *field)
{
    const char *dot = strrchr(wanted, '.');
    return !strchr(wanted, '*') && !(dot && strcmp(dot + 1, field->field) == 0);
}

static void print_text(struct cp_sink *out, const struct question *question)
{
    const struct clrpeek_statics *statics = question->statics;
    for (size_t i = 0; i < statics->static_count; i++) {
        if (i == 0 || strcmp(statics->statics[i]->owner, statics->statics[i - 1]->owner) != 0)
            cp_print(out, "\n");
        print_static(out, statics->statics[i]);
    }
    if (statics->omitted_count)
        cp_print(out, "... %s more static%s; see --top.\n",
                 cp_count_text(statics->omitted_count).text, cp_plural(statics->omitted_count));

    const struct clrpeek_objects *found = question->found;
    if (!found->object_total && names_class(question->subject.type, statics->statics[0])) {
        cp_print(out, "\n");
        print_styled(out, STYLE_FAINT, "No instance of %s was found.", question->subject.type);
        cp_print(out, "\n");
    }
    for (size_t i = 0; i < found->object_count; i++) {
        cp_print(out, "\n");
        print_object(out, found->objects[i],
                     found->liveness && found->liveness[i] == CLRPEEK_LIVENESS_UNROOTED);
    }
    print_totals(out, found);
}

static int is_not_the_frameworks(void *context CP_UNUSED, const struct clrpeek_static *field)
{
    return field->origin != CLRPEEK_ORIGIN_FRAMEWORK;
}

/* Beside instances, which are what was asked for, statics take a line each. */
static bool find_statics(struct inspection *inspection, struct question *question,
                         bool has_instances)
{
    struct clrpeek_show_options show = question->options;
    struct clrpeek_statics_options options = {sizeof(options), .name = question->subject.type,
                                              .max_fields = show.max_objects, .show = &show};
    if (has_instances) {
        show.flags |= CLRPEEK_SHOW_SHALLOW;
        options.is_wanted = is_not_the_frameworks;
    } else {
        options.flags = CLRPEEK_STATICS_SEARCH_UNLOADED;
    }
    return clrpeek_statics_find(inspection->snapshot, &options, &question->statics,
                                &inspection->error) == CLRPEEK_OK;
}

static bool ask(struct inspection *inspection, void *context)
{
    struct question *question = context;
    question->found = &NO_OBJECTS;
    question->statics = &NO_STATICS;
    if (!option_memory_limit(inspection, question->arguments, &question->options.memory_limit))
        return false;
    if (!question->subject.type)
        return clrpeek_object_show(inspection->snapshot, question->subject.address,
                                   &question->options, &question->found,
                                   &inspection->error) == CLRPEEK_OK;

    /* The instances are read last, since a target that is held then goes on. */
    const char *type = question->subject.type;
    const struct clrpeek_show_options count = {
        sizeof(count),
        .flags = CLRPEEK_SHOW_COUNT | (question->options.flags & CLRPEEK_SHOW_SUBTYPES)};
    const struct clrpeek_objects *counted;
    enum clrpeek_status status =
        clrpeek_instances_show(inspection->snapshot, type, &count, &counted, &inspection->error);
    struct clrpeek_error absence = inspection->error;
    if ((status && status != CLRPEEK_NOT_FOUND) || !find_statics(inspection, question, !status))
        return false;
    if (!status)
        return clrpeek_instances_show(inspection->snapshot, type, &question->options,
                                      &question->found, &inspection->error) == CLRPEEK_OK;
    inspection->error = absence;
    return question->statics->static_count;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct question question = {.arguments = arguments};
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
        write_json(out, &question);
    else
        print_text(out, &question);
    return inspection_finish(&inspection);
}

const struct command show_command = {
    .name = "show",
    .operands = "TARGET ADDRESS|TYPE|STATIC",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Shows what is in an object, in each object of a type, or in a static.",
    .options =
        (const struct option_spec[]){
            {"depth", "N", "open N levels of objects; 1 is the object alone (default 2)", 0},
            {"items", "N", "show N items of each collection; 0 shows all, as JSON does", 0},
            {"chars", "N", "show N characters of each string; 0 shows all, as JSON does", 0},
            {"raw", NULL, "show collections, delegates and exceptions by their fields", 0},
            NO_SUBCLASSES_OPTION,
            {"no-liveness", NULL, "do not find out what is garbage, which is slow in a large heap",
             0},
            TOP_OPTION,
            MEMORY_LIMIT_OPTION,
            EXACT_OPTION,
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
