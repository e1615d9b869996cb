/* `verify-il`, and the command line of Mono's pedump for when the program is called by that name.
 */
#pragma once

#include <clrpeek/clrpeek.h>

#include "common/command.h"

/* The message, with what was expected and found. The caller frees it. */
char *il_finding_text(const struct clrpeek_il_finding *finding);

bool is_pedump(const char *program);
enum exit_code pedump_run(struct cp_sink *out, int count, char **words);
