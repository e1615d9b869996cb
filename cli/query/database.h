/* The database of a session. It lies in memory, and no statement can reach a file, a setting or an
 * extension; see https://sqlite.org/security.html. */
#pragma once

#include "query/session.h"

/* Each sets the session's `error` if it gives false. Close the database even then. */
bool query_database_open(struct query_session *session);

/* Makes ready for another statement: registers the tables and functions anew, and forgets the
 * warnings. The user's own tables and views stay. */
bool query_database_renew(struct query_session *session);

/* It comes before the snapshot is freed. */
void query_database_close(struct query_session *session);

enum query_names {
    QUERY_TABLES,
    QUERY_COLUMNS,
    QUERY_FUNCTIONS,
};

/* Visits those of a kind, in alphabetical order. */
void query_names_visit(struct query_session *session, enum query_names kind,
                       void (*visit)(void *context, const char *name), void *context);

/* Visits the columns of the tables that `sql` mentions. */
void query_columns_visit(struct query_session *session, const char *sql,
                         void (*visit)(void *context, const char *name), void *context);

/* Visits the names of the statics whose class is spelt like that of `name`. It reads them. */
void query_statics_visit(struct query_session *session, const char *name,
                         void (*visit)(void *context, const char *name), void *context);

/* Prints each table with its columns. */
void query_tables_print(struct query_session *session, struct cp_sink *out);
