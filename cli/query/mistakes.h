/* Telling where a statement went wrong, and what was probably meant. */
#pragma once

#include "query/session.h"

/* Prints `message`, and the line of `sql` with a mark under `place` unless that is NULL. */
void query_mistake_print(const char *message, const char *sql, const char *place);

/* The same for what SQLite has just refused to prepare. */
void query_mistake_explain(struct query_session *session, const char *sql);

/* For a statement that has found nothing: warns if it asks for a type that has no instance, or
 * for a static that is not there. */
void query_mistake_check_names(struct query_session *session, const char *sql);
