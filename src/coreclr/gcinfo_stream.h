/* What the parts of the GCInfo decoder share: the bit stream, and the searches. */
#pragma once

#include "base/bits.h"
#include "coreclr/gcinfo.h"

/* Damage latches as running out does. The first of the two decides the status. */
struct cp_gcinfo_stream {
    struct cp_bits bits;
    const char *damage;
};

static inline struct cp_gcinfo_stream cp_gcinfo_stream_at(struct cp_span window, uint64_t position)
{
    struct cp_gcinfo_stream stream = {.bits = cp_bits_over(window)};
    cp_bits_seek(&stream.bits, position);
    return stream;
}

static inline void cp_gcinfo_require(struct cp_gcinfo_stream *stream, bool sound,
                                     const char *damage)
{
    if (!sound && !stream->bits.failed) {
        stream->damage = damage;
        stream->bits.failed = true;
    }
}

static inline bool cp_gcinfo_bit(struct cp_gcinfo_stream *stream)
{
    return cp_bits_read(&stream->bits, 1);
}

/* Variable-length numbers, in groups of `width` bits. */
uint32_t cp_gcinfo_unsigned(struct cp_gcinfo_stream *stream, unsigned width);
int32_t cp_gcinfo_signed(struct cp_gcinfo_stream *stream, unsigned width);

/* Turns a stored stack offset into bytes. */
int32_t cp_gcinfo_stack_bytes(struct cp_gcinfo_stream *stream,
                              const struct cp_gcinfo_encoding *encoding, int64_t units);

CP_CHECKED cp_status cp_gcinfo_status(const struct cp_gcinfo_stream *stream,
                                      struct clrpeek_error *error);

/* Searches by the offset as it is stored, which up to version 3 lies inside the call. */
bool cp_gcinfo_find_safepoint(const struct cp_gcinfo *info, uint32_t offset, uint32_t *index);

/* `position` is where the offset would lie if the interruptible ranges were joined. */
bool cp_gcinfo_find_in_ranges(const struct cp_gcinfo *info, uint32_t offset, uint32_t *position);
