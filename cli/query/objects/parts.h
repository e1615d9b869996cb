/* What the files of this folder share. Each `register` function gives SQLite's result code. */
#pragma once

#include "query/table.h"
#include "query/tokens.h"

int query_objects_table_register(struct query_session *session);
int query_refs_table_register(struct query_session *session);
int query_census_table_register(struct query_session *session);
int query_field_register(struct query_session *session);

/* ---- Rewriting. The caller frees each statement. ---- */

/* For one that only counts objects, or adds up their sizes, by type and generation: one that asks
 * the census. Otherwise NULL. */
char *query_totals_rewrite(struct query_session *session, const char *sql);

/* Adds a hint for the table objects to each comparison of a field with a number. */
char *query_field_hints_add(const char *sql);

/* Does nothing unless `text`, which may be NULL, is such a hint. The selection points into it. */
void query_field_hint_read(const char *text, struct clrpeek_object_selection *selection);

/* ---- Generations ---- */

/* The type of such a column. It sorts from young to old, and a number equals the generation of that
 * rank, as 2 does 'gen2'. */
#define QUERY_GENERATION "TEXT COLLATE generation"

int query_generations_register(struct query_session *session);

/* Counts from 0. A text that names none comes after them all, and is warned of. */
uint32_t query_generation_rank(struct query_session *session, const char *text, size_t length);
