#include "common/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/support.h"
#include "common/utf8.h"

static bool coloured;

static struct {
    FILE *real_stdout; /* NULL unless output is being kept */
    char *text;
} capture;

void terminal_init(void)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    const char *no_colour = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    coloured =
        isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && !(kind && strcmp(kind, "dumb") == 0);
}

int terminal_flush(void)
{
    static int failure;
    if ((fflush(stdout) != 0 || ferror(stdout)) && !failure)
        failure = errno;
    return failure;
}

bool acts_on_terminal(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void write_escaped(FILE *stream, const char *text)
{
    while (*text) {
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] <= '~')
            plain++;
        if (plain) {
            fwrite_unlocked(text, 1, plain, stream);
            text += plain;
            continue;
        }
        uint32_t character;
        size_t size = utf8_decode(text, &character);
        if (size && !acts_on_terminal(character))
            fwrite_unlocked(text, 1, size, stream);
        else if (size > 1)
            fprintf(stream, "\\u%04x", character);
        else if (*text == '\n' || *text == '\r' || *text == '\t')
            fprintf(stream, "\\%c", *text == '\n' ? 'n' : *text == '\r' ? 'r' : 't');
        else
            fprintf(stream, "\\x%02x", (uint8_t)*text);
        text += size ? size : 1;
    }
}

char *escape_text(const char *text)
{
    char *escaped;
    FILE *stream = open_text_stream(&escaped);
    write_escaped(stream, text);
    fclose(stream);
    return escaped;
}

__attribute__((format(printf, 2, 0))) static void write_formatted(FILE *stream, const char *format,
                                                                  va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        exit_without_memory();
    write_escaped(stream, text);
    free(text);
}

void print_styled(enum style style, const char *format, ...)
{
    static const char *const codes[] = {
        [STYLE_HEADING] = "1",   [STYLE_FAINT] = "2",    [STYLE_EMPHASIS] = "33",
        [STYLE_LOCATION] = "36", [STYLE_ALERT] = "1;31",
    };
    bool painted = coloured && style != STYLE_PLAIN;
    if (capture.real_stdout)
        printf(STYLE_MARK "%d", style);
    else if (painted)
        printf("\033[%sm", codes[style]);
    va_list arguments;
    va_start(arguments, format);
    write_formatted(stdout, format, arguments);
    va_end(arguments);
    if (capture.real_stdout)
        printf(STYLE_MARK "%d", STYLE_PLAIN);
    else if (painted)
        fputs("\033[0m", stdout);
}

/* glibc documents that stdout is a variable like any other. */
void terminal_capture_begin(void)
{
    FILE *memory = open_text_stream(&capture.text);
    capture.real_stdout = stdout;
    stdout = memory;
}

char *terminal_capture_end(void)
{
    FILE *memory = stdout;
    stdout = capture.real_stdout;
    capture.real_stdout = NULL;
    fclose(memory);
    return capture.text;
}

__attribute__((format(printf, 2, 0))) static void report(const char *prefix, const char *format,
                                                         va_list arguments)
{
    terminal_flush();
    fputs(prefix, stderr);
    write_formatted(stderr, format, arguments);
    fputc('\n', stderr);
}

void report_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("clrpeek: ", format, arguments);
    va_end(arguments);
}

void report_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("clrpeek: warning: ", format, arguments);
    va_end(arguments);
}

void report_prefixed(const char *prefix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(prefix, format, arguments);
    va_end(arguments);
}

struct short_text count_text(uint64_t count)
{
    struct short_text digits, grouped = {0};
    int length = snprintf(digits.text, sizeof(digits.text), "%" PRIu64, count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            grouped.text[to++] = ',';
        grouped.text[to++] = digits.text[from];
    }
    return grouped;
}

struct short_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    struct short_text size;
    snprintf(size.text, sizeof(size.text), "%.*f %s", unit ? 1 : 0, amount, units[unit]);
    return size;
}
