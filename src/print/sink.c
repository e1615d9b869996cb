/* Where bytes go, and how text is escaped on its way there. */
#include <errno.h>
#include <string.h>

#include "print/print.h"

enum {
    FLUSH_SIZE = 32 * 1024,
    /* Most formatted text is shorter, and needs no allocation. */
    SHORT_TEXT = 512,
};

static void flush(struct cp_sink *sink)
{
    for (size_t done = 0; done < sink->length && !sink->failure;) {
        ssize_t count = write(sink->fd, sink->buffer + done, sink->length - done);
        if (count < 0 && errno != EINTR)
            sink->failure = errno;
        done += count > 0 ? (size_t)count : 0;
    }
    sink->length = 0;
}

void *cp_sink_require(struct cp_sink *sink, void *memory)
{
    if (!memory && !sink->failure)
        sink->failure = ENOMEM;
    return memory;
}

void cp_sink_write(struct cp_sink *sink, const void *bytes, size_t size)
{
    if (sink->failure || !size)
        return;
    if (sink->stream) {
        fwrite_unlocked(bytes, 1, size, sink->stream);
        return;
    }
    if (size > sink->capacity - sink->length) {
        size_t capacity = 2 * sink->capacity + size;
        char *larger = cp_sink_require(sink, realloc(sink->buffer, capacity));
        if (!larger)
            return;
        sink->buffer = larger;
        sink->capacity = capacity;
    }
    memcpy(sink->buffer + sink->length, bytes, size);
    sink->length += size;
    if (sink->fd >= 0 && sink->length >= FLUSH_SIZE)
        flush(sink);
}

void cp_sink_put(struct cp_sink *sink, const char *text)
{
    cp_sink_write(sink, text, strlen(text));
}

int cp_sink_finish(struct cp_sink *sink)
{
    if (sink->fd >= 0)
        flush(sink);
    free(sink->buffer);
    sink->buffer = NULL;
    sink->length = sink->capacity = 0;
    return sink->failure;
}

char *cp_sink_take(struct cp_sink *sink)
{
    cp_sink_write(sink, "", 1);
    char *text = sink->failure ? NULL : sink->buffer;
    if (text)
        sink->buffer = NULL;
    cp_sink_finish(sink);
    return text;
}

/* Gives `room` or, for a longer text, memory that the caller frees. NULL after a failure. */
CP_PRINTF(3, 0)
static char *expand(struct cp_sink *sink, char room[SHORT_TEXT], const char *format,
                    va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *text = room;
    int length = vsnprintf(room, SHORT_TEXT, format, arguments);
    if ((length < 0 || length >= SHORT_TEXT) && vasprintf(&text, format, again) < 0)
        text = NULL;
    va_end(again);
    return cp_sink_require(sink, text);
}

void cp_sink_printf(struct cp_sink *sink, const char *format, ...)
{
    char room[SHORT_TEXT];
    va_list arguments;
    va_start(arguments, format);
    char *text = expand(sink, room, format, arguments);
    va_end(arguments);
    if (text)
        cp_sink_put(sink, text);
    if (text != room)
        free(text);
}

/* ---- Escaping ---- */

static bool acts_in_markup(char byte)
{
    return byte == '<' || byte == '>' || byte == '&' || byte == '"' || byte == '\'';
}

/* `size` is 0 for an invalid byte. */
static void write_escape(struct cp_sink *out, const char *text, size_t size, uint32_t character)
{
    if (size > 1)
        cp_sink_printf(out, "\\u%04x", character);
    else if (*text == '\n')
        cp_sink_put(out, "\\n");
    else if (*text == '\r')
        cp_sink_put(out, "\\r");
    else if (*text == '\t')
        cp_sink_put(out, "\\t");
    else
        cp_sink_printf(out, "\\x%02x", (uint8_t)*text);
}

/* Gives the number of bytes that it used. */
static size_t write_character(struct cp_sink *out, const char *text, bool is_markup)
{
    uint32_t character;
    size_t size = cp_utf8_decode(text, &character);
    bool is_unsafe = !size || cp_acts_on_terminal(character);
    /* XML does not allow the last two characters of the basic plane. */
    bool is_forbidden = is_markup && (character | 1) == 0xffff;
    if (is_unsafe && out->medium != CP_MEDIUM_MARKUP)
        write_escape(out, text, size, character);
    else if (is_unsafe || is_forbidden)
        cp_sink_put(out, "&#xfffd;");
    else if (is_markup && acts_in_markup(*text))
        cp_sink_printf(out, "&#%d;", *text);
    else
        cp_sink_write(out, text, size);
    return size ? size : 1;
}

static bool is_printable(char byte)
{
    return byte >= ' ' && byte <= '~';
}

/* How many bytes can be written as they are. Nearly all output passes through these loops. */
static size_t count_plain(const char *text, bool is_markup)
{
    size_t count = 0;
    while (is_markup && is_printable(text[count]) && !acts_in_markup(text[count]))
        count++;
    while (!is_markup && is_printable(text[count]))
        count++;
    return count;
}

static void write_escaped(struct cp_sink *out, const char *text)
{
    bool is_markup = out->medium == CP_MEDIUM_MARKUP || out->medium == CP_MEDIUM_PREFORMATTED;
    while (*text) {
        size_t plain = count_plain(text, is_markup);
        cp_sink_write(out, text, plain);
        text += plain;
        if (*text)
            text += write_character(out, text, is_markup);
    }
}

void cp_vprint(struct cp_sink *out, const char *format, va_list arguments)
{
    size_t leading = strspn(format, "\n"), trailing = 0;
    cp_sink_write(out, format, leading);
    if (!format[leading])
        return;
    const char *end = format + strlen(format);
    while (*(end - trailing - 1) == '\n')
        trailing++;
    void (*write_text)(struct cp_sink *, const char *) =
        out->medium == CP_MEDIUM_RAW ? cp_sink_put : write_escaped;
    if (!trailing && !strchr(format, '%')) {
        write_text(out, format + leading);
        return;
    }

    char room[SHORT_TEXT];
    char *text = expand(out, room, format, arguments);
    if (!text)
        return;
    size_t length = strlen(text);
    if (length >= leading + trailing)
        text[length - trailing] = '\0';
    write_text(out, text + leading);
    cp_sink_write(out, end - trailing, trailing);
    if (text != room)
        free(text);
}

void cp_print(struct cp_sink *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    cp_vprint(out, format, arguments);
    va_end(arguments);
}

void cp_print_element(struct cp_sink *out, const char *tag, const char *attributes,
                      const char *format, ...)
{
    cp_sink_printf(out, "<%s%s%s>", tag, *attributes ? " " : "", attributes);
    va_list arguments;
    va_start(arguments, format);
    cp_vprint(out, format, arguments);
    va_end(arguments);
    cp_sink_printf(out, "</%s>", tag);
}
