/* GUIDs as symbol stores and stack traces write them: 32 lower-case digits. */
#pragma once

#include "format/metadata.h"

enum {
    CP_GUID_DIGITS = 2 * CP_GUID_SIZE
};

struct cp_guid_text {
    char digits[CP_GUID_DIGITS + 1];
};

static inline struct cp_guid_text cp_guid_text(const uint8_t *guid)
{
    /* The first three fields are stored with their low bytes first. */
    static const uint8_t order[CP_GUID_SIZE] = {3, 2, 1,  0,  5,  4,  7,  6,
                                                8, 9, 10, 11, 12, 13, 14, 15};
    static const char hex[] = "0123456789abcdef";
    struct cp_guid_text text = {0};
    for (size_t i = 0; i < CP_GUID_SIZE; i++) {
        text.digits[2 * i] = hex[guid[order[i]] >> 4];
        text.digits[2 * i + 1] = hex[guid[order[i]] & 0xf];
    }
    return text;
}
