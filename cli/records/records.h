/* Frames and values, which many commands show. A frame's line says nothing of its variables, so
 * that a value, such as an exception, can show frames, and a stack can show both. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "print/print.h"

/* ---- frame_text.c, frame_json.c ---- */

/* The rest of a line: the method, and where it is in the source. */
void print_frame_line(struct cp_sink *out, const struct clrpeek_frame *frame, bool detailed);

json_t *frame_value(const struct clrpeek_frame *frame);

/* The same without the registers, which a pending call has not. NULL for NULL. */
json_t *place_value(const struct clrpeek_frame *frame);

/* ---- value_text.c ---- */

/* A heading, and then the contents as an indented tree. */
void print_object(struct cp_sink *out, const struct clrpeek_value *value, bool is_garbage);

/* Its name, and the same tree. */
void print_static(struct cp_sink *out, const struct clrpeek_static *field);

/* On one line, and without quotes around the whole: a number, a text, or the contents in braces. */
void print_plain_value(struct cp_sink *out, const struct clrpeek_value *value);

/* A line for each, to stand below a frame. Accepts NULL. `detailed` adds where each one is. */
void print_variables(struct cp_sink *out, const struct clrpeek_variables *variables, bool detailed);

/* ---- value_json.c: numbers, strings and null as themselves, and the rest as objects ---- */

/* Always a JSON object, with `object`, `type`, `size` and `fields`. */
json_t *object_value(const struct clrpeek_value *value);

json_t *liveness_value(enum clrpeek_liveness liveness);
json_t *static_value(const struct clrpeek_static *field);
const char *static_state_name(enum clrpeek_static_state state);

/* NULL for NULL. */
json_t *variables_value(const struct clrpeek_variables *variables);
