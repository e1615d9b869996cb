#include "coreclr/gcrefmap.h"

enum {
    MORE_BYTES = 0x80,
    BITS_IN_BYTE = 7,

    TOKEN_BITS = 2,
    TOKEN_SKIP = 0,
    TOKEN_EXTENDED = 3,
    GROUP_BITS = 3,
    SHORTEST_LONG_SKIP = 4,

    MAPS_PER_INDEX_ENTRY = 1024,

    /* The runtime refuses a signature whose arguments take 16 MiB. */
    POSITION_MAX = 1 << 21,
    NUMBER_BITS_MAX = 24,
};

struct map_bits {
    struct cp_span map;
    uint64_t position;
};

/* Trailing zeros are not stored, so a map reads as zeros past its end. */
static uint32_t read_bits(struct map_bits *bits, unsigned count)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < count; i++, bits->position++) {
        uint64_t byte = bits->position / BITS_IN_BYTE;
        if (byte < bits->map.size)
            value |= (bits->map.data[byte] >> bits->position % BITS_IN_BYTE & 1U) << i;
    }
    return value;
}

static bool at_end(const struct map_bits *bits)
{
    uint64_t byte = bits->position / BITS_IN_BYTE;
    return byte >= bits->map.size || !(bits->map.data[byte] >> bits->position % BITS_IN_BYTE);
}

static bool read_number(struct map_bits *bits, uint32_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < NUMBER_BITS_MAX; shift += GROUP_BITS) {
        *number |= read_bits(bits, GROUP_BITS) << shift;
        if (!read_bits(bits, 1))
            return true;
    }
    return false;
}

/* False if the map is damaged. `visit` may be NULL. */
static bool walk(struct cp_span map, cp_gcrefmap_visitor *visit, void *context)
{
    struct map_bits bits = {map, 0};
    for (uint32_t position = 0, step; !at_end(&bits); position += step) {
        uint32_t token = read_bits(&bits, TOKEN_BITS), number;
        step = 1;
        if (token == TOKEN_EXTENDED) {
            if (!read_number(&bits, &number))
                return false;
            bool is_skip = number % 2 == 0;
            token = is_skip ? TOKEN_SKIP : TOKEN_EXTENDED + number / 2;
            step = is_skip ? SHORTEST_LONG_SKIP + number / 2 : 1;
        }
        if (position > POSITION_MAX || token > CP_GCREFMAP_VARARG_COOKIE)
            return false;
        if (token != TOKEN_SKIP && visit)
            visit(context, position, token);
    }
    return true;
}

static struct cp_span take_map(struct cp_cursor *cursor)
{
    size_t start = cursor->position;
    while (cp_cursor_u8(cursor) & MORE_BYTES)
        continue;
    return cp_span_slice(cursor->span, start, cursor->position - start);
}

static cp_status ran_out(struct cp_span window, struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_TRUNCATED, "a GC reference map goes on past %zu bytes",
                   window.size);
}

cp_status cp_gcrefmap_decode(struct cp_span window, cp_gcrefmap_visitor *visit, void *context,
                             struct clrpeek_error *error)
{
    struct cp_cursor cursor = cp_cursor_at(window, 0);
    struct cp_span map = take_map(&cursor);
    if (cursor.failed)
        return ran_out(window, error);
    if (!walk(map, NULL, NULL))
        return cp_fail(error, CLRPEEK_CORRUPT, "a GC reference map is damaged");
    walk(map, visit, context);
    return CLRPEEK_OK;
}

cp_status cp_gcrefmap_find(struct cp_span window, uint32_t index, struct cp_span *map,
                           struct clrpeek_error *error)
{
    struct cp_cursor entry = cp_cursor_at(window, index / MAPS_PER_INDEX_ENTRY * sizeof(uint32_t));
    struct cp_cursor maps = cp_cursor_at(window, cp_cursor_u32(&entry));
    for (uint32_t i = 0; i <= index % MAPS_PER_INDEX_ENTRY; i++)
        *map = take_map(&maps);
    return entry.failed || maps.failed ? ran_out(window, error) : CLRPEEK_OK;
}
