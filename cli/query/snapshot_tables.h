/* The tables roots, threads, frames, types, modules and timers. */
#pragma once

#include "query/session.h"

/* Gives SQLite's result code. */
int query_snapshot_tables_register(struct query_session *session);
