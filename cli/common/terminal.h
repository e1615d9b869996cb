/* Printing for people: styles, and the lines that go to stderr. */
#pragma once

#include <clrpeek/common.h>

#include "print/print.h"

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_EMPHASIS,
    STYLE_LOCATION,
    STYLE_ALERT,
};

/* The sink for stdout. */
struct cp_sink terminal_open(void);

/* Flushes stdout. Gives the errno of the first write to it that failed, or 0. */
int terminal_flush(void);

/* cp_print() in a style, which is a colour on a terminal and a class in a page. */
void print_styled(struct cp_sink *out, enum style style, const char *format, ...) CP_PRINTF(3, 4);

/* A copy that is escaped as for a terminal. The caller frees it. */
char *escape_text(const char *text);

/* The columns that such a copy takes, in the current locale. */
size_t escaped_width(const char *escaped);

/* Each prints one line to stderr, escaped likewise. */
void report_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void report_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void report_prefixed(const char *prefix, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints each of an answer's warnings. One whose diagnostic leaves the user nothing to do is called
 * a note. */
void report_warnings(const char *const *texts, size_t count,
                     const struct clrpeek_diagnostic *const *diagnostics, size_t diagnostic_count);
