#pragma once

#include <clrpeek/clrpeek.h>
#include <stdbool.h>

/* Without `all`, handles are counted by type, and the class library's statics are left out. */
void roots_print(const struct clrpeek_roots *roots, bool all);
