/* The tables objects, refs and census, and the function field(). */
#pragma once

#include "query/session.h"

/* Gives SQLite's result code. */
int query_objects_register(struct query_session *session);

/* For a sound statement, one that gives the same rows, and perhaps sooner. The caller frees it. */
char *query_objects_rewrite(struct query_session *session, const char *sql);
