#include "base/unicode.h"

#include <string.h>

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_COUNT = 0x400, /* of each kind */
    REPLACEMENT = 0xfffd,
    FIRST_PAIRED = 0x10000,
    LAST_CHARACTER = 0x10ffff,
};

static bool is_surrogate(uint32_t character)
{
    return character - HIGH_SURROGATE < 2 * SURROGATE_COUNT;
}

size_t cp_utf8_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t size = (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
    *character = bytes[0] & (0x7fU >> size);
    if (size == 0)
        return 1;
    if (size == 1 || size >= CP_COUNT_OF(smallest))
        return 0;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool is_overlong = *character < smallest[size];
    return is_overlong || *character > LAST_CHARACTER || is_surrogate(*character) ? 0 : size;
}

const char *cp_utf8_skip(const char *text, size_t count)
{
    for (uint32_t character; count && *text; count--) {
        size_t size = cp_utf8_decode(text, &character);
        text += size ? size : 1;
    }
    return text;
}

char *cp_utf8_repair(const char *text)
{
    char *repaired = calloc(strlen(text) + 1, strlen(CP_UTF8_REPLACEMENT));
    for (char *end = repaired; end && *text;) {
        uint32_t character;
        size_t size = cp_utf8_decode(text, &character);
        end = size ? mempcpy(end, text, size) : stpcpy(end, CP_UTF8_REPLACEMENT);
        text += size ? size : 1;
    }
    return repaired;
}

bool cp_utf16_starts_pair(uint16_t unit)
{
    return unit >= HIGH_SURROGATE && unit < LOW_SURROGATE;
}

bool cp_utf16_ends_pair(uint16_t unit)
{
    return unit >= LOW_SURROGATE && unit < LOW_SURROGATE + SURROGATE_COUNT;
}

static uint16_t unit_at(const uint8_t *units, size_t index)
{
    uint16_t unit;
    memcpy(&unit, units + index * sizeof(unit), sizeof(unit));
    return unit;
}

static char *encode(uint32_t character, char *out)
{
    static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t trailing = (character >= 0x80) + (character >= 0x800) + (character >= FIRST_PAIRED);
    for (size_t i = trailing; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(lead[trailing] | character);
    return out + trailing + 1;
}

char *cp_utf16_to_utf8(const void *units, size_t count, char *out)
{
    for (size_t i = 0; i < count; i++) {
        uint16_t unit = unit_at(units, i);
        uint32_t character = unit && !is_surrogate(unit) ? unit : REPLACEMENT;
        if (cp_utf16_starts_pair(unit) && i + 1 < count &&
            cp_utf16_ends_pair(unit_at(units, i + 1)))
            character = FIRST_PAIRED + (unit - HIGH_SURROGATE) * SURROGATE_COUNT +
                        (unit_at(units, ++i) - LOW_SURROGATE);
        out = encode(character, out);
    }
    return out;
}
