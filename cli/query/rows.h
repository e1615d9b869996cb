/* A statement's rows as an aligned table, as JSON, or as CSV (RFC 4180). */
#pragma once

#include <sqlite3.h>

#include "print/print.h"

enum query_format {
    QUERY_TABLE,
    QUERY_JSON,
    QUERY_CSV,
};

struct query_rows {
    /* Set these before printing. */
    struct cp_sink *out;
    enum query_format format;

    struct query_column *columns;
    size_t column_count;
    sqlite3_value **cells; /* those of the gathered rows, and then room for one more row */
    size_t gathered_count, gathered_bytes;
    uint64_t printed_count;
};

/* Takes the names of the columns. */
void query_rows_init(struct query_rows *rows, sqlite3_stmt *statement);
void query_rows_free(struct query_rows *rows);

/* Those that take the statement's current row, or print, give false if SQLite's memory runs out. */

bool query_rows_gather(struct query_rows *rows, sqlite3_stmt *statement);
bool query_rows_are_enough(const struct query_rows *rows);

/* Whether none was gathered, or only one with a 0 or NULL, as when nothing was there to count. */
bool query_rows_say_nothing(const struct query_rows *rows);

/* The first also prints the names of the columns. */
bool query_rows_print_gathered(struct query_rows *rows);
bool query_rows_print(struct query_rows *rows, sqlite3_stmt *statement);
void query_rows_end(struct query_rows *rows, bool is_complete);
