#include <stdlib.h>
#include <string.h>

#include "assemblies/verify_il.h"
#include "common/support.h"
#include "common/terminal.h"

struct settings {
    bool code, metadata, valid_only;
};

bool is_pedump(const char *program)
{
    return strcmp(basename(program), "pedump") == 0;
}

static bool read_flags(struct cp_sink *out, char *list, struct settings *settings)
{
    for (const char *flag; (flag = strsep(&list, ","));) {
        bool all = strcmp(flag, "all") == 0;
        if (all || strcmp(flag, "code") == 0 || strcmp(flag, "metadata") == 0) {
            settings->code |= flag[0] != 'm';
            settings->metadata |= flag[0] != 'c';
        } else if (strcmp(flag, "valid-only") == 0) {
            settings->valid_only = true;
        } else {
            cp_print(out, "Unknown verify flag %s\n", flag);
            return false;
        }
    }
    return settings->code || settings->metadata;
}

/* From "Shop.Cart:Add (int)" to "Shop.Cart::Add(int)". */
static void print_method(struct cp_sink *out, const char *name)
{
    const char *colon = strchrnul(name, ':'), *list = strstr(colon, " (");
    if (list)
        cp_print(out, "In method: %.*s:%.*s%s", (int)(colon - name), name, (int)(list - colon),
                 colon, list + 1);
    else
        cp_print(out, "In method: %s", name);
    cp_print(out, "\n");
}

static void print_findings(struct cp_sink *out, const struct clrpeek_il_report *report,
                           bool valid_only)
{
    static const char *const LABELS[] = {[CLRPEEK_IL_NOT_CHECKED] = "Not Checked",
                                         [CLRPEEK_IL_NOT_VERIFIABLE] = "Not Verifiable",
                                         [CLRPEEK_IL_INVALID] = "Error"};
    size_t errors = 0;
    uint32_t last_token = 0;
    for (size_t i = 0; i < report->missing_reference_count; i++) {
        cp_print(out, "FAIL: %s\n", report->missing_references[i]);
    }
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct clrpeek_il_finding *finding = report->findings[i];
        if (valid_only && finding->severity == CLRPEEK_IL_NOT_VERIFIABLE)
            continue;
        if (finding->method && finding->token != last_token)
            print_method(out, finding->method);
        last_token = finding->token;
        errors += finding->severity == CLRPEEK_IL_INVALID;
        char *text = il_finding_text(finding);
        if (finding->method)
            cp_print(out, "%s: %s at 0x%04x", LABELS[finding->severity], text, finding->il_offset);
        else
            cp_print(out, "%s: %s: %s", LABELS[finding->severity],
                     finding->subject ? finding->subject : "the image", text);
        cp_print(out, "\n");
        free(text);
    }
    if (errors)
        cp_print(out, "Error count: %zu\n", errors);
}

enum exit_code pedump_run(struct cp_sink *out, int count, char **words)
{
    struct settings settings = {0};
    const char *path = NULL;
    bool usable = true;
    for (int i = 0; i < count && usable; i++) {
        if (strcmp(words[i], "--verify") == 0 && i + 1 < count)
            usable = read_flags(out, words[++i], &settings);
        else if (words[i][0] == '-' || path)
            usable = false;
        else
            path = words[i];
    }
    if (!usable || !path || !(settings.code || settings.metadata)) {
        cp_print(out, "Usage is: pedump --verify all|code|metadata[,valid-only] file.exe\n");
        return EXIT_NO_ANSWER;
    }

    struct clrpeek_verify_il_options options = {
        .size = sizeof(options),
        .flags = (settings.code ? 0 : CLRPEEK_VERIFY_IL_SKIP_CODE) |
                 (settings.metadata ? 0 : CLRPEEK_VERIFY_IL_SKIP_METADATA)};
    const struct clrpeek_il_report *report;
    struct clrpeek_error error;
    if (clrpeek_verify_il(path, &options, &report, &error)) {
        cp_print(out, "Could not open %s\n", path);
        report_error("%s", error.message);
        return EXIT_NO_ANSWER;
    }
    print_findings(out, report, settings.valid_only);
    enum clrpeek_il_verdict verdict = report->verdict;
    clrpeek_il_report_free(report);
    return (enum exit_code)(settings.valid_only && verdict == CLRPEEK_IL_VERDICT_NOT_VERIFIABLE
                                ? CLRPEEK_IL_VERDICT_CLEAN
                                : verdict);
}
