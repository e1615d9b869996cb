/* Statics and items as the cells of a row. */
#pragma once

#include "query/session.h"

/* How to read a value for query_result_cell(): whole strings, and no object's contents. */
extern const struct clrpeek_show_options QUERY_VALUE_OPTIONS;

/* As query_result_value(), but a struct is its fields in braces. `value` may be NULL. */
void query_result_cell(struct query_session *session, sqlite3_context *result,
                       const struct clrpeek_value *value);

/* As `show` spells it, on one line. */
void query_result_spelling(struct query_session *session, sqlite3_context *result,
                           const struct clrpeek_value *value);

/* NULL for NULL. */
static inline void query_result_copy(sqlite3_context *result, const char *text)
{
    sqlite3_result_text(result, text, -1, SQLITE_TRANSIENT);
}
