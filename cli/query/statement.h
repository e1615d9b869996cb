/* One statement, from its text to its printed answer.
 *
 * Its first rows are gathered before anything is printed. They set the widths of a table, and a
 * short answer that fails, or that is worth another try, leaves no trace. The rest stream. */
#pragma once

#include "common/inspection.h"
#include "query/rows.h"
#include "query/session.h"

/* Start with it zeroed. */
struct query_statement {
    const char *sql;
    sqlite3_stmt *prepared;
    struct query_rows rows;
    bool is_done;
};

/* It needs no snapshot. `sql` must last. It prints a failure, and gives its exit code. */
enum exit_code query_statement_prepare(struct query_session *session,
                                       struct query_statement *statement, const char *sql);

/* Gathers the first rows. False after a failure, with the session's `error` set. */
bool query_statement_begin(struct query_session *session, struct query_statement *statement);

/* Prints all the rows and the warnings. A failure from here on makes the answer partial. */
enum exit_code query_statement_answer(struct query_session *session,
                                      struct query_statement *statement,
                                      const struct inspection *inspection,
                                      enum query_format format);

/* Leaves it zeroed. */
void query_statement_free(struct query_statement *statement);
