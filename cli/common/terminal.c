#include "common/terminal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "common/support.h"

struct cp_sink terminal_open(void)
{
    setvbuf(stderr, NULL, _IOLBF, 0);
    const char *no_colour = getenv("NO_COLOR");
    const char *kind = getenv("TERM");
    bool coloured =
        isatty(STDOUT_FILENO) && !(no_colour && *no_colour) && !(kind && strcmp(kind, "dumb") == 0);
    return cp_sink_to_stream(stdout, coloured ? CP_MEDIUM_COLOURED : CP_MEDIUM_TEXT);
}

int terminal_flush(void)
{
    static int failure;
    if ((fflush(stdout) != 0 || ferror(stdout)) && !failure)
        failure = errno;
    return failure;
}

char *escape_text(const char *text)
{
    struct cp_sink escaped = cp_sink_to_memory(CP_MEDIUM_TEXT);
    cp_print(&escaped, "%s", text);
    return required(cp_sink_take(&escaped));
}

size_t escaped_width(const char *escaped)
{
    size_t width = 0;
    for (size_t size; *escaped; escaped += size ?: 1) {
        uint32_t character = (unsigned char)*escaped;
        size = character < 0x80 ? 1 : cp_utf8_decode(escaped, &character);
        int columns = size > 1 ? wcwidth((wchar_t)character) : 1;
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

void print_styled(struct cp_sink *out, enum style style, const char *format, ...)
{
    static const struct {
        const char *colour, *span;
    } marks[] = {
        [STYLE_HEADING] = {"\033[1m", "<span class=heading>"},
        [STYLE_FAINT] = {"\033[2m", "<span class=faint>"},
        [STYLE_EMPHASIS] = {"\033[33m", "<span class=emphasis>"},
        [STYLE_LOCATION] = {"\033[36m", "<span class=location>"},
        [STYLE_ALERT] = {"\033[1;31m", "<span class=alert>"},
    };
    bool in_page = out->medium == CP_MEDIUM_PREFORMATTED;
    bool is_marked = style != STYLE_PLAIN && (in_page || out->medium == CP_MEDIUM_COLOURED);
    if (is_marked)
        cp_sink_put(out, in_page ? marks[style].span : marks[style].colour);
    va_list arguments;
    va_start(arguments, format);
    cp_vprint(out, format, arguments);
    va_end(arguments);
    if (is_marked)
        cp_sink_put(out, in_page ? "</span>" : "\033[0m");
}

CP_PRINTF(2, 0) static void report(const char *prefix, const char *format, va_list arguments)
{
    terminal_flush();
    struct cp_sink errors = cp_sink_to_stream(stderr, CP_MEDIUM_TEXT);
    cp_sink_put(&errors, prefix);
    cp_vprint(&errors, format, arguments);
    cp_sink_put(&errors, "\n");
    if (errors.failure)
        exit_without_memory();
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

void report_warnings(const char *const *texts, size_t count,
                     const struct clrpeek_diagnostic *const *diagnostics, size_t diagnostic_count)
{
    const char *note = "";
    for (size_t i = 0; i < diagnostic_count; i++) {
        if (strcmp(diagnostics[i]->code, "package_lines_missing") == 0)
            note = diagnostics[i]->text;
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(texts[i], note) == 0)
            report_prefixed("clrpeek: note: ", "%s", note);
        else
            report_warning("%s", texts[i]);
    }
}
