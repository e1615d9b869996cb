#include "common/html.h"

#include <string.h>

#include "common/support.h"

static const char STYLE[] = {
#include "page.css.inc"
};

void html_begin(struct cp_sink *out, const char *title)
{
    cp_sink_put(out, "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
                     "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
                     "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                     "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n");
    cp_print_element(out, "title", "", "%s", title);
    cp_sink_printf(out, "\n<style>\n%s</style>\n<body>\n", STYLE);
}

void html_end(struct cp_sink *out)
{
    cp_sink_put(out, "</body>\n</html>\n");
}

void html_begin_printed(struct cp_sink *out)
{
    cp_sink_put(out, "<pre>");
    out->medium = CP_MEDIUM_PREFORMATTED;
}

void html_end_printed(struct cp_sink *out)
{
    out->medium = CP_MEDIUM_MARKUP;
    cp_sink_put(out, "</pre>\n");
}

/* Only a string can hold a "<", and without one nothing ends the element. */
static int write_data(const char *bytes, size_t size, void *out)
{
    for (const char *mark; (mark = memchr(bytes, '<', size));) {
        cp_sink_write(out, bytes, (size_t)(mark - bytes));
        cp_sink_put(out, "\\u003c");
        size -= (size_t)(mark + 1 - bytes);
        bytes = mark + 1;
    }
    cp_sink_write(out, bytes, size);
    return 0;
}

void html_data(struct cp_sink *out, const char *id, json_t *value)
{
    cp_sink_printf(out, "<script type=application/json id=%s>", id);
    if (json_dump_callback(value, write_data, out, JSON_COMPACT | JSON_ENSURE_ASCII) != 0)
        exit_without_memory();
    cp_sink_put(out, "</script>\n");
    json_decref(value);
}

void html_script(struct cp_sink *out, const char *source)
{
    cp_sink_printf(out, "<script>\n%s</script>\n", source);
}
