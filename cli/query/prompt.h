/* Statements and commands, one after another on one snapshot: from a terminal, or from whatever
 * else standard input is. */
#pragma once

#include "common/inspection.h"
#include "query/rows.h"
#include "query/session.h"

/* The inspection is of a core, and has the session's snapshot. For a script, the result is the
 * gravest of all the answers'. */
enum exit_code query_prompt_run(struct query_session *session, const struct inspection *inspection,
                                const struct arguments *arguments, enum query_format format);

/* What follows the byte order mark of UTF-8, if there is one. */
const char *query_without_mark(const char *text);
