/* The answer of `methods`, for people and as JSON. */
#pragma once

#include <clrpeek/clrpeek.h>

void methods_print(const struct clrpeek_methods *methods);
void methods_write_json(const struct clrpeek_methods *methods);
