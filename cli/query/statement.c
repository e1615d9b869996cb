#include "query/statement.h"

#include <string.h>

#include "common/progress.h"
#include "common/terminal.h"
#include "query/address_syntax.h"
#include "query/mistakes.h"
#include "query/objects/objects.h"
#include "query/tokens.h"

/* ---- Preparing ---- */

static const char *find_statement(const char *text)
{
    struct token token = token_first(text);
    while (token_is(token, ";"))
        token = token_after(token);
    return token.kind ? token.start : NULL;
}

static enum exit_code refuse(const char *message, const char *sql, const char *place)
{
    query_mistake_print(message, sql, place);
    return EXIT_USAGE;
}

static enum exit_code compile(struct query_session *session, struct query_statement *statement,
                              const char *sql, const char **rest)
{
    sqlite3_finalize(statement->prepared);
    int code = sqlite3_prepare_v2(session->database, sql, -1, &statement->prepared, rest);
    if (!code)
        return EXIT_COMPLETE;
    query_mistake_explain(session, sql);
    return code == SQLITE_NOMEM ? EXIT_NO_ANSWER : EXIT_USAGE;
}

/* The text is first prepared as it was typed, for the places of mistakes and the names of columns.
 */
enum exit_code query_statement_prepare(struct query_session *session,
                                       struct query_statement *statement, const char *sql)
{
    const char *start = find_statement(sql), *rest, *place;
    if (!start)
        return refuse("the SQL holds no statement", sql, NULL);
    statement->sql = sql;
    enum exit_code code = compile(session, statement, sql, &rest);
    if (code)
        return code;
    if ((place = find_statement(rest)))
        return refuse("give one statement here, or several on standard input", sql, place);
    if ((place = query_addresses_find_arithmetic(sql)))
        return refuse("an address is text; to calculate with it, put it in number()", sql, place);
    query_rows_init(&statement->rows, statement->prepared);

    char *quicker = query_objects_rewrite(session, sql),
         *rewritten = query_addresses_quote(quicker);
    free(quicker);
    if (strcmp(rewritten, sql) != 0)
        code = compile(session, statement, rewritten, NULL);
    free(rewritten);
    return code;
}

/* ---- Running ---- */

static bool fail(struct query_session *session, int code)
{
    if (query_is_interrupted(session))
        return false;
    if (code == SQLITE_NOMEM)
        return query_fail(session,
                          "the query ran out of memory, of which it may have %s; select fewer rows "
                          "or columns to sort or group, add a LIMIT, or see --memory-limit",
                          cp_size_text((uint64_t)sqlite3_hard_heap_limit64(-1)).text);
    return query_fail(session, "%s", session->refusal ?: sqlite3_errmsg(session->database));
}

static bool step(struct query_session *session, struct query_statement *statement)
{
    int code = sqlite3_step(statement->prepared);
    statement->is_done = code != SQLITE_ROW;
    return code == SQLITE_ROW || code == SQLITE_DONE || fail(session, code);
}

bool query_statement_begin(struct query_session *session, struct query_statement *statement)
{
    query_limit_memory(session);
    while (!statement->is_done && !query_rows_are_enough(&statement->rows)) {
        if (!step(session, statement))
            return false;
        if (!statement->is_done && !query_rows_gather(&statement->rows, statement->prepared))
            return fail(session, SQLITE_NOMEM);
    }
    if (statement->is_done && query_rows_say_nothing(&statement->rows))
        query_mistake_check_names(session, statement->sql);
    return true;
}

static void stream(struct query_session *session, struct query_statement *statement)
{
    bool is_sound = query_rows_print_gathered(&statement->rows) || fail(session, SQLITE_NOMEM);
    while (is_sound && !statement->is_done && !ferror(stdout)) {
        is_sound = step(session, statement) &&
                   (statement->is_done || query_rows_print(&statement->rows, statement->prepared) ||
                    fail(session, SQLITE_NOMEM));
    }
    if (!is_sound)
        query_note_gap(session, "part_missing",
                       format_text("the rows end early: %s", session->error.message));
}

enum exit_code query_statement_answer(struct query_session *session,
                                      struct query_statement *statement,
                                      const struct inspection *inspection, enum query_format format)
{
    struct cp_sink *out = statement->rows.out = inspection->out;
    statement->rows.format = format;
    if (format == QUERY_JSON)
        answer_open(out);
    else if (format == QUERY_TABLE)
        inspection_head_answer(inspection, clrpeek_snapshot_describe(session->snapshot));
    stream(session, statement);

    const struct clrpeek_snapshot_info *outcome = clrpeek_snapshot_describe(session->snapshot);
    bool is_complete = outcome->complete && !session->has_gap;
    if (session->filled_table && !is_complete)
        put(session->partial_tables, session->filled_table, json_true());
    else if (session->filled_table && token_is(token_first(statement->sql), "drop"))
        json_object_del(session->partial_tables, session->filled_table);
    struct kept_warnings *all = &session->warnings;
    keep_diagnostics(all, outcome->diagnostics, outcome->diagnostic_count);
    query_rows_end(&statement->rows, is_complete);
    if (format == QUERY_JSON) {
        answer_add_outcome(out, is_complete, all->items, all->count);
        inspection_add_target(inspection, outcome);
        answer_end(out);
    }
    terminal_flush();
    for (size_t i = 0; i < all->count && !progress_was_interrupted(); i++)
        report_warnings(&all->items[i]->text, 1, &all->items[i], 1);
    return is_complete ? EXIT_COMPLETE : EXIT_PARTIAL;
}

void query_statement_free(struct query_statement *statement)
{
    query_rows_free(&statement->rows);
    sqlite3_finalize(statement->prepared);
    *statement = (struct query_statement){0};
}
