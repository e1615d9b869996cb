#include "assemblies/verify_il.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/json_output.h"
#include "common/kept_warnings.h"
#include "common/support.h"
#include "common/terminal.h"

struct severity {
    const char *word, *json;
    enum style style;
};

static const struct severity SEVERITIES[] = {
    [CLRPEEK_IL_NOT_CHECKED] = {"not checked", "not-checked", STYLE_FAINT},
    [CLRPEEK_IL_NOT_VERIFIABLE] = {"not verifiable", "not-verifiable", STYLE_EMPHASIS},
    [CLRPEEK_IL_INVALID] = {"invalid", "invalid", STYLE_ALERT},
};

struct outcome {
    const char *path;
    const struct clrpeek_il_report *report; /* NULL if the file cannot be read */
    struct clrpeek_error error;
};

static size_t count_of(const struct clrpeek_il_report *report, enum clrpeek_il_severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < report->finding_count; i++)
        count += report->findings[i]->severity == severity;
    return count;
}

static enum clrpeek_il_verdict worse(enum clrpeek_il_verdict a, enum clrpeek_il_verdict b)
{
    static const int RANKS[] = {[CLRPEEK_IL_VERDICT_CLEAN] = 0,
                                [CLRPEEK_IL_VERDICT_NOT_VERIFIABLE] = 1,
                                [CLRPEEK_IL_VERDICT_UNKNOWN] = 2,
                                [CLRPEEK_IL_VERDICT_INVALID] = 3};
    return RANKS[a] > RANKS[b] ? a : b;
}

char *il_finding_text(const struct clrpeek_il_finding *finding)
{
    const char *expected = finding->expected, *found = finding->found;
    return format_text("%s%s%s%s%s", finding->message, expected ? ": expected " : "",
                       expected ? expected : "",
                       !found     ? ""
                       : expected ? ", found "
                                  : ": found ",
                       found ? found : "");
}

static void print_finding(struct cp_sink *out, const struct clrpeek_il_finding *finding)
{
    const struct severity *severity = &SEVERITIES[finding->severity];
    cp_print(out, "  ");
    if (finding->instruction)
        cp_print(out, "IL_%04x %s: ", finding->il_offset, finding->instruction);
    print_styled(out, severity->style, "%s", severity->word);
    char *text = il_finding_text(finding);
    cp_print(out, ": %s [%s]", text, finding->rule);
    free(text);
    if (finding->file)
        print_styled(out, STYLE_LOCATION, " at %s:%u", finding->file, finding->line);
    cp_print(out, "\n");
}

static bool is_shown(const struct clrpeek_il_finding *finding, bool invalid_only)
{
    return !invalid_only || finding->severity != CLRPEEK_IL_NOT_VERIFIABLE;
}

static void print_report(struct cp_sink *out, const struct outcome *outcome, bool invalid_only)
{
    const struct clrpeek_il_report *report = outcome->report;
    const struct clrpeek_il_finding *last = NULL;
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct clrpeek_il_finding *finding = report->findings[i];
        if (!is_shown(finding, invalid_only))
            continue;
        if (!last || last->token != finding->token) {
            const char *name = finding->method ? finding->method : finding->subject;
            print_styled(out, STYLE_HEADING, "%s", name ? name : "the image");
            if (finding->token)
                print_styled(out, STYLE_FAINT, "  0x%08x", finding->token);
            cp_print(out, "\n");
        }
        last = finding;
        print_finding(out, finding);
    }
    print_styled(out, STYLE_HEADING, "%s", outcome->path);
    cp_print(out, ": %s method%s", cp_count_text(report->method_count).text,
             cp_plural(report->method_count));
    for (unsigned severity = CLRPEEK_IL_INVALID; severity >= CLRPEEK_IL_NOT_CHECKED; severity--) {
        size_t count = count_of(report, severity);
        if (count)
            cp_print(out, ", %s %s", cp_count_text(count).text, SEVERITIES[severity].word);
    }
    cp_print(out, "%s\n", report->finding_count ? "" : ", no findings");
}

static json_t *finding_value(const char *path, const struct clrpeek_il_finding *finding)
{
    json_t *object = json_object();
    put(object, "assembly", text_value(path));
    put(object, "severity", text_value(SEVERITIES[finding->severity].json));
    put(object, "rule", text_value(finding->rule));
    put(object, "message", text_value(finding->message));
    put(object, "method", text_value(finding->method));
    put(object, "subject", text_value(finding->subject));
    put(object, "token", nonzero_value(finding->token));
    put(object, "il_offset", finding->instruction ? number_value(finding->il_offset) : NULL);
    put(object, "instruction", text_value(finding->instruction));
    put(object, "expected", text_value(finding->expected));
    put(object, "found", text_value(finding->found));
    put(object, "file", text_value(finding->file));
    put(object, "line", nonzero_value(finding->line));
    return object;
}

/* Several assemblies can miss the same reference. `seen` has a member for each text so far. */
static void add_warnings(struct kept_warnings *warnings, json_t *seen,
                         const struct clrpeek_il_report *report)
{
    for (size_t i = 0; i < report->missing_reference_count; i++) {
        const char *text = report->missing_references[i];
        if (json_object_get(seen, text))
            continue;
        put(seen, text, json_true());
        warn_and_keep(warnings, "file_unusable", format_text("%s", text));
    }
}

