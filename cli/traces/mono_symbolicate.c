#include "traces/mono_symbolicate.h"

#include <string.h>

#include "common/terminal.h"
#include "traces/log_input.h"

struct settings {
    bool help, quiet;
};

bool is_mono_symbolicate(const char *program)
{
    return strcmp(basename(program), "mono-symbolicate") == 0;
}

static bool take_letter(char letter, struct settings *settings)
{
    if (letter == 'h')
        settings->help = true;
    else if (letter == 'q' || letter == 'v')
        settings->quiet = letter == 'q';
    else
        return false;
    return true;
}

/* An option starts with `-`, `--` or `/`, and may end with `+` or `-`, which change nothing. After
 * one dash, letters may be joined. Any other word is an operand. */
static bool take_option(const char *word, struct settings *settings)
{
    size_t dashes = word[0] == '/' ? 1 : strspn(word, "-");
    if (dashes != 1 && dashes != 2)
        return false;
    const char *name = word + dashes;
    size_t length = strcspn(name, "=:");
    length -= length > 1 && strchr("+-", name[length - 1]);
    if (length == 1 || (length == strlen("help") && strncmp(name, "help", length) == 0))
        return take_letter(name[0], settings);
    if (word[0] != '-' || dashes != 1 || !take_letter(name[0], settings))
        return false;
    while (*++name)
        settings->help |= !take_letter(*name, settings);
    return true;
}

static enum exit_code print_usage(void)
{
    fputs("Usage: symbolicate [options] <msym dir> <input file>\n"
          "       symbolicate [options] store-symbols <msym dir> [<dir>]+\n",
          stderr);
    fputs("\nAvailable options:\n"
          "  -h, --help                 Show this help\n"
          "  -q                         Quiet, warnings are not displayed\n"
          "  -v                         Verbose, log debug messages\n",
          stdout);
    return EXIT_NO_ANSWER;
}

static void warn(struct log_job *job, const char *message)
{
    (void)job;
    report_prefixed("Warning: ", "%s", message);
}

/* False if it was damaged. */
static bool report_assembly(const struct clrpeek_stored_assembly *assembly, const char *source,
                            bool quiet)
{
    if (assembly->outcome == CLRPEEK_STORE_NO_SYMBOLS && !quiet)
        report_prefixed(
            "Warning: ", "Directory %s contains %s but no debug symbols file was found.", source,
            basename(assembly->path));
    if (assembly->outcome == CLRPEEK_STORE_DAMAGED)
        report_prefixed("Error: ", "%s was not stored: %s", assembly->path, assembly->problem);
    return assembly->outcome != CLRPEEK_STORE_DAMAGED;
}

static enum exit_code store_symbols(const char *store, char **sources, int count, bool quiet)
{
    bool sound = true;
    for (int i = 0; i < count; i++) {
        const struct clrpeek_stored_assemblies *found;
        struct clrpeek_error error;
        if (clrpeek_store_add(store, sources[i], NULL, &found, &error) != CLRPEEK_OK) {
            report_error("%s", error.message);
            return EXIT_NO_ANSWER;
        }
        for (size_t j = 0; j < found->assembly_count; j++)
            sound &= report_assembly(found->assemblies[j], sources[i], quiet);
        clrpeek_stored_assemblies_free(found);
    }
    return sound ? EXIT_COMPLETE : EXIT_NO_ANSWER;
}

enum exit_code mono_symbolicate_run(int count, char **words)
{
    struct settings settings = {0};
    int operand_count = 0;
    bool options_ended = false;
    for (int i = 0; i < count; i++) {
        if (!options_ended && strcmp(words[i], "--") == 0)
            options_ended = true;
        else if (options_ended || !take_option(words[i], &settings))
            words[operand_count++] = words[i];
    }

    bool stores = operand_count && strcmp(words[0], "store-symbols") == 0;
    if (settings.help || (stores ? operand_count < 3 : operand_count != 2))
        return print_usage();
    if (stores)
        return store_symbols(words[1], words + 2, operand_count - 2, settings.quiet);
    struct log_job job = {.store = words[0],
                          .path = words[1],
                          .output = stdout,
                          .warn = settings.quiet ? NULL : warn};
    return symbolicate_log(&job) ? EXIT_COMPLETE : EXIT_NO_ANSWER;
}
