#include "common/html.h"

#include <stdarg.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "common/utf8.h"

static const char STYLE[] = {
#include "page.css.inc"
};

void html_begin(FILE *file, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
          "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
          file);
    html_element(file, "title", "", "%s", title);
    fprintf(file, "\n<style>\n%s</style>\n<body>\n", STYLE);
}

void html_end(FILE *file)
{
    fputs("</body>\n</html>\n", file);
}

__attribute__((format(printf, 2, 0))) static void write_text(FILE *file, const char *format,
                                                             va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        exit_without_memory();
    for (const char *next = text; *next;) {
        uint32_t character;
        size_t size = utf8_decode(next, &character);
        /* XML does not allow the last two characters of the basic plane. */
        if (!size || acts_on_terminal(character) || (character | 1) == 0xffff)
            fputs("&#xfffd;", file);
        else if (strchr("<>&\"'", *next))
            fprintf(file, "&#%d;", *next);
        else
            fwrite_unlocked(next, 1, size, file);
        next += size ? size : 1;
    }
    free(text);
}

void html_text(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_text(file, format, arguments);
    va_end(arguments);
}

void html_element(FILE *file, const char *tag, const char *attributes, const char *format, ...)
{
    fprintf(file, "<%s%s%s>", tag, *attributes ? " " : "", attributes);
    va_list arguments;
    va_start(arguments, format);
    write_text(file, format, arguments);
    va_end(arguments);
    fprintf(file, "</%s>", tag);
}

void html_printed(FILE *file, const char *printed)
{
    static const char *const tags[] = {
        [STYLE_HEADING] = "class=heading",   [STYLE_FAINT] = "class=faint",
        [STYLE_EMPHASIS] = "class=emphasis", [STYLE_LOCATION] = "class=location",
        [STYLE_ALERT] = "class=alert",
    };
    fputs("<pre>", file);
    for (size_t style = STYLE_PLAIN; *printed;) {
        int length = (int)strcspn(printed, STYLE_MARK "\n");
        if (length && style != STYLE_PLAIN && style < COUNT_OF(tags))
            html_element(file, "span", tags[style], "%.*s", length, printed);
        else
            html_text(file, "%.*s", length, printed);
        printed += length;
        if (*printed == '\n')
            putc_unlocked(*printed++, file);
        else if (*printed && *++printed)
            style = (size_t)(*printed++ - '0');
    }
    fputs("</pre>\n", file);
}

void html_data(FILE *file, const char *id, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!text)
        exit_without_memory();
    fprintf(file, "<script type=application/json id=%s>", id);
    /* Only a string can hold a "<", and without one nothing ends the element. */
    for (const char *next = text; *next; next++) {
        if (*next == '<')
            fputs("\\u003c", file);
        else
            putc_unlocked(*next, file);
    }
    fputs("</script>\n", file);
    free(text);
    json_decref(value);
}

void html_script(FILE *file, const char *source)
{
    fprintf(file, "<script>\n%s</script>\n", source);
}
