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

bool cp_seq_points_find(struct cp_seq_points points, uint32_t native_offset, uint32_t *il_offset)
{
    struct cp_cursor cursor = cp_cursor_at(points.data, 0);
    int64_t il = 0, native = 0;
    bool any = false;
    while (cp_cursor_remaining(&cursor)) {
        il += read_zigzag(&cursor);
        native += read_zigzag(&cursor);
        if (points.has_debug_data && read_debug_data(&cursor) & POINT_IS_EXIT)
            il = EXIT_IL_OFFSET; /* the next point's distance counts from this */
        cursor.failed |= il < ENTRY_IL_OFFSET || il > EXIT_IL_OFFSET || native < INT32_MIN;
        if (cursor.failed || native > native_offset)
            break;
        /* Code that was optimized away leaves points with a negative native offset. */
        if (native >= 0 && il != EXIT_IL_OFFSET) {
            *il_offset = il == ENTRY_IL_OFFSET ? 0 : (uint32_t)il;
            any = true;
        }
    }
    return any && !cursor.failed;
}
