#include "format/seq_points.h"

#include "format/leb128.h"

enum {
    HEADER_HAS_DEBUG_DATA = 0x1,
    HEADER_INLINE = 0x2,
    HEADER_SIZE_SHIFT = 2,
    POINT_IS_EXIT = 0x2,
    ENTRY_IL_OFFSET = -1,
    EXIT_IL_OFFSET = 0xffffff,
};

struct cp_seq_points cp_seq_points_read(struct cp_cursor *cursor)
{
    bool has_debug_data = cp_leb128_u32(cursor);
    return (struct cp_seq_points){cp_leb128_bytes(cursor), has_debug_data};
}

struct cp_seq_points_header cp_seq_points_read_header(struct cp_cursor *cursor)
{
    uint32_t word = cp_leb128_u32(cursor);
    return (struct cp_seq_points_header){.data_size = word >> HEADER_SIZE_SHIFT,
                                         .has_debug_data = word & HEADER_HAS_DEBUG_DATA,
                                         .is_inline = word & HEADER_INLINE};
}

/* The sign is in the lowest bit: 0, -1, 1, -2 and so on. */
static int64_t read_zigzag(struct cp_cursor *cursor)
{
    uint32_t folded = cp_leb128_u32(cursor);
    return folded & 1 ? -(int64_t)(folded >> 1) - 1 : folded >> 1;
}

/* Gives the flags. */
static uint32_t read_debug_data(struct cp_cursor *cursor)
{
    uint32_t flags = cp_leb128_u32(cursor);
    for (uint32_t successors = cp_leb128_u32(cursor); successors && !cursor->failed; successors--)
        cp_leb128_u32(cursor);
    return flags;
}

struct decoder {
    struct cp_cursor cursor;
    bool has_debug_data;
    int64_t il, native; /* of the current point */
};

/* Passes over the method's exit, and the points with a negative native offset that are left of code
 * that was optimized away. */
static bool next_point(struct decoder *decoder)
{
    struct cp_cursor *cursor = &decoder->cursor;
    while (cp_cursor_remaining(cursor)) {
        decoder->il += read_zigzag(cursor);
        decoder->native += read_zigzag(cursor);
        if (decoder->has_debug_data && read_debug_data(cursor) & POINT_IS_EXIT)
            decoder->il = EXIT_IL_OFFSET; /* the next point's distance counts from this */
        cursor->failed |= decoder->il < ENTRY_IL_OFFSET || decoder->il > EXIT_IL_OFFSET ||
                          decoder->native < INT32_MIN;
        if (cursor->failed)
            return false;
        if (decoder->native >= 0 && decoder->il != EXIT_IL_OFFSET)
            return true;
    }
    return false;
}

bool cp_seq_points_find(struct cp_seq_points points, uint32_t native_offset, uint32_t *il_offset)
{
    struct decoder decoder = {cp_cursor_at(points.data, 0), points.has_debug_data, 0, 0};
    bool any = false;
    while (next_point(&decoder) && decoder.native <= native_offset) {
        *il_offset = decoder.il == ENTRY_IL_OFFSET ? 0 : (uint32_t)decoder.il;
        any = true;
    }
    return any && !decoder.cursor.failed;
}

struct cp_seq_point cp_seq_points_next(struct cp_seq_points points, uint32_t il_offset)
{
    struct decoder decoder = {cp_cursor_at(points.data, 0), points.has_debug_data, 0, 0};
    struct cp_seq_point next = {UINT32_MAX, UINT32_MAX};
    while (next_point(&decoder)) {
        if (decoder.il > il_offset && decoder.il < next.il_offset)
            next = (struct cp_seq_point){(uint32_t)decoder.il, (uint32_t)decoder.native};
    }
    return next;
}
