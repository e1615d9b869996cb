#include "common/support.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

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

char *required(char *text)
{
    if (!text)
        exit_without_memory();
    return text;
}

int compare_optional(const char *a, const char *b)
{
    if (a == b)
        return 0;
    return a && b ? strcmp(a, b) : compare_numbers(a != NULL, b != NULL);
}