static void print_json(struct cp_sink *out, const struct outcome *outcomes, size_t count,
                       const struct kept_warnings *warnings, bool invalid_only)
{
    static const char *const VERDICTS[] = {"clean", "not-checked", "not-verifiable", "invalid"};
    bool complete = !warnings->count;
    for (size_t i = 0; i < count; i++)
        complete &= outcomes[i].report != NULL;
    answer_begin(out, complete, warnings->items, warnings->count);
    cp_json_begin_list(out, "assemblies");
    for (const struct outcome *each = outcomes; each < outcomes + count; each++) {
        json_t *object = json_object();
        put(object, "path", text_value(each->path));
        put(object, "verdict",
            text_value(each->report ? VERDICTS[each->report->verdict] : "unreadable"));
        put(object, "methods", each->report ? number_value(each->report->method_count) : NULL);
        put(object, "error", each->report ? NULL : text_value(each->error.message));
        cp_json_add_item(out, object);
    }
    cp_json_end_list(out);
    cp_json_begin_list(out, "findings");
    for (const struct outcome *each = outcomes; each < outcomes + count; each++) {
        for (size_t i = 0; each->report && i < each->report->finding_count; i++) {
            if (is_shown(each->report->findings[i], invalid_only))
                cp_json_add_item(out, finding_value(each->path, each->report->findings[i]));
        }
    }
    cp_json_end_list(out);
    answer_end(out);
}

static enum clrpeek_il_verdict verify_all(const struct arguments *arguments,
                                          const struct clrpeek_verify_il_options *options)
{
    struct cp_sink *out = arguments->out;
    bool as_json = option_given(arguments, "json"),
         invalid_only = option_given(arguments, "invalid-only");
    size_t count = arguments->operand_count;
    struct outcome *outcomes = allocate(count, sizeof(*outcomes));
    struct kept_warnings warnings = {0};
    json_auto_t *seen = json_object();
    enum clrpeek_il_verdict verdict = CLRPEEK_IL_VERDICT_CLEAN;
    uint64_t method_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct outcome *outcome = &outcomes[i];
        outcome->path = arguments->operands[i];
        if (clrpeek_verify_il(outcome->path, options, &outcome->report, &outcome->error)) {
            report_error("%s", outcome->error.message);
        } else {
            add_warnings(&warnings, seen, outcome->report);
            method_count += outcome->report->method_count;
            if (!as_json)
                print_report(out, outcome, invalid_only);
        }
        verdict =
            worse(verdict, outcome->report ? outcome->report->verdict : CLRPEEK_IL_VERDICT_UNKNOWN);
    }
    if (as_json)
        print_json(out, outcomes, count, &warnings, invalid_only);
    if (options->pattern && !method_count && verdict == CLRPEEK_IL_VERDICT_CLEAN) {
        report_error("no method with a body matches '%s'", option_value(arguments, "method"));
        verdict = CLRPEEK_IL_VERDICT_UNKNOWN;
    }
    for (size_t i = 0; i < count; i++)
        clrpeek_il_report_free(outcomes[i].report);
    free(outcomes);
    kept_warnings_free(&warnings);
    return invalid_only && verdict == CLRPEEK_IL_VERDICT_NOT_VERIFIABLE ? CLRPEEK_IL_VERDICT_CLEAN
                                                                        : verdict;
}

static enum exit_code run(const struct arguments *arguments)
{
    const char **folders = allocate(arguments->option_count + 1, sizeof(*folders));
    struct clrpeek_verify_il_options options = {.size = sizeof(options),
                                                .reference_folders = folders};
    bool usable = true;
    for (size_t i = 0; i < arguments->option_count; i++) {
        const struct given_option *option = &arguments->options[i];
        if (strcmp(option->name, "references") != 0)
            continue;
        folders[options.reference_folder_count++] = option->value;
        struct stat status;
        if (stat(option->value, &status) != 0 || !S_ISDIR(status.st_mode)) {
            report_error("'%s' is not a folder", option->value);
            usable = false;
        }
    }

    const char *text = option_value(arguments, "method");
    struct clrpeek_pattern *pattern = NULL;
    struct clrpeek_error error;
    if (text && clrpeek_pattern_parse(text, &pattern, &error)) {
        report_error("%s", error.message);
        usable = false;
    }
    options.pattern = pattern;
    options.flags = pattern ? CLRPEEK_VERIFY_IL_SKIP_METADATA : 0;
    enum clrpeek_il_verdict verdict =
        usable ? verify_all(arguments, &options) : CLRPEEK_IL_VERDICT_UNKNOWN;
    clrpeek_pattern_free(pattern);
    free(folders);
    return (enum exit_code)verdict;
}

static const struct option_spec options[] = {
    {"references", "DIR", "look here first for referenced assemblies; may be repeated", 'r'},
    {"method", "PATTERN", "check only the code of these methods, such as 'Cart:Add*'", 'm'},
    {"invalid-only", NULL, "accept code that is merely not verifiable", 0},
    {0},
};

const struct command verify_il_command = {
    .name = "verify-il",
    .operands = "ASSEMBLY...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Checks an assembly's metadata and IL, and exits as pedump does.",
    .options = options,
    .exits_as_pedump = true,
    .run = run,
};
