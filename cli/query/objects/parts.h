/* What the files of this folder share. Each `register` function gives SQLite's result code. */
#pragma once

#include "query/table.h"

int query_objects_table_register(struct query_session *session);
int query_refs_table_register(struct query_session *session);
int query_census_table_register(struct query_session *session);
int query_field_register(struct query_session *session);

/* ---- Generations ---- */

/* The type of such a column. It sorts from young to old, and a number equals the generation of that
 * rank, as 2 does 'gen2'. */
#define QUERY_GENERATION "TEXT COLLATE generation"

int query_generations_register(struct query_session *session);

/* Counts from 0. A text that names none comes after them all, and is warned of. */
uint32_t query_generation_rank(struct query_session *session, const char *text, size_t length);
