/* Addresses in the text of a statement. To SQLite an address is text, which counts as 0 in a sum
 * and equals no number, while a pasted one is a number. Neither may give a wrong answer in silence.
 * Both functions take a statement that SQLite has accepted. */
#pragma once

/* The place of the first address that is calculated with, or NULL. */
const char *query_addresses_find_arithmetic(const char *sql);

/* Respells each pasted address so that it suits texts and numbers alike. The caller frees it. */
char *query_addresses_quote(const char *sql);
