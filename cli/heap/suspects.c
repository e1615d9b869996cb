#include "heap/suspects.h"

#include <inttypes.h>

#include "common/html.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/path_output.h"

static const char NO_SUSPECT[] =
    "No leak suspect: nothing retains a large share of the live objects.";

char *suspect_headline(const struct clrpeek_retained *retained,
                       const struct clrpeek_suspect *suspect)
{
    const struct clrpeek_path *path = suspect->path;
    char *holder = root_phrase(path->root), *subject;
    if (suspect->count == 1)
        subject = format_text("One %s, reached from %s, retains", suspect->type, holder);
    else
        subject = format_text("%s instances of %s, %s reached from %s, retain",
                              count_text(suspect->count).text, suspect->type,
                              path->count == suspect->count ? "all" : count_text(path->count).text,
                              holder);
    char *sentence =
        format_text("%s %s (%.0f%% of the live heap).", subject, size_text(suspect->retained).text,
                    percent(suspect->retained, retained->live_bytes));
    free(holder);
    free(subject);
    return sentence;
}

static char *place_of(const struct clrpeek_suspect *suspect)
{
    if (!suspect->accumulation_object)
        return format_text("No one object owns them: each is a root, or is held in several ways.");
    if (suspect->accumulation_object == suspect->object)
        return format_text("The memory piles up in that object itself.");
    return format_text("The memory piles up in the %s at 0x%" PRIx64 ".",
                       suspect->accumulation_type, suspect->accumulation_object);
}

/* Where the memory piles up, and what it is. */
static char *explanation_of(const struct clrpeek_suspect *suspect)
{
    char *place = place_of(suspect);
    if (!suspect->content_type)
        return place;
    char *sentences = format_text(
        "%s Under %s, %s instance%s of %s retain%s %s.", place,
        suspect->accumulation_object ? "it" : "them", count_text(suspect->content_count).text,
        plural(suspect->content_count), suspect->content_type,
        suspect->content_count == 1 ? "s" : "", size_text(suspect->content_bytes).text);
    free(place);
    return sentences;
}

static json_t *suspect_value(const struct clrpeek_retained *retained,
                             const struct clrpeek_suspect *suspect)
{
    char *headline = suspect_headline(retained, suspect), *explanation = explanation_of(suspect);
    char *description = format_text("%s %s", headline, explanation);
    json_t *object = json_object(), *point = json_object();
    put(object, "description", text_value(description));
    put(object, "type", text_value(suspect->type));
    put(object, "count", number_value(suspect->count));
    put(object, "object", address_value(suspect->object));
    put(object, "retained", number_value(suspect->retained));
    free(headline);
    free(explanation);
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
    put(object, "path", path_value(suspect->path));
    return object;
}

json_t *suspects_value(const struct clrpeek_retained *retained)
{
    json_t *list = json_array();
    for (size_t i = 0; i < retained->suspect_count; i++)
        json_array_append_new(list, suspect_value(retained, retained->suspects[i]));
    return list;
}

void suspects_print(const struct clrpeek_retained *retained)
{
    if (!retained->suspect_count)
        printf("\n%s\n", NO_SUSPECT);
    for (size_t i = 0; i < retained->suspect_count; i++) {
        const struct clrpeek_suspect *suspect = retained->suspects[i];
        char *headline = suspect_headline(retained, suspect),
             *explanation = explanation_of(suspect);
        putchar('\n');
        print_styled(STYLE_ALERT, "Suspect %zu: ", i + 1);
        print_styled(STYLE_HEADING, "%s", headline);
        putchar('\n');
        print_styled(STYLE_PLAIN, "  %s", explanation);
        putchar('\n');
        path_print(suspect->path, 2);
        free(headline);
        free(explanation);
    }
}

void suspects_write_html(FILE *file, const struct clrpeek_retained *retained)
{
    if (!retained->suspect_count)
        html_element(file, "p", "", "%s", NO_SUSPECT);
    for (size_t i = 0; i < retained->suspect_count; i++) {
        const struct clrpeek_suspect *suspect = retained->suspects[i];
        char *headline = suspect_headline(retained, suspect),
             *explanation = explanation_of(suspect);
        fputs("<article class=suspect>", file);
        html_element(file, "h3", "", "%zu. %s", i + 1, headline);
        html_element(file, "p", "", "%s", explanation);
        path_write_html(file, suspect->path);
        fputs("</article>\n", file);
        free(headline);
        free(explanation);
    }
}
