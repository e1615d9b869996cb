#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/shortage.h"
#include "base/vector.h"

/* Lengthens the text, and returns where the new bytes go. */
static char *extend(struct cp_text *text, size_t length)
{
    size_t needed = text->length + length + 1;
    if (text->failed || !cp_fits(text->length, length, CP_TEXT_MAX) ||
        (needed > text->capacity && !cp_vector_grow(&text->data, &text->capacity, needed, 1))) {
        text->failed = true;
        return NULL;
    }
    char *room = text->data + text->length;
    text->length += length;
    text->data[text->length] = '\0';
    return room;
}

void cp_text_append_bytes(struct cp_text *text, const char *bytes, size_t length)
{
    char *room = extend(text, length);
    if (room && length)
        memcpy(room, bytes, length);
}

void cp_text_append(struct cp_text *text, const char *string)
{
    cp_text_append_bytes(text, string, strnlen(string, CP_TEXT_MAX + 1));
}

void cp_text_printf(struct cp_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *formatted;
    int length = vasprintf(&formatted, format, arguments);
    va_end(arguments);
    if (length < 0) {
        cp_shortage_record();
        text->failed = true;
        return;
    }
    cp_text_append_bytes(text, formatted, (size_t)length);
    free(formatted);
}

/* iconv is no use here: it loads UTF-16 from a module that a bare container lacks. */
static uint32_t next_code_point(struct cp_cursor *units)
{
    enum {
        HIGH = 0xd800,
        LOW = 0xdc00,
        SURROGATES = 0x400,
        REPLACEMENT = 0xfffd
    };
    uint32_t first = cp_cursor_u16(units);
    if (first - HIGH >= 2 * SURROGATES)
        return first ? first : REPLACEMENT;

    struct cp_cursor ahead = *units;
    uint32_t second = cp_cursor_u16(&ahead);
    if (first >= LOW || second - LOW >= SURROGATES)
        return REPLACEMENT;
    *units = ahead;
    return 0x10000 + (first - HIGH) * SURROGATES + (second - LOW);
}

void cp_text_append_utf16(struct cp_text *text, struct cp_span units)
{
    static const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    struct cp_cursor cursor = cp_cursor_at(units, 0);
    while (cp_cursor_remaining(&cursor) >= sizeof(uint16_t) && !text->failed) {
        uint32_t point = next_code_point(&cursor);
        size_t trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        char bytes[4];
        for (size_t i = trailing; i > 0; i--, point >>= 6)
            bytes[i] = (char)(0x80 | (point & 0x3f));
        bytes[0] = (char)(lead[trailing] | point);
        cp_text_append_bytes(text, bytes, trailing + 1);
    }
}

const char *cp_text_keep(const struct cp_text *text, struct cp_arena *arena)
{
    return text->failed ? NULL : cp_arena_strdup(arena, text->data ? text->data : "");
}

void cp_text_deinit(struct cp_text *text)
{
    free(text->data);
    *text = (struct cp_text){0};
}
