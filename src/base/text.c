#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/allocation.h"
#include "base/unicode.h"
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
        cp_allocation_failed();
        text->failed = true;
        return;
    }
    cp_text_append_bytes(text, formatted, (size_t)length);
    free(formatted);
}

void cp_text_append_utf16(struct cp_text *text, struct cp_span units)
{
    size_t count = units.size / sizeof(uint16_t), start = text->length;
    /* Each unit gives at least a byte, so this bounds the room that the worst case needs. */
    if (!count || !extend(text, count))
        return;
    size_t needed = start + count * CP_UTF8_PER_UNIT + 1;
    size_t length = CP_TEXT_MAX + 1;
    if (needed <= text->capacity || cp_vector_grow(&text->data, &text->capacity, needed, 1))
        length = (size_t)(cp_utf16_to_utf8(units.data, count, text->data + start) - text->data);
    text->failed = length > CP_TEXT_MAX;
    text->length = text->failed ? start : length;
    text->data[text->length] = '\0';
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
