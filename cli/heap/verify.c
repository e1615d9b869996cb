#include <inttypes.h>

#include "common/heap_reading.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/heap_report.h"

static const char *const KIND_NAMES[] = {
    [CLRPEEK_PROBLEM_TYPE_WORD] = "type-word", [CLRPEEK_PROBLEM_SIZE] = "size",
    [CLRPEEK_PROBLEM_REFERENCE] = "reference", [CLRPEEK_PROBLEM_ROOT] = "root",
    [CLRPEEK_PROBLEM_TYPE] = "type",
};

static json_t *mention_value(const struct clrpeek_mention *mention)
{
    json_t *object = json_object();
    put(object, "object", nonzero_address_value(mention->object));
    put(object, "type", text_value(mention->type));
    put(object, mention->object ? "field" : "root", text_value(mention->field));
    put(object, "slot", nonzero_address_value(mention->slot));
    return object;
}

static json_t *problem_value(const struct clrpeek_problem *problem)
{
    json_t *object = mention_value(problem->place);
    put(object, "kind", json_string(KIND_NAMES[problem->kind]));
    put(object, "problem", text_value(problem->description));
    put(object, "value", address_value(problem->value));
    if (problem->previous) {
        put(object, "previous", address_value(problem->previous->object));
        put(object, "previous_type", text_value(problem->previous->type));
        put(object, "previous_size", number_value(problem->previous->size));
    }
    put(object, "resumed_at", nonzero_address_value(problem->resumed_at));
    if (problem->kind == CLRPEEK_PROBLEM_REFERENCE || problem->kind == CLRPEEK_PROBLEM_ROOT)
        return object;

    json_t *mentions = json_array();
    for (size_t i = 0; i < problem->mention_count; i++)
        json_array_append_new(mentions, mention_value(problem->mentions[i]));
    bool is_type = problem->kind == CLRPEEK_PROBLEM_TYPE;
    put(object, is_type ? "instances" : "referrers", mentions);
    put(object, is_type ? "instance_count" : "referrer_count",
        number_value(problem->mention_total));
    return object;
}

static void write_problems(struct cp_sink *out, const char *name,
                           const struct clrpeek_problem *const *problems, size_t count)
{
    cp_json_begin_list(out, name);
    for (size_t i = 0; i < count; i++)
        cp_json_add_item(out, problem_value(problems[i]));
    cp_json_end_list(out);
}

static void write_json(struct cp_sink *out, const struct clrpeek_verification *verification,
                       size_t top)
{
    cp_json_add(out, "objects", number_value(verification->object_count));
    cp_json_add(out, "references", number_value(verification->reference_count));
    cp_json_add(out, "roots", number_value(verification->root_count));
    cp_json_add(out, "problem_count", number_value(verification->problem_total));
    write_problems(out, "problems", verification->problems,
                   rows_shown(verification->problem_count, top));
    cp_json_add(out, "uncertain_count", number_value(verification->uncertain_total));
    write_problems(out, "uncertain", verification->uncertain,
                   rows_shown(verification->uncertain_count, top));
}

static void print_object(struct cp_sink *out, const struct clrpeek_mention *mention)
{
    print_styled(out, STYLE_LOCATION, "0x%" PRIx64, mention->object);
    if (mention->type)
        cp_print(out, " %s", mention->type);
}

static void print_mentions(struct cp_sink *out, const struct clrpeek_problem *problem)
{
    for (size_t i = 0; i < problem->mention_count; i++) {
        const struct clrpeek_mention *mention = problem->mentions[i];
        cp_print(out, "  %-16s",
                 problem->kind == CLRPEEK_PROBLEM_TYPE ? "an instance" : "pointed at by");
        if (mention->object)
            print_object(out, mention);
        if (mention->field)
            cp_print(out, "%s%s", mention->object ? ", in " : "", mention->field);
        cp_print(out, "\n");
    }
    if (problem->mention_total > problem->mention_count)
        cp_print(out, "  %-16sand %s more\n", "",
                 cp_count_text(problem->mention_total - problem->mention_count).text);
}

