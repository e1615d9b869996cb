/* The tables objects, refs and census, and the function field(). */
#pragma once

#include "query/session.h"

/* Gives SQLite's result code. */
int query_objects_register(struct query_session *session);

/* For a sound statement that only counts objects, or adds up their sizes, by type and generation:
 * one that gives the same rows from the census. Otherwise NULL. The caller frees it. */
char *query_totals_rewrite(struct query_session *session, const char *sql);
