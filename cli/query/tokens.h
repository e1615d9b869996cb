/* The words of an SQL text, as SQLite's tokenize.c would cut it. It judges nothing: a quote or a
 * comment that is left open runs to the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum token_kind {
    TOKEN_END,
    TOKEN_WORD, /* a keyword or a name */
    TOKEN_NUMBER,
    TOKEN_STRING, /* in single quotes */
    TOKEN_QUOTED, /* in any other quotes: a name or, if there is none such, a string */
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    const char *start;
    size_t length;
    bool is_open; /* its closing quote is missing */
};

/* The first that follows any white space and comments. */
struct token token_first(const char *text);

static inline struct token token_after(struct token token)
{
    return token_first(token.start + token.length);
}

/* Whether it is spelt so, whatever its case. */
bool token_is(struct token token, const char *spelling);

/* `list` is itself cut into tokens. */
bool query_token_is_among(struct token token, const char *list);

/* What it says, without its quotes. The caller frees it. */
char *token_text(struct token token);
