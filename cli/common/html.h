/* Self-contained pages. Whatever comes from a target goes through these, so that it stays text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Writes up to the start of the body, with the style that all pages share. The page may load
 * nothing from anywhere. */
void html_begin(FILE *file, const char *title);
void html_end(FILE *file);

/* Safe in an element and in a quoted attribute. Invalid bytes and controls become U+FFFD. */
void html_text(FILE *file, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* An element that holds text. `tag` and `attributes` are our own, and are written as they are. */
void html_element(FILE *file, const char *tag, const char *attributes, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* What terminal_capture_end() gave, as preformatted text with its styles. */
void html_printed(FILE *file, const char *printed);

/* Data for a script, which parses the text of the element with this id. Takes the reference. */
void html_data(FILE *file, const char *id, json_t *value);

/* `source` is one of our own. */
void html_script(FILE *file, const char *source);
