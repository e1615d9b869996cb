/* Answering count(*) and sum(size) from the census, as a database does from a materialised view.
 *
 * SQLite cannot hand an aggregate to a virtual table, and to pass it every object takes many times
 * as long as to count them. The two tables give the same answer if objects is the only table, these
 * are the only aggregates, and no column is used but type and generation. A statement that is not
 * plainly so is left as it is. */
#include <string.h>

#include "query/objects/parts.h"

/* No statement that is rewritten has a quoted name, so none can mean these by chance. */
static const char CENSUS[] =
    " (SELECT type, generation, count AS [#count], bytes AS [#bytes] FROM census) AS objects ";

static const struct aggregate {
    const char *words, *replacement;
} AGGREGATES[] = {
    {"count(*)", " coalesce(sum([#count]), 0) "},
    {"count()", " coalesce(sum([#count]), 0) "},
    {"count(1)", " coalesce(sum([#count]), 0) "},
    {"count(address)", " coalesce(sum([#count]), 0) "},
    {"sum(size)", " sum([#bytes]) "},
};

/* Lists of tokens. */
static const char OTHER_COLUMNS[] = "address size live retained dominator origin rowid oid _rowid_";
static const char OTHER_SOURCES[] = "select values with from over filter";
static const char CLAUSES[] = "where group having order limit ;";
static const char BEFORE_ALL_COLUMNS[] = "select distinct all ,";
static const char BEFORE_BRACKET[] =
    "select where having by in and or not cast round printf format substr instr length";

static bool are_same(struct token a, struct token b)
{
    return a.length == b.length && strncasecmp(a.start, b.start, a.length) == 0;
}

/* If one starts at `*token`, that is moved to its last token. */
static const char *replace_aggregate(struct token *token)
{
    for (size_t i = 0; i < COUNT_OF(AGGREGATES); i++) {
        struct token given = *token, last = given, wanted = token_first(AGGREGATES[i].words);
        for (; wanted.kind && are_same(given, wanted); wanted = token_after(wanted)) {
            last = given;
            given = token_after(given);
        }
        if (!wanted.kind) {
            *token = last;
            return AGGREGATES[i].replacement;
        }
    }
    return NULL;
}

static bool means_the_same(struct token before, struct token token)
{
    if (token.kind == TOKEN_QUOTED || query_token_is_among(token, OTHER_SOURCES))
        return false;
    if (token_is(before, "."))
        return query_token_is_among(token, "type generation");
    if (query_token_is_among(token, OTHER_COLUMNS))
        return token_is(before, "as");
    if (token_is(token, "*"))
        return !query_token_is_among(before, BEFORE_ALL_COLUMNS);
    return !token_is(token, "(") || before.kind != TOKEN_WORD ||
           query_token_is_among(before, BEFORE_BRACKET);
}

static bool starts_only_table(struct token token)
{
    struct token table = token_after(token), rest = token_after(table);
    return token_is(token, "from") && token_is(table, "objects") &&
           (!rest.kind || query_token_is_among(rest, CLAUSES));
}

static bool rewrite(const char *sql, struct cp_sink *out)
{
    bool has_aggregate = false, has_table = false;
    struct token before = token_first(sql);
    if (!token_is(before, "select"))
        return false;
    for (struct token token = token_after(before); token.kind; token = token_after(token)) {
        const char *start = token.start, *replacement = replace_aggregate(&token);
        has_aggregate |= replacement != NULL;
        if (!replacement && !has_table && starts_only_table(token)) {
            has_table = true;
            token = token_after(token);
            start = token.start;
            replacement = CENSUS;
        }
        if (replacement) {
            cp_sink_write(out, sql, (size_t)(start - sql));
            cp_sink_put(out, replacement);
            sql = token.start + token.length;
        } else if (!means_the_same(before, token)) {
            return false;
        }
        before = token;
    }
    cp_sink_put(out, sql);
    return has_aggregate && has_table;
}

/* A table or view of the user's own comes before ours. */
static bool are_tables_ours(struct query_session *session)
{
    static const char OWN[] = "SELECT 1 FROM (SELECT name FROM sqlite_schema UNION ALL SELECT name "
                              "FROM sqlite_temp_schema) WHERE lower(name) IN ('objects', 'census')";
    sqlite3_stmt *rows = NULL;
    bool are_ours = !sqlite3_prepare_v2(session->database, OWN, -1, &rows, NULL) &&
                    sqlite3_step(rows) == SQLITE_DONE;
    sqlite3_finalize(rows);
    return are_ours;
}

char *query_totals_rewrite(struct query_session *session, const char *sql)
{
    struct cp_sink out = cp_sink_to_memory(CP_MEDIUM_RAW);
    bool applies = rewrite(sql, &out) && are_tables_ours(session);
    char *rewritten = cp_sink_take(&out);
    if (applies)
        return rewritten;
    free(rewritten);
    return NULL;
}
