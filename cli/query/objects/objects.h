/* The tables objects and refs, and the function field(). */
#pragma once

#include "query/session.h"

/* Gives SQLite's result code. */
int query_objects_register(struct query_session *session);
