/* A table that shows one answer of the library, as another command's JSON does.
 *
 * The answer is asked for on first need. A row is turned into its JSON object only when it is
 * visited, and each column is the member of that name, so the two cannot drift apart. A test for
 * equality gets an index of hashes, since SQLite builds none for a join of virtual tables. */
#pragma once

#include "query/table.h"

struct listing_kind {
    const char *name;
    /* As in CREATE TABLE, with ", " between them and a type for each: INTEGER, TEXT, QUERY_ADDRESS,
     * or FLAG for a member that JSON leaves out when it is false. A list or object is TEXT. */
    const char *columns;
    uint64_t hold_flags; /* if it must be read while a live target is held: those of the snapshot */

    /* Sets `answer` and `row_count`. False after a failure. */
    bool (*read)(struct listing *listing);
    json_t *(*row)(const struct listing *listing, size_t row);

    /* If there is one: the columns from `first_costly` on need this call too. */
    bool (*read_costly)(struct listing *listing);
    int first_costly;
};

struct listing {
    struct query_session *session;
    const void *answer;
    size_t row_count;
    void *extra; /* the kind's own, from allocate() */
};

/* Gives SQLite's result code. */
int query_listing_register(struct query_session *session, const struct listing_kind *kind);

/* For the statement that has been prepared: the flags with which a live target must be held, or 0.
 */
uint64_t query_listings_hold_flags(const struct query_session *session);

/* Reads the tables that need that. False after a failure. */
bool query_listings_read_held(struct query_session *session);
