#include "common/support.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/command.h"

void exit_without_memory(void)
{
    fputs("clrpeek: out of memory\n", stderr);
    exit(EXIT_NO_ANSWER);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        exit_without_memory();
    return memory;
}

void *reallocate(void *old, size_t count, size_t size)
{
    void *memory = reallocarray(old, count ? count : 1, size);
    if (!memory)
        exit_without_memory();
    return memory;
}

char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        exit_without_memory();
    return text;
}

struct text_stream {
    char **text;
    size_t length, capacity;
};

static ssize_t append_to_text(void *cookie, const char *bytes, size_t size)
{
    struct text_stream *stream = cookie;
    if (stream->length + size >= stream->capacity) {
        stream->capacity = 2 * stream->length + size + 1;
        *stream->text = reallocate(*stream->text, stream->capacity, 1);
    }
    memcpy(*stream->text + stream->length, bytes, size);
    stream->length += size;
    (*stream->text)[stream->length] = '\0';
    return (ssize_t)size;
}

static int close_text(void *cookie)
{
    free(cookie);
    return 0;
}

/* open_memstream() drops text without a word when memory runs out. */
FILE *open_text_stream(char **text)
{
    struct text_stream *stream = allocate(1, sizeof(*stream));
    stream->text = text;
    *text = allocate(1, 1);
    FILE *file = fopencookie(stream, "w",
                             (cookie_io_functions_t){.write = append_to_text, .close = close_text});
    if (!file)
        exit_without_memory();
    return file;
}

int compare_optional(const char *a, const char *b)
{
    if (a == b)
        return 0;
    return a && b ? strcmp(a, b) : compare_numbers(a != NULL, b != NULL);
}
