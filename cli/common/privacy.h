/* A program's arguments may be secrets, and answers get passed on. So every answer names a process
 * through this file, which leaves them out unless COMMAND_LINE_OPTION is given. */
#pragma once

#include <clrpeek/target.h>
#include <stdbool.h>

#define COMMAND_LINE_OPTION                                                                        \
    {                                                                                              \
        "command-line", NULL, "show the program's arguments, which may be secret", 0               \
    }

void privacy_show_command_lines(bool shown);
bool privacy_shows_command_lines(void);

/* NULL if it is unknown. */
const char *process_name(const struct clrpeek_process *process);

/* The same, but empty if it is unknown. */
const char *process_label(const struct clrpeek_process *process);

/* Whether a `command` from a saved answer may be repeated. It may have been saved with arguments.
 */
bool may_repeat_command(const char *command);
