#include "symbols/traces/log_filter.h"

#include <string.h>

#include "base/unicode.h"

enum {
    UNIT_SIZE = 2, /* of UTF-16, and so of its byte-order mark */
    CHUNK_UNITS = 4096,
};

static void put(const struct cp_log_filter *filter, const char *bytes, size_t size)
{
    if (size)
        filter->write(filter->context, bytes, size);
}

static bool put_line(struct cp_log_filter *filter, const char *line, size_t length)
{
    if (!length)
        return true;
    filter->line_count++;
    if (!cp_line_edits_find(&filter->edits, (struct cp_name_part){line, length}))
        return false;
    size_t done = 0;
    CP_FOR_EACH(edit, &filter->edits.edits) {
        put(filter, line + done, edit->start - done);
        put(filter, filter->edits.texts.items + edit->text_start,
            edit->text_end - edit->text_start);
        done = edit->end;
    }
    put(filter, line + done, length - done);
    return true;
}

static bool put_held_line(struct cp_log_filter *filter)
{
    size_t length = filter->line.count;
    filter->line.count = 0;
    return put_line(filter, filter->line.items, length);
}

/* `piece` holds a newline only as its last byte. */
static bool add_piece(struct cp_log_filter *filter, const char *piece, size_t length,
                      bool ends_line)
{
    cp_chars *held = &filter->line;
    if (filter->in_long_line || length > CP_LOG_LINE_MAX - held->count) {
        filter->long_line_count += !filter->in_long_line;
        filter->in_long_line = !ends_line;
        put(filter, held->items, held->count);
        put(filter, piece, length);
        held->count = 0;
        return true;
    }
    if (ends_line && !held->count)
        return put_line(filter, piece, length);
    return cp_chars_append(held, piece, length) && (!ends_line || put_held_line(filter));
}

static bool add_text(struct cp_log_filter *filter, const char *text, size_t size)
{
    while (size) {
        const char *newline = memchr(text, '\n', size);
        size_t length = newline ? (size_t)(newline - text) + 1 : size;
        if (!add_piece(filter, text, length, newline))
            return false;
        text += length;
        size -= length;
    }
    return true;
}

static bool add_units(struct cp_log_filter *filter, const uint16_t *units, size_t count)
{
    char text[CHUNK_UNITS * CP_UTF8_PER_UNIT];
    return add_text(filter, text, (size_t)(cp_utf16_to_utf8(units, count, text) - text));
}

/* Leaves in `undecoded` the start of a character that is not yet whole. */
static bool decode_utf16(struct cp_log_filter *filter)
{
    char *in = filter->undecoded.items;
    size_t left = filter->undecoded.count;
    while (left >= UNIT_SIZE) {
        uint16_t units[CHUNK_UNITS];
        size_t count = cp_min(left / UNIT_SIZE, CHUNK_UNITS);
        memcpy(units, in, count * UNIT_SIZE);
        for (size_t i = 0; filter->is_big_endian && i < count; i++)
            units[i] = __builtin_bswap16(units[i]);
        count -= cp_utf16_starts_pair(units[count - 1]);
        if (!count)
            break;
        if (!add_units(filter, units, count))
            return false;
        in += count * UNIT_SIZE;
        left -= count * UNIT_SIZE;
    }
    memmove(filter->undecoded.items, in, left);
    filter->undecoded.count = left;
    return true;
}

static bool add_undecoded_as_it_is(struct cp_log_filter *filter)
{
    size_t size = filter->undecoded.count;
    filter->undecoded.count = 0;
    return add_text(filter, filter->undecoded.items, size);
}

static cp_status choose_encoding(struct cp_log_filter *filter, struct clrpeek_error *error)
{
    const char *start = filter->undecoded.items;
    bool may_be_mark = start[0] == '\xff' || start[0] == '\xfe';
    if (may_be_mark && filter->undecoded.count < UNIT_SIZE)
        return CLRPEEK_OK;
    if (!may_be_mark ||
        (memcmp(start, "\xff\xfe", UNIT_SIZE) != 0 && memcmp(start, "\xfe\xff", UNIT_SIZE) != 0)) {
        filter->encoding = CP_LOG_BYTES;
        return add_undecoded_as_it_is(filter) ? CLRPEEK_OK : cp_fail_no_memory(error);
    }
    filter->is_big_endian = start[0] == '\xfe';
    filter->undecoded.count -= UNIT_SIZE;
    memmove(filter->undecoded.items, start + UNIT_SIZE, filter->undecoded.count);
    filter->encoding = CP_LOG_UTF16;
    return CLRPEEK_OK;
}

cp_status cp_log_filter_feed(struct cp_log_filter *filter, const char *bytes, size_t size,
                             struct clrpeek_error *error)
{
    if (filter->encoding == CP_LOG_BYTES || !size)
        return add_text(filter, bytes, size) ? CLRPEEK_OK : cp_fail_no_memory(error);
    if (!cp_chars_append(&filter->undecoded, bytes, size))
        return cp_fail_no_memory(error);
    cp_status status =
        filter->encoding == CP_LOG_STARTING ? choose_encoding(filter, error) : CLRPEEK_OK;
    if (filter->encoding == CP_LOG_UTF16 && !decode_utf16(filter))
        return cp_fail_no_memory(error);
    return status;
}

static void end_log(struct cp_log_filter *filter)
{
    filter->encoding = CP_LOG_STARTING;
    filter->undecoded.count = 0;
    filter->in_long_line = false;
}

cp_status cp_log_filter_finish(struct cp_log_filter *filter, struct clrpeek_error *error)
{
    bool added = filter->encoding == CP_LOG_UTF16 && filter->undecoded.count
                     ? add_text(filter, CP_UTF8_REPLACEMENT, strlen(CP_UTF8_REPLACEMENT))
                     : add_undecoded_as_it_is(filter);
    end_log(filter);
    return added && put_held_line(filter) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

void cp_log_filter_deinit(struct cp_log_filter *filter)
{
    end_log(filter);
    cp_vector_deinit(&filter->undecoded);
    cp_vector_deinit(&filter->line);
    cp_line_edits_deinit(&filter->edits);
}
