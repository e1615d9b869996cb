/* Values for people. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <stdbool.h>

/* A heading, and then the contents as an indented tree. */
void print_object(const struct clrpeek_value *value);

/* A line for each, to stand below a frame. Accepts NULL. `detailed` adds where each one is. */
void print_variables(const struct clrpeek_variables *variables, bool detailed);
