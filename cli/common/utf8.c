#include "common/utf8.h"

#include <string.h>

#include "common/support.h"

size_t utf8_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t size = (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
    *character = bytes[0] & (0x7fU >> size);
    if (size == 0)
        return 1;
    if (size == 1 || size >= COUNT_OF(smallest))
        return 0;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[size] || *character > 0x10ffff || is_surrogate ? 0 : size;
}

char *utf8_repair(const char *text)
{
    static const char REPLACEMENT[] = "\ufffd";
    char *repaired = allocate(strlen(text) + 1, strlen(REPLACEMENT));
    for (char *end = repaired; *text;) {
        uint32_t character;
        size_t size = utf8_decode(text, &character);
        end = size ? mempcpy(end, text, size) : stpcpy(end, REPLACEMENT);
        text += size ? size : 1;
    }
    return repaired;
}
