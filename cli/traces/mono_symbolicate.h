/* The command line of Mono's mono-symbolicate, for when the program is called by that name. */
#pragma once

#include "common/command.h"

bool is_mono_symbolicate(const char *program);

/* That tool has two exit codes: 0, and 1 for help, wrong usage and failure. */
enum exit_code mono_symbolicate_run(int count, char **words);
