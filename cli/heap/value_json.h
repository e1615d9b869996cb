/* Values as JSON: numbers, strings and null as themselves, and the rest as objects. */
#pragma once

#include <clrpeek/clrpeek.h>
#include <jansson.h>

/* Always a JSON object, with `object`, `type`, `size` and `fields`. */
json_t *object_value(const struct clrpeek_value *value);

/* NULL for NULL. */
json_t *variables_value(const struct clrpeek_variables *variables);
