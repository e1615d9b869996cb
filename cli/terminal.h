/* Printing for people. Whatever comes from a target goes through these, so that it stays text. */
#pragma once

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

/* Prints to stdout. Control characters, newlines included, and invalid bytes become escapes. */
void print_styled(enum style style, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Each prints one line to stderr, escaped likewise. */
void report_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void report_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
