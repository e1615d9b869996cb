/* How the table objects is searched: SQLite's constraints become a selection of the library's.
 *
 * The plan's number has the selection's flags, and its text two characters for each value that
 * SQLite will hand over: the column and the operator. */
#pragma once

#include "query/session.h"

enum objects_column {
    OBJECTS_ADDRESS,
    OBJECTS_TYPE,
    OBJECTS_SIZE,
    OBJECTS_GENERATION,
    OBJECTS_LIVE,
    OBJECTS_RETAINED,
    OBJECTS_DOMINATOR,
    OBJECTS_ORIGIN,
};

/* Zeroed at first, and then used for one search after another. */
struct objects_search {
    struct clrpeek_object_selection selection;
    bool is_empty;

    /* Private. */
    const struct clrpeek_census *census;
    const char **names;
    const char *one_name;
};

/* xBestIndex. */
int objects_plan(void *context, sqlite3_index_info *plan);

/* Takes the arguments of xFilter, and may point into `values`. False after an error. */
bool objects_search_fill(struct objects_search *search, struct query_session *session, int plan,
                         const char *plan_text, sqlite3_value **values);

void objects_search_deinit(struct objects_search *search);
