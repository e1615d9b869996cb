#pragma once

#include <clrpeek/clrpeek.h>
#include <stdbool.h>

#include "print/print.h"

/* Without `all`, handles are counted by type, and the statics of others' code are left out. */
void roots_print(struct cp_sink *out, const struct clrpeek_roots *roots, bool all);
