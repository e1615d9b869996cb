/* Printing for people. Whatever comes from a target goes through these, so that it stays text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_EMPHASIS,
    STYLE_LOCATION,
    STYLE_ALERT,
};

void terminal_init(void);

/* Flushes stdout. Gives the errno of the first write to it that failed, or 0. */
int terminal_flush(void);

/* Controls, and the characters that break lines or reorder the text around them. */
bool acts_on_terminal(uint32_t character);

/* Prints to stdout. Control characters, newlines included, and invalid bytes become escapes. */
void print_styled(enum style style, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Between these two, what goes to stdout is kept instead, for html_printed(). A style is marked in
 * it by STYLE_MARK and the digit of its number. The caller frees the text. */
#define STYLE_MARK "\033"
void terminal_capture_begin(void);
char *terminal_capture_end(void);

/* A copy that is escaped likewise. The caller frees it. */
char *escape_text(const char *text);

/* Each prints one line to stderr, escaped likewise. */
void report_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void report_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
void report_prefixed(const char *prefix, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

struct short_text {
    char text[32];
};

/* Such as "1,234,567". */
struct short_text count_text(uint64_t count);

/* Such as "1.2 MB", in powers of 1024. */
struct short_text size_text(uint64_t bytes);
