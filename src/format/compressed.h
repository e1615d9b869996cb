/* The variable-length integers of ECMA-335 II.23.2, which blobs and signatures are made of. */
#pragma once

#include "base/cursor.h"

/* The first byte's top bits give the length: 0 for one byte, 10 for two, 110 for four. */
static inline uint32_t cp_compressed_uint(struct cp_cursor *cursor)
{
    uint32_t first = cp_cursor_u8(cursor);
    if (first < 0x80)
        return first;
    uint32_t value = (first & 0x3f) << 8 | cp_cursor_u8(cursor);
    if (first >= 0xc0)
        value = value << 16 | __builtin_bswap16(cp_cursor_u16(cursor));
    cursor->failed |= first >= 0xe0;
    return cursor->failed ? 0 : value;
}

/* The sign is rotated into the lowest bit. */
static inline int32_t cp_compressed_int(struct cp_cursor *cursor)
{
    size_t start = cursor->position;
    uint32_t rotated = cp_compressed_uint(cursor);
    size_t length = cursor->position - start;
    int32_t sign_weight = length == 1 ? 1 << 6 : length == 2 ? 1 << 13 : 1 << 28;
    return (int32_t)(rotated >> 1) - (rotated & 1 ? sign_weight : 0);
}

/* Bytes after their compressed length. */
static inline struct cp_span cp_compressed_bytes(struct cp_cursor *cursor)
{
    return cp_cursor_take(cursor, cp_compressed_uint(cursor));
}
