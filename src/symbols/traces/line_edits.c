#include "symbols/traces/line_edits.h"

#include <ctype.h>
#include <jansson.h>

#include "base/text.h"
#include "base/unicode.h"

typedef struct cp_name_part part;

enum {
    UNIT_DIGITS = 4,
    UNIT_ESCAPE_LENGTH = 2 + UNIT_DIGITS, /* \u003C */
    UTF8_MAX = 4,
};

bool cp_chars_append(cp_chars *chars, const char *bytes, size_t length)
{
    if (!cp_vector_reserve(chars, chars->count + length))
        return false;
    if (length)
        memcpy(chars->items + chars->count, bytes, length);
    chars->count += length;
    return true;
}

void cp_line_edits_deinit(struct cp_line_edits *edits)
{
    cp_vector_deinit(&edits->edits);
    cp_vector_deinit(&edits->texts);
    for (size_t i = 0; i < CP_JSON_NESTING_MAX; i++)
        cp_vector_deinit(&edits->unescaped[i]);
}

/* ---- Escapes ----
 * A JSON parser would not do: it gives no positions, and refuses lines that are cut short. */

struct escape {
    size_t length; /* as it is written */
    char bytes[UTF8_MAX];
    size_t byte_count;
};

static bool read_unit(part text, size_t at, uint16_t *unit)
{
    if (!cp_fits(at, UNIT_ESCAPE_LENGTH, text.length) || memcmp(text.start + at, "\\u", 2) != 0)
        return false;
    *unit = 0;
    for (size_t i = at + 2; i < at + UNIT_ESCAPE_LENGTH; i++) {
        int digit = (unsigned char)text.start[i];
        if (!isxdigit(digit))
            return false;
        *unit = (uint16_t)(*unit << 4 |
                           (digit <= '9' ? digit - '0' : (digit | ('a' ^ 'A')) - 'a' + 10));
    }
    return true;
}

/* A backslash that starts no escape stands for itself. */
static struct escape read_escape(part text, size_t at)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter =
        at + 1 < text.length ? memchr(letters, text.start[at + 1], sizeof(letters) - 1) : NULL;
    if (letter)
        return (struct escape){2, {meanings[letter - letters]}, 1};
    uint16_t units[2];
    if (!read_unit(text, at, &units[0]))
        return (struct escape){1, {'\\'}, 1};
    if (units[0] < 0x80)
        return (struct escape){UNIT_ESCAPE_LENGTH, {(char)units[0]}, 1};

    bool is_pair = cp_utf16_starts_pair(units[0]) &&
                   read_unit(text, at + UNIT_ESCAPE_LENGTH, &units[1]) &&
                   cp_utf16_ends_pair(units[1]);
    size_t count = is_pair ? 2 : 1;
    struct escape escape = {.length = count * UNIT_ESCAPE_LENGTH};
    escape.byte_count = (size_t)(cp_utf16_to_utf8(units, count, escape.bytes) - escape.bytes);
    return escape;
}

/* How many bytes from `at` come before the next backslash, up to `limit`. */
static size_t plain_length(part text, size_t at, size_t limit)
{
    const char *backslash = memchr(text.start + at, '\\', limit);
    return backslash ? (size_t)(backslash - text.start) - at : limit;
}

static bool unescape(part written, cp_chars *out)
{
    out->count = 0;
    for (size_t at = 0; at < written.length;) {
        size_t plain = plain_length(written, at, written.length - at);
        if (!cp_chars_append(out, written.start + at, plain))
            return false;
        at += plain;
        if (at == written.length)
            break;
        struct escape escape = read_escape(written, at);
        if (!cp_chars_append(out, escape.bytes, escape.byte_count))
            return false;
        at += escape.length;
    }
    return true;
}

/* One place in a string, as written and as unescaped. */
struct position {
    size_t written, unescaped;
};

