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
    put(object, "steps", steps);
    return object;
}

char *root_phrase(const struct clrpeek_root *root)
{
    const char *name = root->name ? root->name : "without a name";
    switch (root->kind) {
    case CLRPEEK_ROOT_STATIC:
        return format_text("the static %s", name);
    case CLRPEEK_ROOT_THREAD_STATIC:
        return format_text("the thread static %s of thread %d", name, root->tid);
    case CLRPEEK_ROOT_HANDLE:
        return format_text("a GC handle (%s)", root->handle_kind ? root->handle_kind : "strong");
    case CLRPEEK_ROOT_FINALIZER:
        return format_text("the finalizer queue");
    case CLRPEEK_ROOT_STACK:
        if (root->frame && root->frame->method)
            return format_text("a variable of %s in thread %d", root->frame->method, root->tid);
        return format_text("the stack of thread %d", root->tid);
    default:
        return root->name ? format_text("the runtime (%s)", name) : format_text("the runtime");
    }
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
        line.remark = format_text("and %s more objects", count_text(step->repeat - 1).text);
    else if (step->repeat > 1)
        line.remark = format_text("%s times in a row", count_text(step->repeat).text);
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
    return root->flags & CLRPEEK_ROOT_CONSERVATIVE
               ? "  (conservative: it may only look like a reference)"
               : "";
}

void path_print(const struct clrpeek_path *path, int indent)
{
    size_t count = 0, width = 0;
    struct line *lines = allocate(path->step_count, sizeof(*lines));
    for (size_t i = 0; i < path->step_count; i += path->steps[i]->period) {
        lines[count] = line_for(path->steps + i);
        size_t length = strlen(lines[count++].field);
        width = length > width && length <= MAX_FIELD_WIDTH ? length : width;
    }

    printf("%*s", indent, "");
    print_root_title(path->root);
    print_styled(STYLE_FAINT, "%s", caveat_of(path->root));
    putchar('\n');
    for (struct line *line = lines; line < lines + count; line++) {
        print_styled(STYLE_FAINT, "%*s  %s  ", indent, "", line->address);
        print_styled(STYLE_LOCATION, "%-*s", (int)width, line->field);
        print_styled(STYLE_PLAIN, "%s%s", width || *line->field ? "  " : "", line->type);
        if (line->remark)
            print_styled(STYLE_EMPHASIS, "  (%s)", line->remark);
        putchar('\n');
        line_free(line);
    }
    free(lines);
}

void path_write_html(FILE *file, const struct clrpeek_path *path)
{
    const struct clrpeek_frame *frame = path->root->frame;
    char *phrase = root_phrase(path->root);
    fputs("<table class=path><caption>", file);
    html_text(file, "From %s%s", phrase, caveat_of(path->root));
    if (frame && frame->file)
        html_text(file, " at %s:%" PRIu32, frame->file, frame->line);
    fputs("</caption>\n", file);
    free(phrase);

    for (size_t i = 0; i < path->step_count; i += path->steps[i]->period) {
        struct line line = line_for(path->steps + i);
        fputs("<tr>", file);
        html_element(file, "td", "class=faint", "%s", line.address);
        html_element(file, "td", "class=field", "%s", line.field);
        fputs("<td class=name>", file);
        html_text(file, "%s ", line.type);
        if (line.remark)
            html_element(file, "em", "", "(%s)", line.remark);
        fputs("</td></tr>\n", file);
        line_free(&line);
    }
    fputs("</table>\n", file);
}
