#include <elf.h>
#include <string.h>
#include <sys/stat.h>

#include "assemblies/methods_output.h"
#include "common/inspection.h"
#include "common/support.h"
#include "common/terminal.h"

static bool choose_spelling(const char *name, uint32_t *spelling)
{
    static const char *const names[] = {
        [CLRPEEK_SPELLING_CSHARP] = "csharp",
        [CLRPEEK_SPELLING_REFLECTION] = "reflection",
        [CLRPEEK_SPELLING_MONO] = "mono",
        [CLRPEEK_SPELLING_MONO_SHORT] = "mono-short",
    };
    for (*spelling = 0; *spelling < COUNT_OF(names); ++*spelling) {
        if (!name || strcmp(name, names[*spelling]) == 0)
            return true;
    }
    report_error("--spelling is csharp, reflection, mono or mono-short, not '%s'", name);
    return false;
}

/* False for a process id, and for anything else that is not a regular file. */
static bool file_starts_with(const char *name, const char *magic)
{
    struct stat info;
    bool is_file = !is_process_id(name) && stat(name, &info) == 0 && S_ISREG(info.st_mode);
    FILE *file = is_file ? fopen(name, "rbe") : NULL;
    if (!file)
        return false;
    while (*magic && getc(file) == *magic)
        magic++;
    fclose(file);
    return !*magic;
}

/* All else, a missing file included, is left for the opening of a target to explain. */
static bool is_assembly(const char *name)
{
    const char *extension = strrchr(name, '.');
    if (extension && (strcasecmp(extension, ".dll") == 0 || strcasecmp(extension, ".exe") == 0))
        return true;
    return file_starts_with(name, "MZ");
}

/* The library says why a file is no core. Whoever named a source file needs to hear the rest. */
static bool open_target(struct inspection *inspection, const struct arguments *arguments)
{
    const char *name = arguments->operands[0];
    if (inspection_open(inspection, arguments, name))
        return true;
    struct clrpeek_error *error = &inspection->error;
    if (error->status == CLRPEEK_UNSUPPORTED && !is_process_id(name) &&
        !file_starts_with(name, ELFMAG)) {
        size_t length = strlen(error->message);
        snprintf(error->message + length, sizeof(error->message) - length,
                 "; nor is it an assembly, which is a compiled .dll or .exe");
    }
    return false;
}

static void write_answer(struct cp_sink *out, const struct clrpeek_methods *methods, bool json)
{
    if (json)
        methods_write_json(out, methods);
    else
        methods_print(out, methods);
}

static enum exit_code run_on_target(const struct arguments *arguments,
                                    const struct clrpeek_methods_options *options)
{
    struct cp_sink *out = arguments->out;
    if (option_given(arguments, "runtime") || option_given(arguments, "cpu") ||
        option_given(arguments, "references")) {
        report_error("--runtime, --cpu and --references are for an assembly; a target has its own");
        return EXIT_USAGE;
    }
    struct inspection inspection;
    const struct clrpeek_methods *methods;
    if (!open_target(&inspection, arguments) || !inspection_take_snapshot(&inspection, arguments) ||
        clrpeek_methods_find(inspection.snapshot, options, &methods, &inspection.error) !=
            CLRPEEK_OK)
        return inspection_fail(&inspection);
    inspection_begin_answer(&inspection);
    write_answer(out, methods, inspection.json);
    return inspection_finish(&inspection);
}

static enum clrpeek_status open_assembly(const struct arguments *arguments,
                                         struct clrpeek_assembly **assembly,
                                         struct clrpeek_error *error)
{
    struct clrpeek_assembly_options options = {.size = sizeof(options),
                                               .runtime = option_value(arguments, "runtime"),
                                               .cpu = option_value(arguments, "cpu")};
    const char **symbols = option_values(arguments, "symbols", &options.symbol_folder_count);
    const char **references =
        option_values(arguments, "references", &options.reference_folder_count);
    options.symbol_folders = symbols;
    options.reference_folders = references;
    enum clrpeek_status status =
        clrpeek_assembly_open(arguments->operands[0], &options, assembly, error);
    free(symbols);
    free(references);
    return status;
}

static enum exit_code run_on_assembly(const struct arguments *arguments,
                                      const struct clrpeek_methods_options *options)
{
    struct cp_sink *out = arguments->out;
    if (options->flags & CLRPEEK_METHODS_COMPILED) {
        report_error("--compiled is for a process or a core");
        return EXIT_USAGE;
    }
    struct clrpeek_assembly *assembly = NULL;
    const struct clrpeek_methods *methods;
    struct clrpeek_error error;
    if (open_assembly(arguments, &assembly, &error) != CLRPEEK_OK ||
        clrpeek_assembly_find_methods(assembly, options, &methods, &error) != CLRPEEK_OK) {
        clrpeek_assembly_close(assembly);
        report_error("%s", error.message);
        return error.status == CLRPEEK_INVALID ? EXIT_USAGE : EXIT_NO_ANSWER;
    }

    const struct clrpeek_assembly_info *info = clrpeek_assembly_describe(assembly);
    bool json = option_given(arguments, "json");
    if (json)
        answer_begin(out, info->complete, info->diagnostics, info->diagnostic_count);
    write_answer(out, methods, json);
    if (json)
        answer_end(out);
    report_warnings(info->warnings, info->warning_count, info->diagnostics, info->diagnostic_count);
    enum exit_code code = info->complete ? EXIT_COMPLETE : EXIT_PARTIAL;
    clrpeek_assembly_close(assembly);
    return code;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct clrpeek_methods_options options = {
        .size = sizeof(options), .type_arguments = option_value(arguments, "type-args")};
    if (option_given(arguments, "layout") || options.type_arguments)
        options.flags |= CLRPEEK_METHODS_LAYOUT;
    if (option_given(arguments, "compiled"))
        options.flags |= CLRPEEK_METHODS_COMPILED;
    if (!choose_spelling(option_value(arguments, "spelling"), &options.spelling))
        return EXIT_USAGE;

    struct clrpeek_pattern *pattern = NULL;
    struct clrpeek_error error;
    if (arguments->operand_count > 1 &&
        clrpeek_pattern_parse(arguments->operands[1], &pattern, &error) != CLRPEEK_OK) {
        report_error("%s", error.message);
        return error.status == CLRPEEK_NO_MEMORY ? EXIT_NO_ANSWER : EXIT_USAGE;
    }
    options.pattern = pattern;
    enum exit_code code = is_assembly(arguments->operands[0]) ? run_on_assembly(arguments, &options)
                                                              : run_on_target(arguments, &options);
    clrpeek_pattern_free(pattern);
    return code;
}

const struct command methods_command = {
    .name = "methods",
    .operands = "ASSEMBLY|TARGET [PATTERN]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Describes the methods that match a pattern such as 'Cart:Add*'.",
    .options =
        (const struct option_spec[]){
            {"layout", NULL, "show where each argument and the result travel", 0},
            {"type-args", "TYPES", "the layout of this generic instance, such as 'int,string'", 0},
            {"compiled", NULL, "only methods that have code in the target", 0},
            {"spelling", "NAME", "csharp (the default), reflection, mono or mono-short", 0},
            {"runtime", "NAME", "lay out an assembly's calls for coreclr or mono", 0},
            {"cpu", "NAME", "lay out an assembly's calls for another CPU than this one", 0},
            {"references", "DIR", "look here first for what an assembly refers to", 0},
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
