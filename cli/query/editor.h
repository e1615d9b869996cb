/* Reading lines from a terminal with libedit, with history and completion; see editline(3). */
#pragma once

#include "query/session.h"

struct editor *editor_open(struct query_session *session);
void editor_close(struct editor *editor);

/* `earlier` holds the statement's lines so far. The result lasts until the next call, and is NULL
 * at the end of the input. `*is_dropped` says that Ctrl-C was pressed. */
const char *editor_read(struct editor *editor, const char *earlier, bool *is_dropped);

/* Each adds an entry to the history. The second puts the statement on one line. */
void editor_remember(struct editor *editor, const char *line);
void editor_remember_sql(struct editor *editor, const char *sql);
