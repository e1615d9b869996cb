/* A value of the target's as a value of SQL. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <sqlite3.h>
#include <stdbool.h>

/* A number, text or address. An enum is its name, a boolean 0 or 1, and a box what it holds. It
 * gives false, and leaves the result NULL, for a struct that has no text. */
bool query_result_value(sqlite3_context *result, const struct clrpeek_value *value);
