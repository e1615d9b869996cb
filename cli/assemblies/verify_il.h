/* `verify-il`, and the command line of Mono's pedump for when the program is called by that name.
 */
#pragma once

#include <clrpeek/clrpeek.h>

#include "common/command.h"

/* These commands exit as pedump does. */
enum il_verdict {
    IL_CLEAN = 0,
    IL_NO_VERDICT = 1,
    IL_NOT_VERIFIABLE = 2,
    IL_INVALID = 3,
};

enum il_verdict il_verdict_of(const struct clrpeek_il_report *report);

/* The message, with what was expected and found. The caller frees it. */
char *il_finding_text(const struct clrpeek_il_finding *finding);

bool is_pedump(const char *program);
enum exit_code pedump_run(int count, char **words);
