/* Reading untrusted bit streams, lowest bit first. Failure latches as in cursor.h. */
#pragma once

#include "base/cursor.h"

struct cp_bits {
    struct cp_span span;
    uint64_t position; /* in bits */
    bool failed;
};

static inline struct cp_bits cp_bits_over(struct cp_span span)
{
    return (struct cp_bits){span, 0, !span.data};
}

static inline uint64_t cp_bits_remaining(const struct cp_bits *bits)
{
    return bits->failed ? 0 : (uint64_t)bits->span.size * 8 - bits->position;
}

static inline void cp_bits_seek(struct cp_bits *bits, uint64_t position)
{
    if (position > (uint64_t)bits->span.size * 8)
        bits->failed = true;
    else
        bits->position = position;
}

static inline void cp_bits_skip(struct cp_bits *bits, uint64_t count)
{
    if (count > cp_bits_remaining(bits))
        bits->failed = true;
    else
        bits->position += count;
}

static inline void cp_bits_align_to_byte(struct cp_bits *bits)
{
    cp_bits_seek(bits, cp_align_up(bits->position, 8));
}

/* A `count` above 32 is a failure. */
static inline uint32_t cp_bits_read(struct cp_bits *bits, uint32_t count)
{
    if (bits->failed || count > 32 || count > cp_bits_remaining(bits)) {
        bits->failed = true;
        return 0;
    }
    size_t first = bits->position / 8;
    uint64_t window = 0;
    if (bits->span.size - first >= sizeof(window))
        memcpy(&window, bits->span.data + first, sizeof(window));
    else
        memcpy(&window, bits->span.data + first, bits->span.size - first);
    window >>= bits->position % 8;
    bits->position += count;
    return (uint32_t)(window & ((UINT64_C(1) << count) - 1));
}
