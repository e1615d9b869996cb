/* Building strings. A zeroed text is empty.
 *
 * Failure latches: once memory runs out or the text passes CP_TEXT_MAX, appending does nothing.
 * Recursive formatters stop when they see `failed`, which bounds their time on hostile input. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"

enum {
    CP_TEXT_MAX = 64 * 1024
};

struct cp_text {
    char *data; /* ends with a NUL; NULL until the first append */
    size_t length, capacity;
    bool failed;
};

void cp_text_append_bytes(struct cp_text *text, const char *bytes, size_t length);
void cp_text_append(struct cp_text *text, const char *string);
void cp_text_printf(struct cp_text *text, const char *format, ...) CP_PRINTF(2, 3);

/* Appends a part without which the text is of no use: NULL makes it fail. */
static inline void cp_text_append_known(struct cp_text *text, const char *string)
{
    if (string)
        cp_text_append(text, string);
    else
        text->failed = true;
}

/* Appends UTF-16LE as UTF-8. A lone surrogate or a NUL becomes U+FFFD. */
void cp_text_append_utf16(struct cp_text *text, struct cp_span units);

/* A lasting copy, or NULL if the text failed or memory runs out. */
const char *cp_text_keep(const struct cp_text *text, struct cp_arena *arena);

void cp_text_deinit(struct cp_text *text);

#define CP_AUTO_TEXT CP_CLEANUP(cp_text_deinit)

static inline bool cp_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* Unlike tolower(), it ignores the locale. */
static inline char cp_ascii_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}
