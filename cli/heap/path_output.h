/* A root path as JSON, as text and as HTML. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdio.h>

#include "common/json_output.h"

json_t *path_value(const struct clrpeek_path *path);

/* The root, and a line for each step or folded run. */
void path_print(const struct clrpeek_path *path, int indent);
void path_write_html(FILE *file, const struct clrpeek_path *path);

/* Such as "the static Shop.Cache.entries", for a sentence. The caller frees it. */
char *root_phrase(const struct clrpeek_root *root);
