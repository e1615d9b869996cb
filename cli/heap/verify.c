#include <inttypes.h>

#include "common/inspection.h"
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

static void write_json(const struct clrpeek_verification *verification, size_t top)
{
    answer_add("objects", number_value(verification->object_count));
    answer_add("references", number_value(verification->reference_count));
    answer_add("roots", number_value(verification->root_count));
    answer_add("problem_count", number_value(verification->problem_total));
    answer_begin_list("problems");
    for (size_t i = 0; i < rows_shown(verification->problem_count, top); i++)
        answer_add_item(problem_value(verification->problems[i]));
    answer_end_list();
}

static void print_object(const struct clrpeek_mention *mention)
{
    print_styled(STYLE_LOCATION, "0x%" PRIx64, mention->object);
    if (mention->type)
        print_styled(STYLE_PLAIN, " %s", mention->type);
}

static void print_mentions(const struct clrpeek_problem *problem)
{
    for (size_t i = 0; i < problem->mention_count; i++) {
        const struct clrpeek_mention *mention = problem->mentions[i];
        printf("  %-16s", problem->kind == CLRPEEK_PROBLEM_TYPE ? "an instance" : "pointed at by");
        if (mention->object)
            print_object(mention);
        if (mention->field)
            print_styled(STYLE_PLAIN, "%s%s", mention->object ? ", in " : "", mention->field);
        putchar('\n');
    }
    if (problem->mention_total > problem->mention_count)
        printf("  %-16sand %s more\n", "",
               count_text(problem->mention_total - problem->mention_count).text);
}

static void print_problem(const struct clrpeek_problem *problem)
{
    putchar('\n');
    if (problem->kind == CLRPEEK_PROBLEM_ROOT) {
        printf("A root");
    } else {
        printf("%s", problem->kind == CLRPEEK_PROBLEM_TYPE ? "Type " : "Object ");
        print_object(problem->place);
    }
    print_styled(STYLE_EMPHASIS, ": %s", problem->description);
    putchar('\n');
    if (problem->place->slot)
        printf("  %-16s0x%" PRIx64 "\n", "the slot", problem->place->slot);
    if (problem->previous) {
        printf("  %-16s", "just before it");
        print_object(problem->previous);
        printf(", %s bytes\n", count_text(problem->previous->size).text);
    }
    print_mentions(problem);
    if (problem->resumed_at)
        printf("  %-16s0x%" PRIx64 ", %s bytes on\n", "sound again at", problem->resumed_at,
               count_text(problem->resumed_at - problem->place->object).text);
}

static void print_verdict(const struct clrpeek_verification *verification, size_t top,
                          bool is_complete)
{
    if (verification->problem_total)
        print_styled(STYLE_ALERT, "The heap is damaged: %s problem%s.",
                     count_text(verification->problem_total).text,
                     plural(verification->problem_total));
    else
        print_styled(STYLE_HEADING, "%s",
                     is_complete ? "The heap is sound."
                                 : "No damage found, but not all could be checked.");
    printf(" Checked %s objects, %s references and %s roots.\n",
           count_text(verification->object_count).text,
           count_text(verification->reference_count).text,
           count_text(verification->root_count).text);
    size_t shown = rows_shown(verification->problem_count, top);
    for (size_t i = 0; i < shown; i++)
        print_problem(verification->problems[i]);
    if (shown < verification->problem_total)
        printf("\n%s more are not shown.\n", count_text(verification->problem_total - shown).text);
}

static enum exit_code run(const struct arguments *arguments)
{
    struct inspection inspection;
    const struct clrpeek_heap_options options = {sizeof(options), CLRPEEK_HEAP_RESUME};
    const struct clrpeek_verification *verification;
    size_t top;
    if (!option_top(arguments, &top))
        return EXIT_USAGE;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold_with(&inspection, arguments, CLRPEEK_SNAPSHOT_AWAIT_BACKGROUND) ||
        clrpeek_heap_verify(inspection.snapshot, &options, &verification, &inspection.error))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    if (inspection.json)
        write_json(verification, top);
    else
        print_verdict(verification, top, clrpeek_snapshot_describe(inspection.snapshot)->complete);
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
    .options = (const struct option_spec[]){TOP_OPTION, MAX_PAUSE_OPTION, {0}},
    .opens_target = true,
    .run = run,
};
