/* A root as JSON and as text. */
#pragma once

#include <clrpeek/clrpeek.h>

#include "common/json_output.h"

json_t *root_value(const struct clrpeek_root *root);

/* What holds the root, such as "static Shop.Cache.entries" or "pinned handle". No newline. */
void print_root_title(struct cp_sink *out, const struct clrpeek_root *root);

/* The frame or record that holds a thread's root. No newline. */
void print_root_frame(struct cp_sink *out, const struct clrpeek_root *root);
