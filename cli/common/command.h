/* What a command declares, and how its words are parsed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/support.h"

struct inspection;

struct option_spec {
    const char *name;  /* without the dashes; NULL ends a list */
    const char *value; /* what the help calls its value; NULL for a switch */
    const char *help;
    char letter; /* its short form, or 0 */
};

struct arguments {
    struct cp_sink *out; /* where the answer goes */
    char **operands;
    size_t operand_count;
    struct given_option {
        const char *name, *value;
    } * options;
    size_t option_count;
    /* At the prompt of `query`: the open target, with the snapshot to use. Otherwise NULL. */
    const struct inspection *lender;
};

struct command {
    const char *name;
    const char *operands; /* for the help */
    size_t min_operands, max_operands;
    const char *summary;
    const struct option_spec *options; /* may be NULL */
    bool opens_target;                 /* and so takes the options for that */
    bool exits_as_pedump;              /* so wrong usage is EXIT_NO_ANSWER */
    enum exit_code (*run)(const struct arguments *arguments);
};

extern const struct command ps_command;
extern const struct command stack_command;
extern const struct command report_command;
extern const struct command requests_command;
extern const struct command threads_command;
extern const struct command async_command;
extern const struct command roots_command;
extern const struct command heap_command;
extern const struct command why_command;
extern const struct command show_command;
extern const struct command query_command;
extern const struct command diff_command;
extern const struct command verify_command;
extern const struct command dump_command;
extern const struct command files_command;
extern const struct command stats_command;
extern const struct command watch_command;
extern const struct command record_command;
extern const struct command top_command;
extern const struct command perf_map_command;
extern const struct command methods_command;
extern const struct command verify_il_command;
extern const struct command symbolicate_command;
extern const struct command store_symbols_command;

/* Parses `words`, which start with the command's name, and runs it. */
enum exit_code command_run(struct cp_sink *out, const struct command *command, int count,
                           char **words);

/* The same at a prompt. The command gets the lender's target, and its options before its own. */
enum exit_code command_run_within(const struct arguments *outer, const struct command *command,
                                  int count, char **words);

void command_print_help(const struct command *command);

bool option_given(const struct arguments *arguments, const char *name);

/* The last one given, or NULL. */
const char *option_value(const struct arguments *arguments, const char *name);

/* Every one given, in order. The caller frees the list. */
const char **option_values(const struct arguments *arguments, const char *name, size_t *count);
