/* What the tables and functions of `query` share: the snapshot, and the way to fail or to warn.
 *
 * A statement is prepared before a live target is stopped, so `snapshot` may be used only once rows
 * are asked for. It is then the same for as long as `database` is open: if the target has to be
 * read again, the database is closed and made anew. So whatever a table keeps belongs to the
 * database, and is freed by a destructor that SQLite calls, while the snapshot is still there. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <sqlite3.h>

#include "common/kept_warnings.h"
#include "common/support.h"

struct query_session {
    sqlite3 *database;
    struct clrpeek_snapshot *snapshot;
    struct clrpeek_error error; /* for calls of the library */
    uint64_t memory_limit;      /* for clrpeek_graph_options */

    /* Of the current statement. */
    struct kept_warnings warnings;
    bool has_gap;
};

/* Puts a message into `error`, and gives false. */
bool query_fail(struct query_session *session, const char *format, ...) CP_PRINTF(2, 3);

/* Makes `error` the result of a function, which ends the statement. */
void query_result_error(sqlite3_context *result, const struct query_session *session);

/* The library's diagnostics reach the answer by themselves; these are for the command's own. Each
 * takes over `text`, from format_text(), and keeps only the first of a statement with that `code`,
 * which is one of docs/diagnostics.md. A gap makes the answer partial. */
void query_warn(struct query_session *session, const char *code, char *text);
void query_note_gap(struct query_session *session, const char *code, char *text);

/* Whether Ctrl-C was pressed. SQLite and the library look by themselves; a loop of our own that
 * yields no row for long asks this. It sets `error`. */
bool query_is_interrupted(struct query_session *session);

/* Reads the object graph within the limit, unless the snapshot has it. */
bool query_read_graph(struct query_session *session);
