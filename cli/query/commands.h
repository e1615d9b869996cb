/* The other commands, as they are typed at the prompt: without a target. */
#pragma once

#include "common/command.h"
#include "query/tokens.h"

/* The list ends with NULL. */
extern const struct command *const PROMPT_COMMANDS[];

/* NULL if it names none. */
const struct command *prompt_command_named(struct token word);

/* `line` starts with its name, and is cut into words as a shell would. */
enum exit_code prompt_command_run(const struct arguments *outer, const struct command *command,
                                  const char *line);

void prompt_commands_print(struct cp_sink *out);
