/* A root path as JSON, as text and as HTML. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdio.h>

#include "common/json_output.h"
#include "print/phrases.h"

json_t *path_value(const struct clrpeek_path *path);

/* The root, and a line for each step or folded run. */
void path_print(struct cp_sink *out, const struct clrpeek_path *path, int indent);
void path_write_html(struct cp_sink *out, const struct clrpeek_path *path);
