#include "query/tokens.h"

#include <ctype.h>
#include <string.h>

#include "common/support.h"

static const char *skip_blanks(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\n\r\f");
        if (text[0] == '-' && text[1] == '-') {
            text += strcspn(text, "\n");
        } else if (text[0] == '/' && text[1] == '*') {
            const char *end = strstr(text + 2, "*/");
            text = end ? end + 2 : text + strlen(text);
        } else {
            return text;
        }
    }
}

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (unsigned char)byte > 0x7f;
}

static struct token read_quoted(const char *start)
{
    int closer = *start == '[' ? ']' : *start;
    const char *end = strchrnul(start + 1, closer);
    while (*end && end[1] == closer && closer != ']')
        end = strchrnul(end + 2, closer);
    return (struct token){closer == '\'' ? TOKEN_STRING : TOKEN_QUOTED, start,
                          (size_t)(end - start) + (*end != '\0'), .is_open = !*end};
}

struct token token_first(const char *text)
{
    static const char *const LONG_SYMBOLS[] = {"->>", "->", "||", "<<", ">>",
                                               "<=",  ">=", "<>", "==", "!="};
    struct token token = {.start = skip_blanks(text)};
    if (!*token.start)
        return token;
    if (strchr("'\"`[", *token.start))
        return read_quoted(token.start);
    token.kind = isdigit((unsigned char)*token.start) ? TOKEN_NUMBER : TOKEN_WORD;
    while (is_in_word(token.start[token.length]) ||
           (token.kind == TOKEN_NUMBER && token.start[token.length] == '.'))
        token.length++;
    if (token.length)
        return token;
    for (size_t i = 0; i < COUNT_OF(LONG_SYMBOLS); i++) {
        size_t length = strlen(LONG_SYMBOLS[i]);
        if (strncmp(token.start, LONG_SYMBOLS[i], length) == 0)
            return (struct token){TOKEN_SYMBOL, token.start, .length = length};
    }
    return (struct token){TOKEN_SYMBOL, token.start, .length = 1};
}

bool token_is(struct token token, const char *spelling)
{
    return token.length == strlen(spelling) &&
           (!token.length || strncasecmp(token.start, spelling, token.length) == 0);
}

bool query_token_is_among(struct token token, const char *list)
{
    for (struct token each = token_first(list); each.kind; each = token_after(each)) {
        if (token.length == each.length && strncasecmp(token.start, each.start, each.length) == 0)
            return true;
    }
    return false;
}

char *token_text(struct token token)
{
    if (token.kind != TOKEN_STRING && token.kind != TOKEN_QUOTED)
        return format_text("%.*s", (int)token.length, token.start);
    char *text = allocate(token.length, 1), *end = text;
    for (size_t i = 1; i < token.length - !token.is_open; i++) {
        *end++ = token.start[i];
        i += token.start[i] == *token.start && *token.start != '[';
    }
    return text;
}
