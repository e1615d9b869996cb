/* DWARF's signed form of the integers in leb128.h. */
#pragma once

#include "format/leb128.h"

static inline int32_t cp_leb128_i32(struct cp_cursor *cursor)
{
    size_t start = cursor->position;
    uint32_t value = cp_leb128_u32(cursor);
    size_t bits = 7 * (cursor->position - start);
    bool negative = !cursor->failed && bits < 32 && (value >> (bits - 1));
    return (int32_t)(negative ? value | UINT32_MAX << bits : value);
}
