#include "heap/suspects.h"

#include "common/html.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/path_output.h"

static const char *no_suspect(const struct clrpeek_retained *retained)
{
    return retained->complete || retained->was_running
               ? "No leak suspect: nothing retains a large share of the live objects."
               : "No leak suspect was found, but one may lie in the missing part of the graph.";
}

static json_t *suspect_value(const struct clrpeek_suspect *suspect)
{
    char *description = format_text("%s %s", suspect->headline, suspect->explanation);
    json_t *object = json_object(), *point = json_object();
    put(object, "description", text_value(description));
    put(object, "type", text_value(suspect->type));
    put(object, "count", number_value(suspect->count));
    put(object, "object", address_value(suspect->object));
    put(object, "retained", number_value(suspect->retained));
    put(object, "holder", text_value(suspect->holder));
    put(object, "user_type", text_value(suspect->user_type));
    put(object, "user_type_count", nonzero_value(suspect->user_type_count));
    free(description);

    if (suspect->accumulation_object)
        put(point, "object", address_value(suspect->accumulation_object));
    put(point, "type", text_value(suspect->accumulation_type));
    put(point, "retained", number_value(suspect->accumulation_retained));
    put(object, "accumulation_point", point);
    if (suspect->content_type) {
        json_t *content = json_object();
        put(content, "type", text_value(suspect->content_type));
        put(content, "count", number_value(suspect->content_count));
        put(content, "retained", number_value(suspect->content_bytes));
        put(object, "content", content);
    }
    put(object, "path", suspect->path ? path_value(suspect->path) : NULL);
    return object;
}

json_t *suspects_value(const struct clrpeek_retained *retained)
{
    json_t *list = json_array();
    for (size_t i = 0; i < retained->suspect_count; i++)
        json_array_append_new(list, suspect_value(retained->suspects[i]));
    return list;
}

void suspects_print(struct cp_sink *out, const struct clrpeek_retained *retained)
{
    if (!retained->suspect_count)
        cp_print(out, "\n%s\n", no_suspect(retained));
    for (size_t i = 0; i < retained->suspect_count; i++) {
        const struct clrpeek_suspect *suspect = retained->suspects[i];
        cp_print(out, "\n");
        print_styled(out, STYLE_ALERT, "Suspect %zu: ", i + 1);
        print_styled(out, STYLE_HEADING, "%s", suspect->headline);
        cp_print(out, "\n");
        cp_print(out, "  %s\n", suspect->explanation);
        if (suspect->path)
            path_print(out, suspect->path, 2);
    }
}

void suspects_write_html(struct cp_sink *out, const struct clrpeek_retained *retained)
{
    if (!retained->suspect_count)
        cp_print_element(out, "p", "", "%s", no_suspect(retained));
    for (size_t i = 0; i < retained->suspect_count; i++) {
        const struct clrpeek_suspect *suspect = retained->suspects[i];
        cp_sink_put(out, "<article class=suspect>");
        cp_print_element(out, "h3", "", "%zu. %s", i + 1, suspect->headline);
        cp_print_element(out, "p", "", "%s", suspect->explanation);
        if (suspect->path)
            path_write_html(out, suspect->path);
        cp_sink_put(out, "</article>\n");
    }
}
