/* What the tables and functions of `query` share: the snapshot, and the way to fail or to warn.
 *
 * A statement is prepared before a live target is stopped, so `snapshot` may be used only once rows
 * are asked for. Tables and functions are registered anew for each statement, and for each further
 * try at a live target. So whatever they keep lasts for one statement, and is freed by a destructor
 * that SQLite calls while the snapshot is still there. What must outlast that, such as the graph,
 * is kept by the library. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <sqlite3.h>

#include "common/kept_warnings.h"
#include "common/support.h"

struct listing;

struct query_session {
    sqlite3 *database;
    struct clrpeek_snapshot *snapshot;
    struct clrpeek_error error; /* for calls of the library */
    uint64_t memory_limit;      /* of the graph, and of SQLite; 0 for what is available */
    bool is_for_one_statement;  /* no more will follow, so an index may not pay */

    /* Of the current statement. */
    struct kept_warnings warnings;
    bool has_gap;
    bool reads_heap;          /* it names a table or function that is about objects */
    const char *refusal;      /* why it was not allowed, or NULL */
    struct listing *listings; /* see listing.h */

    /* The names of the user's own tables: the one that the statement fills, or NULL, and as keys
     * those that were filled from a partial answer. */
    char *filled_table;
    json_t *partial_tables;

    int64_t memory_mark; /* what SQLite used when its limit was last set */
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

/* Sets SQLite's limit, which by default leaves half of what is available to everyone else. */
void query_limit_memory(struct query_session *session);
