/* Addresses in SQL.
 *
 * SQLite has no types of one's own, and forgets a value's subtype in a sort or a subquery. So an
 * address is text, spelt as in the other commands, and stays that through any query. A column of
 * addresses has a collation that compares them as numbers, also with integers. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

/* The type of such a column. */
#define QUERY_ADDRESS "TEXT COLLATE address"

/* NULL for 0. */
void query_result_address(sqlite3_context *result, uint64_t address);

/* Takes an integer, or text such as '0x7f3a10c0'. False for anything else, NULL included. */
bool query_value_address(sqlite3_value *value, uint64_t *address);

/* The collation, and the functions number() and address(). Gives SQLite's result code. */
int query_addresses_register(sqlite3 *database);
