/* Reading untrusted little-endian bytes.
 *
 * A cursor latches failure: after the first read past the end, every read gives zero. Check
 * `failed` once per record, in every loop condition, and before a value sizes or indexes anything.
 */
#pragma once

#include <string.h>

#include "base/common.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian hosts are supported");

/* Borrowed bytes. */
struct cp_span {
    const uint8_t *data;
    size_t size;
};

/* The part of `span` asked for. If that does not fit, the result's `data` is NULL. */
static inline struct cp_span cp_span_slice(struct cp_span span, uint64_t offset, uint64_t size)
{
    if (!span.data || !cp_fits(offset, size, span.size))
        return (struct cp_span){0};
    return (struct cp_span){span.data + offset, size};
}

static inline struct cp_span cp_span_from(struct cp_span span, uint64_t offset)
{
    return cp_span_slice(span, offset, span.size - offset);
}

struct cp_cursor {
    struct cp_span span;
    size_t position;
    bool failed;
};

static inline struct cp_cursor cp_cursor_at(struct cp_span span, uint64_t position)
{
    bool inside = span.data && position <= span.size;
    return (struct cp_cursor){span, inside ? position : span.size, !inside};
}

static inline size_t cp_cursor_remaining(const struct cp_cursor *cursor)
{
    return cursor->failed ? 0 : cursor->span.size - cursor->position;
}

static inline struct cp_span cp_cursor_take(struct cp_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cp_cursor_remaining(cursor)) {
        cursor->failed = true;
        return (struct cp_span){0};
    }
    struct cp_span taken = {cursor->span.data + cursor->position, size};
    cursor->position += size;
    return taken;
}

static inline void cp_cursor_skip(struct cp_cursor *cursor, uint64_t size)
{
    cp_cursor_take(cursor, size);
}

/* `width` is 1 to 8 bytes. */
static inline uint64_t cp_cursor_uint(struct cp_cursor *cursor, size_t width)
{
    uint64_t value = 0;
    struct cp_span bytes = cp_cursor_take(cursor, width);
    if (bytes.data)
        memcpy(&value, bytes.data, width);
    return value;
}

static inline uint8_t cp_cursor_u8(struct cp_cursor *cursor)
{
    return (uint8_t)cp_cursor_uint(cursor, sizeof(uint8_t));
}

static inline uint16_t cp_cursor_u16(struct cp_cursor *cursor)
{
    return (uint16_t)cp_cursor_uint(cursor, sizeof(uint16_t));
}

static inline uint32_t cp_cursor_u32(struct cp_cursor *cursor)
{
    return (uint32_t)cp_cursor_uint(cursor, sizeof(uint32_t));
}

static inline uint64_t cp_cursor_u64(struct cp_cursor *cursor)
{
    return cp_cursor_uint(cursor, sizeof(uint64_t));
}

/* A string whose NUL lies inside the span. On failure it is "". */
static inline const char *cp_cursor_string(struct cp_cursor *cursor)
{
    size_t remaining = cp_cursor_remaining(cursor);
    const char *start = remaining ? (const char *)cursor->span.data + cursor->position : "";
    cp_cursor_skip(cursor, strnlen(start, remaining) + 1);
    return cursor->failed ? "" : start;
}
