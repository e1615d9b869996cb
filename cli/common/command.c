#include "common/command.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "common/privacy.h"
#include "common/support.h"
#include "common/terminal.h"

enum {
    OPTION_MAX = 32,
    FIRST_LONG_ONLY = 256, /* getopt's value for an option that has no letter */
};

static const struct option_spec target_options[] = {
    {"symbols", "DIR", "also look here for PDBs and debug files; may be repeated", 0},
    {"user-code", "GLOB", "count these assemblies as your own code too; may be repeated", 0},
    COMMAND_LINE_OPTION,
    {0},
};

static const struct option_spec core_options[] = {
    {"sysroot", "DIR", "where a core's files are", 0},
    {0},
};

static const struct option_spec common_options[] = {
    {"json", NULL, "print one JSON object", 0},
    {"help", NULL, "print this help", 'h'},
    {0},
};

struct option_list {
    const struct option_spec *specs[OPTION_MAX];
    size_t count;
};

static struct option_list options_of(const struct command *command)
{
    bool opens_cores = command->opens_target && !strstr(command->operands, "PID");
    const struct option_spec *const groups[] = {command->options,
                                                command->opens_target ? target_options : NULL,
                                                opens_cores ? core_options : NULL, common_options};
    struct option_list list = {0};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const struct option_spec *spec = groups[i]; spec && spec->name; spec++)
            list.specs[list.count++] = spec;
    }
    return list;
}

void command_print_help(const struct command *command)
{
    enum {
        HELP_COLUMN = 26
    };
    printf("Usage: clrpeek %s [OPTIONS]%s%s\n\n%s\n", command->name, *command->operands ? " " : "",
           command->operands, command->summary);
    if (command->opens_target && strstr(command->operands, "TARGET"))
        printf("TARGET is a process id, or the path of a core.\n");
    printf("\nOptions:\n");

    struct option_list list = options_of(command);
    for (size_t i = 0; i < list.count; i++) {
        const struct option_spec *spec = list.specs[i];
        int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
        width += printf("--%s %s", spec->name, spec->value ? spec->value : "");
        printf("%*s %s\n", HELP_COLUMN - width, "", spec->help);
    }
}

/* Within a run of letters, such as -xy, getopt has yet to pass the word. */
static void report_misuse(const struct command *command, int found, const char *last_word,
                          const char *letters)
{
    char letter[] = {'-', (char)optopt, '\0'};
    bool is_letter = optopt && optopt < FIRST_LONG_ONLY && !strchr(letters, optopt);
    report_error("%s '%s'; see `clrpeek %s --help`",
                 found == ':' ? "a value must follow" : "unknown option",
                 is_letter ? letter : last_word, command->name);
}

static bool is_among(const struct option_spec *group, const struct option_spec *spec)
{
    while (group->name && group != spec)
        group++;
    return group == spec;
}

static bool is_for_opening(const struct option_spec *spec)
{
    return (is_among(target_options, spec) && strcmp(spec->name, "command-line") != 0) ||
           is_among(core_options, spec) || strcmp(spec->name, "native-lines") == 0;
}

/* False for a word that is no option of the command, or an option without its value. */
static bool parse(const struct command *command, int count, char **words,
                  struct arguments *arguments)
{
    struct option_list list = options_of(command);
    struct option longs[OPTION_MAX + 1] = {0};
    char letters[2 * OPTION_MAX + 2] = ":", *letter = letters + 1;
    for (size_t i = 0; i < list.count; i++) {
        const struct option_spec *spec = list.specs[i];
        longs[i] = (struct option){spec->name, spec->value ? required_argument : no_argument, NULL,
                                   spec->letter ? spec->letter : FIRST_LONG_ONLY + (int)i};
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->value)
            *letter++ = ':';
    }

    optind = 0;
    for (int found; (found = getopt_long(count, words, letters, longs, NULL)) != -1;) {
        const struct option *option = longs;
        while (option->name && option->val != found)
            option++;
        if (!option->name) {
            report_misuse(command, found, words[optind - 1], letters);
            return false;
        }
        if (arguments->lender && is_for_opening(list.specs[option - longs])) {
            report_error("--%s is for opening the target; give it to `clrpeek query`",
                         option->name);
            return false;
        }
        arguments->options = reallocate(arguments->options, arguments->option_count + 1,
                                        sizeof(*arguments->options));
        arguments->options[arguments->option_count++] = (struct given_option){option->name, optarg};
    }
    arguments->operands = words + optind;
    arguments->operand_count = (size_t)(count - optind);
    return true;
}

static enum exit_code wrong_usage(const struct command *command)
{
    return command->exits_as_pedump ? EXIT_NO_ANSWER : EXIT_USAGE;
}

static enum exit_code run_parsed(const struct command *command, const struct arguments *arguments)
{
    if (option_given(arguments, "help")) {
        command_print_help(command);
        return EXIT_COMPLETE;
    }
    if (arguments->operand_count < command->min_operands ||
        arguments->operand_count > command->max_operands) {
        report_error("usage: clrpeek %s [OPTIONS] %s", command->name, command->operands);
        return wrong_usage(command);
    }
    privacy_show_command_lines(option_given(arguments, "command-line"));
    return command->run(arguments);
}

enum exit_code command_run_within(const struct arguments *outer, const struct command *command,
                                  int count, char **words)
{
    struct arguments arguments = *outer;
    arguments.options = allocate(outer->option_count, sizeof(*arguments.options));
    for (size_t i = 0; i < outer->option_count; i++)
        arguments.options[i] = outer->options[i];
    enum exit_code code = parse(command, count, words, &arguments) ? run_parsed(command, &arguments)
                                                                   : wrong_usage(command);
    free(arguments.options);
    return code;
}

enum exit_code command_run(struct cp_sink *out, const struct command *command, int count,
                           char **words)
{
    return command_run_within(&(struct arguments){.out = out}, command, count, words);
}

static const struct given_option *find_last(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->option_count; i-- > 0;) {
        if (strcmp(arguments->options[i].name, name) == 0)
            return &arguments->options[i];
    }
    return NULL;
}

bool option_given(const struct arguments *arguments, const char *name)
{
    return find_last(arguments, name) != NULL;
}

const char *option_value(const struct arguments *arguments, const char *name)
{
    const struct given_option *option = find_last(arguments, name);
    return option ? option->value : NULL;
}

const char **option_values(const struct arguments *arguments, const char *name, size_t *count)
{
    const char **values = allocate(arguments->option_count, sizeof(*values));
    *count = 0;
    for (size_t i = 0; i < arguments->option_count; i++) {
        if (strcmp(arguments->options[i].name, name) == 0)
            values[(*count)++] = arguments->options[i].value;
    }
    return values;
}
