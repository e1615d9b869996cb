#include "coreclr/bounds.h"

#include <clrpeek/stacks.h>

/* Stored IL offsets are biased to make room for these. */
enum {
    STORED_EPILOGUE,
    STORED_PROLOGUE,
    STORED_NO_MAPPING,
    STORED_BIAS,
};

uint32_t cp_clr_nibbles_read(struct cp_bits *bits)
{
    enum {
        NIBBLE_BITS = 4,
        DATA_BITS = 3,
        MORE = 1 << DATA_BITS,
        NIBBLE_MAX = 11
    };
    uint32_t value = 0;
    for (unsigned i = 0; i < NIBBLE_MAX; i++) {
        uint32_t nibble = cp_bits_read(bits, NIBBLE_BITS);
        value = value << DATA_BITS | (nibble & (MORE - 1));
        if (!(nibble & MORE))
            return value;
    }
    bits->failed = true;
    return 0;
}

struct decoder {
    struct cp_bits bits;
    bool packed;
    uint32_t remaining, source_bits, native_bits, il_bits;
    uint32_t native_offset, stored_il; /* of the current entry */
};

static struct decoder decoder_over(struct cp_span bounds, enum cp_clr_debug_format format)
{
    bool packed = format >= CLR_DEBUG_PACKED;
    struct decoder decoder = {.bits = cp_bits_over(bounds), .packed = packed};
    decoder.remaining = cp_clr_nibbles_read(&decoder.bits);
    if (packed) {
        decoder.source_bits = format >= CLR_DEBUG_ASYNC ? 3 : 2;
        decoder.native_bits = cp_clr_nibbles_read(&decoder.bits) + 1;
        decoder.il_bits = cp_clr_nibbles_read(&decoder.bits) + 1;
        cp_bits_align_to_byte(&decoder.bits);
    }
    return decoder;
}

static bool next_entry(struct decoder *decoder)
{
    struct cp_bits *bits = &decoder->bits;
    if (decoder->remaining == 0)
        return false;
    decoder->remaining--;
    if (decoder->packed) {
        cp_bits_skip(bits, decoder->source_bits);
        decoder->native_offset += cp_bits_read(bits, decoder->native_bits);
        decoder->stored_il = cp_bits_read(bits, decoder->il_bits);
    } else {
        decoder->native_offset += cp_clr_nibbles_read(bits);
        decoder->stored_il = cp_clr_nibbles_read(bits);
        cp_clr_nibbles_read(bits); /* why the JIT made the entry */
    }
    return !bits->failed;
}

struct cp_clr_whereabouts
cp_clr_bounds_locate(struct cp_span bounds, enum cp_clr_debug_format format, uint32_t native_offset)
{
    struct decoder decoder = decoder_over(bounds, format);
    uint32_t found = STORED_PROLOGUE, last_statement = 0, greatest = STORED_BIAS;
    while (next_entry(&decoder)) {
        if (decoder.native_offset <= native_offset)
            found = decoder.stored_il;
        if (decoder.stored_il >= STORED_BIAS)
            last_statement = decoder.native_offset;
        greatest = cp_max(greatest, decoder.stored_il);
    }
    return (struct cp_clr_whereabouts){found == STORED_PROLOGUE, found == STORED_EPILOGUE,
                                       last_statement, greatest - STORED_BIAS};
}

cp_status cp_clr_bounds_find(struct cp_span bounds, enum cp_clr_debug_format format,
                             uint32_t native_offset, uint32_t *il_offset)
{
    struct decoder decoder = decoder_over(bounds, format);
    uint32_t found = STORED_NO_MAPPING, last_real = STORED_NO_MAPPING;
    bool more;
    while ((more = next_entry(&decoder)) && decoder.native_offset <= native_offset) {
        found = decoder.stored_il;
        if (found >= STORED_BIAS)
            last_real = found;
    }

    if (found == STORED_EPILOGUE)
        found = last_real;
    for (; found == STORED_PROLOGUE && more; more = next_entry(&decoder)) {
        if (decoder.stored_il >= STORED_BIAS)
            found = decoder.stored_il;
    }
    *il_offset = found >= STORED_BIAS ? found - STORED_BIAS : CLRPEEK_NO_OFFSET;
    return decoder.bits.failed ? CLRPEEK_CORRUPT : CLRPEEK_OK;
}

uint32_t cp_clr_bounds_at(struct cp_span bounds, enum cp_clr_debug_format format,
                          uint32_t native_offset)
{
    struct decoder decoder = decoder_over(bounds, format);
    uint32_t found = CLRPEEK_NO_OFFSET;
    while (next_entry(&decoder) && decoder.native_offset <= native_offset) {
        if (decoder.native_offset == native_offset && decoder.stored_il >= STORED_BIAS)
            found = decoder.stored_il - STORED_BIAS;
    }
    return found;
}

bool cp_clr_bounds_have(struct cp_span bounds, enum cp_clr_debug_format format, uint32_t il_offset)
{
    for (struct decoder decoder = decoder_over(bounds, format); next_entry(&decoder);) {
        if (decoder.stored_il == (uint64_t)il_offset + STORED_BIAS)
            return true;
    }
    return false;
}
