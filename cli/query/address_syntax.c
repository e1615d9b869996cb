#include "query/address_syntax.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "query/tokens.h"

static bool is_arithmetic(struct token token)
{
    return token.kind == TOKEN_SYMBOL && query_token_is_among(token, "+ - * / % & | ~ << >>");
}

static bool ends_operand(struct token token)
{
    if (token.kind == TOKEN_WORD)
        return !sqlite3_keyword_check(token.start, (int)token.length);
    return token.kind == TOKEN_SYMBOL ? token_is(token, ")") : token.kind != TOKEN_END;
}

/* ---- Arithmetic ---- */

static struct token closing_bracket(struct token token)
{
    for (size_t depth = 0; token.kind; token = token_after(token)) {
        depth += token_is(token, "(");
        if (token_is(token, ")") && !--depth)
            break;
    }
    return token;
}

static bool is_address_column(struct token token)
{
    if (token.kind == TOKEN_QUOTED && !token.is_open)
        token = (struct token){TOKEN_WORD, token.start + 1, .length = token.length - 2};
    return query_token_is_among(token, "address source target dominator object holder slot pc sp "
                                       "key_address dependent exception module_offset");
}

/* The last token of the expression that starts at `token`, if it is plainly an address. */
static struct token end_of_address(struct token token)
{
    size_t brackets = 0;
    for (;; brackets++, token = token_after(token)) {
        if (query_token_is_among(token, "min max") && token_is(token_after(token), "("))
            token = token_after(token);
        if (!token_is(token, "("))
            break;
    }
    while (token_is(token_after(token), "."))
        token = token_after(token_after(token));
    bool is_call = token_is(token_after(token), "(");
    if (is_call ? !token_is(token, "address") : !is_address_column(token))
        return (struct token){0};
    if (is_call)
        token = closing_bracket(token);
    for (; brackets && token.kind; brackets--) {
        token = token_after(token);
        if (!token_is(token, ")"))
            return (struct token){0};
    }
    return token;
}

/* `token` starts such as sum(address) or CAST(address AS INTEGER). Gives the address, or NULL. */
static const char *find_conversion(struct token token)
{
    if (!query_token_is_among(token, "sum total avg abs round cast") ||
        !token_is(token_after(token), "("))
        return NULL;
    struct token first = token_after(token_after(token)), last = end_of_address(first);
    if (!last.kind)
        return NULL;
    struct token after = token_after(last);
    bool is_cast = token_is(after, "as") &&
                   query_token_is_among(token_after(after), "int integer bigint real numeric");
    return is_cast || token_is(after, ")") ? first.start : NULL;
}

const char *query_addresses_find_arithmetic(const char *sql)
{
    struct token before = {0};
    for (struct token token = token_first(sql); token.kind; token = token_after(token)) {
        if (token_is(token, ".") || token_is(token_after(token), "."))
            continue;
        const char *converted = find_conversion(token);
        if (converted)
            return converted;
        bool has_arguments =
            token_is(token, "(") && (ends_operand(before) || token_is(before, "in"));
        struct token last = has_arguments ? (struct token){0} : end_of_address(token);
        if (last.kind && (is_arithmetic(before) || is_arithmetic(token_after(last))))
            return token.start;
        /* A plus sign in front changes nothing, and is the usual way to keep an index unused. */
        if (!token_is(token, "+") || ends_operand(before))
            before = token;
    }
    return NULL;
}

/* ---- Pasted addresses ---- */

static bool is_comparison(struct token token)
{
    return query_token_is_among(token, "= == <> != < <= > >= is between");
}

/* 0 for any other token. Smaller and larger numbers, and those that are calculated with, are more
 * likely masks. */
static uint64_t pasted_address(struct token before, struct token token)
{
    const uint64_t least = UINT64_C(1) << 32, limit = UINT64_C(1) << 48;
    if (token.kind != TOKEN_NUMBER || strncasecmp(token.start, "0x", 2) != 0 ||
        is_arithmetic(before) || is_arithmetic(token_after(token)))
        return 0;
    char *end;
    uint64_t number = strtoull(token.start, &end, 16);
    return end == token.start + token.length && number >= least && number < limit ? number : 0;
}

/* A column that has no type is compared as it is, while any other expression becomes text beside a
 * cast to text; see "Type Conversions Prior To Comparison" in SQLite's datatype3.html. */
static bool is_untyped_operand(struct token token)
{
    struct token relation = token_after(token);
    return query_token_is_among(token, "value key") && is_comparison(relation) &&
           pasted_address(relation, token_after(relation));
}

char *query_addresses_quote(const char *sql)
{
    struct cp_sink out = cp_sink_to_memory(CP_MEDIUM_RAW);
    struct token before = {0};
    bool is_in_list = false; /* of IN, with only literals so far */
    for (struct token token = token_first(sql); token.kind; token = token_after(token)) {
        uint64_t number = pasted_address(before, token);
        if (number || is_untyped_operand(token)) {
            cp_sink_write(&out, sql, (size_t)(token.start - sql));
            sql = token.start + token.length;
            if (!number)
                cp_sink_printf(&out, "%.*s || '' ", (int)token.length, token.start);
            else if (is_comparison(before) || query_token_is_among(before, "and not when") ||
                     is_comparison(token_after(token)))
                cp_sink_printf(&out, " CAST(%" PRIu64 " AS TEXT) COLLATE address ", number);
            else if (is_in_list)
                cp_sink_printf(&out, " '0x%" PRIx64 "', %" PRIu64 " ", number, number);
            else
                cp_sink_printf(&out, " '0x%" PRIx64 "' ", number);
        }
        if (token.kind != TOKEN_NUMBER && token.kind != TOKEN_STRING && !token_is(token, ","))
            is_in_list = token_is(token, "(") && token_is(before, "in");
        before = token;
    }
    cp_sink_put(&out, sql);
    return required(cp_sink_take(&out));
}
