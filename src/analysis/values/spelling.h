/* Numbers and a few structs as text, much as C# writes them. */
#pragma once

#include "runtime/values.h"

enum {
    CP_SPELT_STRUCT_MAX = 16
};

/* Appends the fewest digits that give the same number back, and returns that number. */
double cp_spell_float(struct cp_text *text, uint64_t bits, size_t size);

/* `Read | Write`. Appends nothing if the enum's names do not add up to `bits`. */
void cp_spell_enum(struct cp_text *text, const struct cp_shape *shape, uint64_t bits);

/* Appends nothing unless it is a valid decimal, Guid, TimeSpan, or one of the types for dates and
 * times. */
void cp_spell_struct(struct cp_text *text, const struct cp_shape *shape, struct cp_span bytes);