static size_t move_to(struct position *position, part written, size_t unescaped)
{
    while (position->unescaped < unescaped && position->written < written.length) {
        size_t limit = cp_min(unescaped - position->unescaped, written.length - position->written);
        size_t plain = plain_length(written, position->written, limit);
        struct escape step = plain ? (struct escape){.length = plain, .byte_count = plain}
                                   : read_escape(written, position->written);
        position->written += step.length;
        position->unescaped += step.byte_count;
    }
    return position->written;
}

static bool escape_replacement(struct cp_line_edits *edits, struct cp_line_edit *edit)
{
    const char *text = edits->texts.items + edit->text_start;
    size_t length = edit->text_end - edit->text_start;
    if (!memchr(text, '\\', length) && !memchr(text, '"', length))
        return true;
    json_t *string = json_stringn(text, length);
    CP_AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    edit->text_start = edits->texts.count;
    bool appended = quoted && cp_chars_append(&edits->texts, quoted + 1, strlen(quoted) - 2);
    edit->text_end = edits->texts.count;
    return appended;
}

/* ---- Finding strings and frames ---- */

static bool edit_text(struct cp_line_edits *edits, part text, size_t depth);

static bool edit_plain(struct cp_line_edits *edits, part text, size_t start, size_t end)
{
    part rest = {text.start + start, end - start};
    struct cp_frame_text frame;
    while (cp_frame_text_next(&rest, &frame)) {
        part location = edits->resolve(edits->context, &frame);
        size_t at = (size_t)(frame.location.start - text.start);
        struct cp_line_edit edit = {at, at + frame.location.length, edits->texts.count,
                                    edits->texts.count + location.length};
        if (location.length && !(cp_chars_append(&edits->texts, location.start, location.length) &&
                                 cp_vector_push(&edits->edits, edit)))
            return false;
    }
    return true;
}

static bool edit_string(struct cp_line_edits *edits, part text, size_t start, size_t end,
                        size_t depth)
{
    part written = {text.start + start, end - start};
    cp_chars *unescaped = &edits->unescaped[depth];
    size_t first = edits->edits.count;
    if (!memchr(written.start, ':', written.length))
        return true;
    if (!unescape(written, unescaped) ||
        !edit_text(edits, (part){unescaped->items, unescaped->count}, depth + 1))
        return false;

    struct position position = {0};
    for (size_t i = first; i < edits->edits.count; i++) {
        struct cp_line_edit *edit = &edits->edits.items[i];
        edit->start = start + move_to(&position, written, edit->start);
        edit->end = start + move_to(&position, written, edit->end);
        if (!escape_replacement(edits, edit))
            return false;
    }
    return true;
}

/* A quote opens a string where JSON or `key="value"` has one, and not in the middle of prose. */
static bool opens_string(part text, size_t floor, size_t quote)
{
    while (quote > floor && (text.start[quote - 1] == ' ' || text.start[quote - 1] == '\t'))
        quote--;
    return !quote ||
           (quote > floor && text.start[quote - 1] && strchr(":,[{=", text.start[quote - 1]));
}

/* The position of the next quote that is not escaped, or the text's length. */
static size_t find_quote(part text, size_t from)
{
    for (size_t at = from; at < text.length; at++) {
        const char *quote = memchr(text.start + at, '"', text.length - at);
        if (!quote)
            break;
        at = (size_t)(quote - text.start);
        size_t backslashes = 0;
        while (at - backslashes > from && text.start[at - backslashes - 1] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at;
    }
    return text.length;
}

static bool edit_text(struct cp_line_edits *edits, part text, size_t depth)
{
    size_t done = 0;
    for (size_t at = 0, quote;
         depth < CP_JSON_NESTING_MAX && (quote = find_quote(text, at)) < text.length;) {
        bool opens = opens_string(text, at, quote);
        at = quote + 1;
        if (!opens)
            continue;
        size_t end = find_quote(text, at);
        if (!edit_plain(edits, text, done, quote) || !edit_string(edits, text, at, end, depth))
            return false;
        done = end;
        at = end + 1;
    }
    return edit_plain(edits, text, done, text.length);
}

bool cp_line_edits_find(struct cp_line_edits *edits, part line)
{
    edits->edits.count = edits->texts.count = 0;
    return edit_text(edits, line, 0);
}