static void print_problem(struct cp_sink *out, const struct clrpeek_problem *problem)
{
    cp_print(out, "\n");
    if (problem->kind == CLRPEEK_PROBLEM_ROOT) {
        cp_print(out, "A root");
    } else {
        cp_print(out, "%s", problem->kind == CLRPEEK_PROBLEM_TYPE ? "Type " : "Object ");
        print_object(out, problem->place);
    }
    print_styled(out, STYLE_EMPHASIS, ": %s", problem->description);
    cp_print(out, "\n");
    if (problem->place->slot)
        cp_print(out, "  %-16s0x%" PRIx64 "\n", "the slot", problem->place->slot);
    if (problem->previous) {
        cp_print(out, "  %-16s", "just before it");
        print_object(out, problem->previous);
        cp_print(out, ", %s bytes\n", cp_count_text(problem->previous->size).text);
    }
    print_mentions(out, problem);
    if (problem->resumed_at)
        cp_print(out, "  %-16s0x%" PRIx64 ", %s bytes on\n", "sound again at", problem->resumed_at,
                 cp_count_text(problem->resumed_at - problem->place->object).text);
}

static void print_problems(struct cp_sink *out, const struct clrpeek_problem *const *problems,
                           size_t shown, uint64_t total)
{
    for (size_t i = 0; i < shown; i++)
        print_problem(out, problems[i]);
    if (shown < total)
        cp_print(out, "\n%s more are not shown.\n", cp_count_text(total - shown).text);
}

static void print_verdict(struct cp_sink *out, const struct clrpeek_verification *verification,
                          size_t top, bool is_complete)
{
    if (verification->problem_total)
        print_styled(out, STYLE_ALERT, "The heap is damaged: %s problem%s.",
                     cp_count_text(verification->problem_total).text,
                     cp_plural(verification->problem_total));
    else
        print_styled(out, STYLE_HEADING, "%s",
                     is_complete ? "The heap is sound."
                                 : "No damage found, but not all could be checked.");
    cp_print(out, " Checked %s objects, %s references and %s roots.\n",
             cp_count_text(verification->object_count).text,
             cp_count_text(verification->reference_count).text,
             cp_count_text(verification->root_count).text);
    print_problems(out, verification->problems, rows_shown(verification->problem_count, top),
                   verification->problem_total);
    if (!verification->uncertain_total)
        return;
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING,
                 "Uncertain: %s place%s where what looks like damage may be none.",
                 cp_count_text(verification->uncertain_total).text,
                 cp_plural(verification->uncertain_total));
    cp_print(out, "\n");
    print_problems(out, verification->uncertain, rows_shown(verification->uncertain_count, top),
                   verification->uncertain_total);
}

static bool ask(struct inspection *inspection, void *verification)
{
    const struct clrpeek_heap_options options = {sizeof(options), CLRPEEK_HEAP_RESUME};
    return clrpeek_heap_verify(inspection->snapshot, &options, verification, &inspection->error) ==
           CLRPEEK_OK;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct inspection inspection;
    const struct clrpeek_verification *verification;
    struct heap_reading reading = {CLRPEEK_WORK_OBJECTS, CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND, ask,
                                   &verification};
    size_t top;
    if (!option_top(arguments, &top))
        return EXIT_USAGE;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !heap_read(&inspection, arguments, reading))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        write_json(out, verification, top);
    else
        print_verdict(out, verification, top,
                      clrpeek_snapshot_describe(inspection.snapshot)->complete);
    bool is_damaged = verification->problem_total;
    enum exit_code code = inspection_finish(&inspection);
    return is_damaged ? EXIT_FINDING : code;
}

const struct command verify_command = {
    .name = "verify",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Checks whether the heap is sound.",
    .options = (const struct option_spec[]){TOP_OPTION, EXACT_OPTION, MAX_PAUSE_OPTION, {0}},
    .opens_target = true,
    .run = run,
};
