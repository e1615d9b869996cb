/* Telling the table objects of a comparison between a field and a number, so that its scan can pass
 * over most objects. SQLite hands a table only the conditions on its own columns. So
 *
 *     field(o.address, 'Id') > 5
 *
 * is joined by `o.address IS NOT '#6 9223372036854775807 Id'`, which is always true. SQLite works
 * out whether that holds for every row that it wants, and still makes the comparison itself. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "query/objects/parts.h"
#include "query/tokens.h"

static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

struct comparison {
    struct token first, last; /* of the address */
    struct token name, number;
    int64_t least, most;
};

/* Moves on if it is spelt so. */
static bool accept(struct token *token, const char *spelling)
{
    bool is_it = token_is(*token, spelling);
    if (is_it)
        *token = token_after(*token);
    return is_it;
}

static bool read_range(struct token op, struct comparison *comparison)
{
    char *end;
    errno = 0;
    struct token digits = comparison->number = token_after(op);
    int64_t number = strtoll(digits.start, &end, 10);
    if (digits.kind != TOKEN_NUMBER || end != digits.start + digits.length || errno ||
        number == INT64_MAX)
        return false;
    bool is_equality = token_is(op, "=") || token_is(op, "==");
    bool is_above = token_is(op, ">") || token_is(op, ">=");
    bool is_below = token_is(op, "<") || token_is(op, "<=");
    comparison->least = is_below ? INT64_MIN : number + token_is(op, ">");
    comparison->most = is_above ? INT64_MAX : number - token_is(op, "<");
    return is_equality || is_above || is_below;
}

/* It must end where nothing binds tighter than it does. */
static bool read_comparison(struct token token, struct comparison *comparison)
{
    if (!accept(&token, "field") || !accept(&token, "("))
        return false;
    comparison->first = token;
    if (token.kind == TOKEN_WORD && token_is(token_after(token), "."))
        token = token_after(token_after(token));
    comparison->last = token;
    if (!accept(&token, "address") || !accept(&token, ",") || token.kind != TOKEN_STRING ||
        strspn(token.start + 1, LETTERS) != token.length - 2)
        return false;
    comparison->name = token;
    token = token_after(token);
    if (!accept(&token, ")") || !read_range(token, comparison))
        return false;
    token = token_after(comparison->number);
    return !token.kind || query_token_is_among(token, "and or group order limit ) ;");
}

char *query_field_hints_add(const char *sql)
{
    struct cp_sink out = cp_sink_to_memory(CP_MEDIUM_RAW);
    struct token before = token_first(sql);
    bool applies = query_token_is_among(before, "select with");
    for (struct token token = before; applies && token.kind; token = token_after(token)) {
        struct comparison found;
        /* The AND of a BETWEEN starts no condition. */
        applies = !token_is(token, "between");
        if (query_token_is_among(before, "where and") && read_comparison(token, &found)) {
            const char *end = found.number.start + found.number.length;
            const char *address_end = found.last.start + found.last.length;
            cp_sink_write(&out, sql, (size_t)(end - sql));
            cp_sink_printf(&out, " AND %.*s IS NOT '#%" PRId64 " %" PRId64 " %.*s' ",
                           (int)(address_end - found.first.start), found.first.start, found.least,
                           found.most, (int)found.name.length - 2, found.name.start + 1);
            sql = end;
            token = found.number;
        }
        before = token;
    }
    cp_sink_put(&out, sql);
    return required(cp_sink_take(&out));
}

void query_field_hint_read(const char *text, struct clrpeek_object_selection *selection)
{
    if (!text || *text != '#')
        return;
    char *rest;
    int64_t least = strtoll(text + 1, &rest, 10), most = strtoll(rest, &rest, 10);
    if (*rest != ' ')
        return;
    selection->field = rest + 1;
    selection->least = least;
    selection->most = most;
}
