#include <clrpeek/clrpeek.h>

#include "common/command.h"
#include "common/json_output.h"
#include "common/kept_warnings.h"
#include "common/support.h"
#include "common/terminal.h"

struct report {
    json_t *stored; /* NULL unless the answer is JSON */
    bool any_damaged;
    struct kept_warnings warnings;
};

static void add_assembly(struct cp_sink *out, struct report *report,
                         const struct clrpeek_stored_assembly *assembly)
{
    report->any_damaged |= assembly->outcome == CLRPEEK_STORE_DAMAGED;
    if (assembly->outcome != CLRPEEK_STORE_STORED) {
        warn_and_keep(&report->warnings, "file_unusable",
                      format_text("%s was not stored: %s", assembly->path, assembly->problem));
        return;
    }
    if (report->stored) {
        json_t *item = json_object();
        put(item, "path", text_value(assembly->path));
        put(item, "mvid", text_value(assembly->mvid));
        json_array_append_new(report->stored, item);
    } else {
        print_styled(out, STYLE_FAINT, "%s  ", assembly->mvid);
        cp_print(out, "%s\n", assembly->path);
    }
}

static enum exit_code store_all(const struct arguments *arguments, struct report *report)
{
    struct cp_sink *out = arguments->out;
    for (size_t i = 1; i < arguments->operand_count; i++) {
        const char *source = arguments->operands[i];
        const struct clrpeek_stored_assemblies *found;
        struct clrpeek_error error;
        if (clrpeek_store_add(arguments->operands[0], source, NULL, &found, &error) != CLRPEEK_OK) {
            report_error("%s", error.message);
            return EXIT_NO_ANSWER;
        }
        if (!found->assembly_count)
            warn_and_keep(
                &report->warnings, "remark",
                format_text("%s holds no .dll or .exe; subfolders are not searched", source));
        for (size_t j = 0; j < found->assembly_count; j++)
            add_assembly(out, report, found->assemblies[j]);
        clrpeek_stored_assemblies_free(found);
    }
    return report->any_damaged ? EXIT_PARTIAL : EXIT_COMPLETE;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct report report = {.stored = option_given(arguments, "json") ? json_array() : NULL};
    enum exit_code code = store_all(arguments, &report);
    if (report.stored && code != EXIT_NO_ANSWER) {
        answer_begin(out, code == EXIT_COMPLETE, report.warnings.items, report.warnings.count);
        cp_json_add(out, "stored", json_incref(report.stored));
        answer_end(out);
    }
    json_decref(report.stored);
    kept_warnings_free(&report.warnings);
    return code;
}

const struct command store_symbols_command = {
    .name = "store-symbols",
    .operands = "DIR FROM...",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .summary = "Copies the assemblies and symbols in each FROM into DIR, filed by module id.",
    .run = run,
};
