#include <clrpeek/clrpeek.h>
#include <errno.h>
#include <string.h>

#include "assemblies/verify_il.h"
#include "common/command.h"
#include "common/json_output.h"
#include "common/support.h"
#include "common/terminal.h"
#include "licences.h"
#include "traces/mono_symbolicate.h"

static const struct command *const commands[] = {
    &ps_command,          &report_command,        &requests_command, &stack_command,
    &threads_command,     &async_command,         &roots_command,    &heap_command,
    &why_command,         &show_command,          &query_command,    &diff_command,
    &verify_command,      &dump_command,          &files_command,    &record_command,
    &top_command,         &perf_map_command,      &methods_command,  &verify_il_command,
    &symbolicate_command, &store_symbols_command, &stats_command,    &watch_command,
};

static void print_help(FILE *stream)
{
    enum {
        SUMMARY_COLUMN = 28
    };
    fprintf(stream, "Usage: clrpeek COMMAND [OPTIONS] ...\n\n"
                    "Looks inside a running or crashed .NET or Mono program, from outside.\n\n"
                    "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        int width = fprintf(stream, "  %s %s", commands[i]->name, commands[i]->operands);
        fprintf(stream, "%*s %s\n", width < SUMMARY_COLUMN ? SUMMARY_COLUMN - width : 1, "",
                commands[i]->summary);
    }
    fprintf(stream,
            "\nTARGET is a process id, or the path of a core.\n"
            "`clrpeek COMMAND --help` lists a command's options.\n"
            "`clrpeek --version` and `clrpeek --licenses` describe this build.\n\n"
            "Exit codes: 0 complete, 1 no answer, 2 wrong usage, 3 partial, 4 a finding.\n");
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    }
    report_error("unknown command '%s'; see `clrpeek --help`", name);
    return NULL;
}

static enum exit_code dispatch(struct cp_sink *out, int count, char **words)
{
    if (count == 0) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("clrpeek %s\n", clrpeek_version());
        return EXIT_COMPLETE;
    }
    if (strcmp(words[0], "--licenses") == 0) {
        licences_print();
        return EXIT_COMPLETE;
    }

    bool wants_help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 ||
                      strcmp(words[0], "-h") == 0;
    if (wants_help && count == 1) {
        print_help(stdout);
        return EXIT_COMPLETE;
    }
    const struct command *command = find_command(words[wants_help]);
    if (!command)
        return EXIT_USAGE;
    if (!wants_help)
        return command_run(out, command, count, words);
    command_print_help(command);
    return EXIT_COMPLETE;
}

int main(int argc, char **argv)
{
    struct cp_sink out = terminal_open();
    json_output_init();
    enum exit_code code = argc && is_mono_symbolicate(argv[0])
                              ? mono_symbolicate_run(argc - 1, argv + 1)
                          : argc && is_pedump(argv[0]) ? pedump_run(&out, argc - 1, argv + 1)
                                                       : dispatch(&out, argc - 1, argv + 1);
    int failure = terminal_flush();
    if (out.failure)
        exit_without_memory();
    /* A reader that has seen enough is no error, even where SIGPIPE is ignored. */
    if (!failure || failure == EPIPE)
        return code;
    report_error("cannot write the answer: %s", strerror(failure));
    return EXIT_NO_ANSWER;
}
