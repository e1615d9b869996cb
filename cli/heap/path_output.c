#include "heap/path_output.h"

#include <inttypes.h>
#include <string.h>

#include "common/html.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/root_output.h"

enum {
    MAX_FIELD_WIDTH = 28
};

static json_t *step_value(const struct clrpeek_step *step)
{
    static const char *const ways[] = {
        [CLRPEEK_STEP_DEPENDENT] = "dependent-handle",
        [CLRPEEK_STEP_LOADER] = "collectible-type",
    };
    json_t *object = json_object();
    put(object, "object", address_value(step->object));
    put(object, "type", text_value(step->type));
    put(object, "size", number_value(step->size));
    put(object, "field", text_value(step->field));
    put(object, "through", step->kind < COUNT_OF(ways) ? text_value(ways[step->kind]) : NULL);
    put(object, "omitted", flag_value(step->kind == CLRPEEK_STEP_OMITTED));
    if (step->repeat > 1) {
        put(object, "repeat", number_value(step->repeat));
        put(object, "period", number_value(step->period));
    }
    return object;
}

json_t *path_value(const struct clrpeek_path *path)
{
    json_t *object = json_object(), *steps = json_array();
    for (size_t i = 0; i < path->step_count; i++)
        json_array_append_new(steps, step_value(path->steps[i]));
    put(object, "count", number_value(path->count));
    put(object, "bytes", number_value(path->bytes));
    put(object, "length", number_value(path->length));
    put(object, "root", root_value(path->root));
    put(object, "slots", path->slot_count > 1 ? number_value(path->slot_count) : NULL);
    put(object, "steps", steps);
    return object;
}

/* ---- For people ---- */

/* One step, or one folded run. */
struct line {
    char *address, *field, *type, *remark;
};

static char *field_text(const struct clrpeek_step *step)
{
    switch (step->kind) {
    case CLRPEEK_STEP_FIELD:
        if (!step->field)
            return format_text("(various)");
        bool is_member = !strchr("[+", step->field[0]) && !strchr(step->field, ' ');
        return format_text("%s%s", is_member ? "." : "", step->field);
    case CLRPEEK_STEP_DEPENDENT:
        return format_text("(dependent handle)");
    case CLRPEEK_STEP_LOADER:
        return format_text("(collectible type)");
    default:
        return format_text("%s", "");
    }
}

static struct line line_for(const struct clrpeek_step *const *steps)
{
    const struct clrpeek_step *step = steps[0];
    struct line line = {format_text("0x%" PRIx64, step->object), field_text(step),
                        format_text("%s", step->type), NULL};
    for (uint32_t i = 1; i < step->period; i++) {
        char *before = line.type, *field = field_text(steps[i]);
        line.type = format_text("%s, then %s %s", before, field, steps[i]->type);
        free(before);
        free(field);
    }
    if (step->kind == CLRPEEK_STEP_OMITTED)
        line.remark = format_text("and %s more objects", cp_count_text(step->repeat - 1).text);
    else if (step->repeat > 1)
        line.remark = format_text("%s times in a row", cp_count_text(step->repeat).text);
    return line;
}

static void line_free(struct line *line)
{
    free(line->address);
    free(line->field);
    free(line->type);
    free(line->remark);
}

static const char *caveat_of(const struct clrpeek_root *root)
{
    if (root->flags & CLRPEEK_ROOT_UNCERTAIN)
        return "  (uncertain: native code may have released it)";
    return root->flags & CLRPEEK_ROOT_CONSERVATIVE
               ? "  (conservative: it may only look like a reference)"
               : "";
}

void path_print(struct cp_sink *out, const struct clrpeek_path *path, int indent)
{
    size_t count = 0, width = 0;
    struct line *lines = allocate(path->step_count, sizeof(*lines));
    for (size_t i = 0; i < path->step_count; i += path->steps[i]->period) {
        lines[count] = line_for(path->steps + i);
        size_t length = strlen(lines[count++].field);
        width = length > width && length <= MAX_FIELD_WIDTH ? length : width;
    }

    cp_print(out, "%*s", indent, "");
    print_root_title(out, path->root);
    print_styled(out, STYLE_FAINT, "%s", caveat_of(path->root));
    if (path->slot_count > 1)
        print_styled(out, STYLE_FAINT, "  (in %s slots)", cp_count_text(path->slot_count).text);
    cp_print(out, "\n");
    for (struct line *line = lines; line < lines + count; line++) {
        print_styled(out, STYLE_FAINT, "%*s  %s  ", indent, "", line->address);
        print_styled(out, STYLE_LOCATION, "%-*s", (int)width, line->field);
        cp_print(out, "%s%s", width || *line->field ? "  " : "", line->type);
        if (line->remark)
            print_styled(out, STYLE_EMPHASIS, "  (%s)", line->remark);
        cp_print(out, "\n");
        line_free(line);
    }
    free(lines);
}

void path_write_html(struct cp_sink *out, const struct clrpeek_path *path)
{
    const struct clrpeek_frame *frame = path->root->frame;
    char *phrase = required(cp_root_words(path->root));
    cp_sink_put(out, "<table class=path><caption>");
    cp_print(out, "From %s%s", phrase, caveat_of(path->root));
    if (frame && frame->file)
        cp_print(out, " at %s:%" PRIu32, frame->file, frame->line);
    if (frame && frame->file && frame->line_problem)
        cp_print(out, " (uncertain line)");
    cp_sink_put(out, "</caption>\n");
    free(phrase);

    for (size_t i = 0; i < path->step_count; i += path->steps[i]->period) {
        struct line line = line_for(path->steps + i);
        cp_sink_put(out, "<tr>");
        cp_print_element(out, "td", "class=faint", "%s", line.address);
        cp_print_element(out, "td", "class=field", "%s", line.field);
        cp_sink_put(out, "<td class=name>");
        cp_print(out, "%s ", line.type);
        if (line.remark)
            cp_print_element(out, "em", "", "(%s)", line.remark);
        cp_sink_put(out, "</td></tr>\n");
        line_free(&line);
    }
    cp_sink_put(out, "</table>\n");
}
