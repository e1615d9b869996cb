/* Integers of seven bits a byte, low bits first, as Mono's symbol files store them. */
#pragma once

#include "base/cursor.h"

/* At most five bytes. A negative number is stored as its 32-bit two's complement. */
static inline uint32_t cp_leb128_u32(struct cp_cursor *cursor)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 7) {
        uint32_t byte = cp_cursor_u8(cursor);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

/* Bytes after their length. */
static inline struct cp_span cp_leb128_bytes(struct cp_cursor *cursor)
{
    return cp_cursor_take(cursor, cp_leb128_u32(cursor));
}
