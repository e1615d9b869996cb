/* Self-contained pages. Their sink's medium is CP_MEDIUM_MARKUP. */
#pragma once

#include "print/print.h"

/* Writes up to the start of the body, with the style that all pages share. The page may load
 * nothing from anywhere. */
void html_begin(struct cp_sink *out, const char *title);
void html_end(struct cp_sink *out);

/* What is printed between these two looks as it would on a terminal. */
void html_begin_printed(struct cp_sink *out);
void html_end_printed(struct cp_sink *out);

/* Data for a script, which parses the text of the element with this id. Takes the reference. */
void html_data(struct cp_sink *out, const char *id, json_t *value);

/* `source` is one of our own. */
void html_script(struct cp_sink *out, const char *source);
