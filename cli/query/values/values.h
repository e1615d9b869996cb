/* The table statics, and the functions is_a(), text() and items(). */
#pragma once

#include "query/session.h"

/* Gives SQLite's result code. */
int query_values_register(struct query_session *session);
