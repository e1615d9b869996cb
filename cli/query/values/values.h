/* The table statics, and the functions is_a(), text() and items(). */
#pragma once

#include "query/session.h"

/* Gives SQLite's result code. */
int query_values_register(struct query_session *session);

/* Its parts. */
int query_statics_register(struct query_session *session);
int query_items_register(struct query_session *session);
int query_value_functions_register(struct query_session *session);
