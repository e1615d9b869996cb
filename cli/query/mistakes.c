#include "query/mistakes.h"

#include <string.h>

#include "common/terminal.h"
#include "query/database.h"
#include "query/suggestion.h"
#include "query/tokens.h"

static char *without_tabs(char *text)
{
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return text;
}

void query_mistake_print(const char *message, const char *sql, const char *place)
{
    enum {
        CONTEXT = 70
    };
    report_error("%s", message);
    if (!place)
        return;
    const char *start = place;
    while (start > sql && start[-1] != '\n' && (place - start < CONTEXT || start[-1] != ' '))
        start--;
    const char *end = cp_utf8_skip(place, CONTEXT), *line_end = place + strcspn(place, "\r\n");
    char *line =
        without_tabs(format_text("%.*s", (int)((end < line_end ? end : line_end) - start), start));
    report_prefixed("  ", "%s", line);
    line[place - start] = '\0';
    char *before = escape_text(line);
    report_prefixed("  ", "%*s^", (int)escaped_width(before), "");
    free(before);
    free(line);
}

static void consider(void *suggestion, const char *name)
{
    suggestion_consider(suggestion, name);
}

static const char *find_name(const char *sql, const char *name)
{
    for (struct token token = token_first(sql); token.kind; token = token_after(token)) {
        char *text = token_text(token);
        bool is_it = token.kind != TOKEN_STRING && strcasecmp(text, name) == 0;
        free(text);
        if (is_it)
            return token.start;
    }
    return NULL;
}

/* Gives what to add to a message such as "no such table: objcts", or NULL. */
static char *advise_on_name(struct query_session *session, const char *message, const char *sql,
                            const char **place)
{
    static const char *const BEGINNINGS[] = {[QUERY_TABLES] = "no such table: ",
                                             [QUERY_COLUMNS] = "no such column: ",
                                             [QUERY_FUNCTIONS] = "no such function: "};
    size_t kind = 0;
    while (kind < COUNT_OF(BEGINNINGS) &&
           strncmp(message, BEGINNINGS[kind], strlen(BEGINNINGS[kind])) != 0)
        kind++;
    if (kind == COUNT_OF(BEGINNINGS))
        return NULL;
    const char *name = message + strlen(BEGINNINGS[kind]), *dot = strrchr(name, '.');
    struct suggestion suggestion = {.wanted = dot ? dot + 1 : name};
    if (!*place)
        *place = find_name(sql, suggestion.wanted);
    if (kind == QUERY_COLUMNS)
        query_columns_visit(session, sql, consider, &suggestion);
    else
        query_names_visit(session, (enum query_names)kind, consider, &suggestion);
    char *advice = NULL;
    if (suggestion.best && strcasecmp(suggestion.best, suggestion.wanted) != 0)
        advice = format_text("did you mean %s?", suggestion.best);
    else if (kind == QUERY_COLUMNS && !suggestion.best)
        advice = format_text("an object's field is read with field(address, '%s'), and a text is "
                             "put in quotes",
                             suggestion.wanted);
    free(suggestion.best);
    return advice;
}

void query_mistake_explain(struct query_session *session, const char *sql)
{
    int offset = sqlite3_error_offset(session->database);
    const char *place = offset >= 0 && (size_t)offset <= strlen(sql) ? sql + offset : NULL;
    char *message = format_text("%s", session->refusal ?: sqlite3_errmsg(session->database));
    char *advice = advise_on_name(session, message, sql, &place);
    char *whole = format_text("%s%s%s", message, advice ? "; " : "", advice ?: "");
    query_mistake_print(whole, sql, place);
    free(whole);
    free(advice);
    free(message);
}

/* ---- Names that match nothing ---- */

static void check_type(struct query_session *session, const char *name)
{
    const struct clrpeek_census *census;
    if (clrpeek_heap_census(session->snapshot, NULL, &census, NULL))
        return;
    bool is_there = false;
    for (size_t i = 0; i < census->type_count; i++)
        is_there |= strcmp(census->types[i]->name, name) == 0;
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; !is_there && i < census->type_count; i++)
        suggestion_consider(&suggestion, census->types[i]->name);
    if (suggestion.best)
        query_warn(
            session, "remark",
            format_text("no object has the type '%s'; did you mean '%s'?", name, suggestion.best));
    else if (!is_there)
        query_warn(session, "remark",
                   format_text("no object has the type '%s'; the table types lists them", name));
    free(suggestion.best);
    clrpeek_answer_free(census);
}

struct static_search {
    struct suggestion suggestion;
    bool is_there;
};

static void consider_static(void *context, const char *name)
{
    struct static_search *search = context;
    search->is_there |= strcmp(name, search->suggestion.wanted) == 0;
    suggestion_consider(&search->suggestion, name);
}

static void check_static(struct query_session *session, const char *name)
{
    struct static_search search = {.suggestion.wanted = name};
    query_statics_visit(session, name, consider_static, &search);
    if (!search.is_there && search.suggestion.best)
        query_warn(session, "remark",
                   format_text("no static is named '%s'; did you mean '%s'?", name,
                               search.suggestion.best));
    free(search.suggestion.best);
}

/* It looks at `column = 'A'` and `column IN ('A', 'B')`. */
static void check_texts(struct query_session *session, const char *sql, const char *column,
                        void (*check)(struct query_session *session, const char *text))
{
    for (struct token token = token_first(sql); token.kind; token = token_after(token)) {
        struct token relation = token_after(token), value = token_after(relation);
        bool is_list = token_is(relation, "in") && token_is(value, "(");
        if (!token_is(token, column) ||
            !(is_list || token_is(relation, "=") || token_is(relation, "==")))
            continue;
        if (is_list)
            value = token_after(value);
        while (value.kind == TOKEN_STRING || *value.start == '"') {
            char *text = token_text(value);
            check(session, text);
            free(text);
            if (!is_list || !token_is(token_after(value), ","))
                break;
            value = token_after(token_after(value));
        }
    }
}

void query_mistake_check_names(struct query_session *session, const char *sql)
{
    if (find_name(sql, "objects") || find_name(sql, "census"))
        check_texts(session, sql, "type", check_type);
    if (find_name(sql, "statics"))
        check_texts(session, sql, "name", check_static);
    else if (find_name(sql, "types"))
        check_texts(session, sql, "name", check_type);
}
