/* A read-only table whose rows come from the snapshot: what all of SQLite's eponymous virtual
 * tables here have in common. See https://sqlite.org/vtab.html. */
#pragma once

#include "query/session.h"

/* The first member of a table's own cursor, which starts zeroed. */
struct query_cursor {
    sqlite3_vtab_cursor base;
    struct query_session *session;
    void *context; /* as given to query_table_register() */
    bool at_end;   /* cleared before `start`; that and `next` set it */
    int64_t row;   /* counts from 0 at each `start` */
};

/* A function that gives false has set the session's `error`. */
struct query_table {
    const char *name;
    const char *columns; /* as between the brackets of CREATE TABLE */
    size_t cursor_size;

    /* xBestIndex, with its result code. NULL if the table is always read whole. */
    int (*plan)(void *context, sqlite3_index_info *plan);
    /* xFilter: goes to the first row. It may be called again on the same cursor, with any plan. */
    bool (*start)(struct query_cursor *cursor, int plan, const char *plan_text, int count,
                  sqlite3_value **values);
    bool (*next)(struct query_cursor *cursor);
    bool (*column)(struct query_cursor *cursor, int column, sqlite3_context *result);
    /* What tells a row from the others under any plan, which SQLite needs to combine the plans of
     * an OR. Without it, that is `row`, so a table that has a `plan` must have this. */
    int64_t (*identity)(struct query_cursor *cursor);
    /* Frees what the cursor points to. May be NULL. */
    void (*close)(struct query_cursor *cursor);
};

/* These two are for a `plan`. */
bool query_collates_by(sqlite3_index_info *plan, int constraint, const char *name);

/* Whether a constraint on a column of addresses is met only by the address that its value spells.
 * That holds under any collation, as in a join with a subquery, but the one that ignores blanks. */
bool query_gives_address(sqlite3_index_info *plan, int constraint);

/* `table` must last. `release`, which may be NULL, gets `context` when the database closes, or at
 * once after a failure. Gives SQLite's result code. */
int query_table_register(struct query_session *session, const struct query_table *table,
                         void *context, void (*release)(void *context));
