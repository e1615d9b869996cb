/* A flame graph as one SVG file. It is a whole picture without its script, which adds zoom and
 * search. A box is a method, and its tooltip has the lines. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/html.h"
#include "common/support.h"
#include "common/terminal.h"
#include "profile/profile_formats.h"

static const char STYLE[] = {
#include "flame.css.inc"
};
static const char SCRIPT[] = {
#include "flame.js.inc"
};

enum {
    ROW = 18,
    HEADER_HEIGHT = 112,
    /* A box needs this share of the samples, and to be among this many. */
    SMALLEST_SHARE = 10 * 1000,
    BOX_MAX = 50 * 1000,
    TOOLTIP_LINES = 5,
    WARNINGS_SHOWN = 5,
    SHADES = 4,
};

/* Both kinds of record are linked by index, and 0 ends a list. */
struct box {
    const char *name;
    uint64_t samples, start;
    uint32_t parent, first_child, next_sibling, first_line;
    uint32_t depth;
    uint32_t kind;
};

struct line {
    uint32_t location, next;
    uint64_t samples;
};

struct graph {
    const struct clrpeek_profile *profile;
    struct box *boxes; /* each after its parent */
    struct line *lines;
    uint32_t box_count, line_count;
};

/* Makes room for one more. The capacity is the next power of two. */
static void *with_room(void *items, uint32_t count, size_t size)
{
    return count & (count - 1) ? items : reallocate(items, 2 * (size_t)count, size);
}

static uint32_t enter(struct graph *graph, uint32_t parent, const char *name, uint32_t kind)
{
    uint32_t child = graph->boxes[parent].first_child;
    while (child && graph->boxes[child].name != name)
        child = graph->boxes[child].next_sibling;
    if (child)
        return child;
    graph->boxes = with_room(graph->boxes, graph->box_count, sizeof(struct box));
    struct box *above = &graph->boxes[parent];
    graph->boxes[graph->box_count] = (struct box){.name = name,
                                                  .parent = parent,
                                                  .next_sibling = above->first_child,
                                                  .depth = above->depth + 1,
                                                  .kind = kind};
    return above->first_child = graph->box_count++;
}

static void count_line(struct graph *graph, struct box *box, uint32_t location, uint64_t samples)
{
    uint32_t line = box->first_line;
    while (line && graph->lines[line].location != location)
        line = graph->lines[line].next;
    if (!line) {
        graph->lines = with_room(graph->lines, graph->line_count, sizeof(struct line));
        graph->lines[graph->line_count] = (struct line){location, box->first_line, 0};
        line = box->first_line = graph->line_count++;
    }
    graph->lines[line].samples += samples;
}

static void add_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct graph *graph = context;
    uint32_t box = 0;
    graph->boxes[box].samples += stack->samples;
    if (stack->thread) {
        box = enter(graph, box, stack->thread, UINT32_MAX);
        graph->boxes[box].samples += stack->samples;
    }
    for (size_t i = stack->location_count; i-- > 0;) {
        const struct clrpeek_location *location = stack->locations[i];
        box = enter(graph, box, location->function->name, location->function->kind);
        graph->boxes[box].samples += stack->samples;
        if (location->file)
            count_line(graph, &graph->boxes[box], location->index, stack->samples);
    }
}

static int compare_places(const void *a, const void *b)
{
    const struct box *left = *(struct box *const *)a, *right = *(struct box *const *)b;
    int order = compare_numbers(left->depth, right->depth);
    order = order ? order : compare_numbers(left->parent, right->parent);
    order = order ? order : compare_numbers(right->samples, left->samples);
    return order ? order : strcmp(left->name, right->name);
}

/* Lists the boxes that are wide enough to draw, row by row, with the widest of a family first. */
static size_t lay_out(struct graph *graph, struct box **shown)
{
    size_t count = 0;
    for (uint64_t share = SMALLEST_SHARE; !count || (count > BOX_MAX && share); share /= 2) {
        count = 1;
        shown[0] = graph->boxes;
        for (uint32_t i = 1; i < graph->box_count; i++) {
            if (graph->boxes[i].samples * share >= graph->boxes->samples)
                shown[count++] = &graph->boxes[i];
        }
    }
    qsort(shown, count, sizeof(struct box *), compare_places);
    for (size_t i = 1; i < count; i++) {
        const struct box *before = shown[i - 1];
        shown[i]->start = i > 1 && before->parent == shown[i]->parent
                              ? before->start + before->samples
                              : graph->boxes[shown[i]->parent].start;
    }
    return count;
}

/* Uses up the counts of the lines that it writes. */
static void write_hottest_lines(FILE *file, const struct graph *graph, const struct box *box)
{
    for (int written = 0; written < TOOLTIP_LINES; written++) {
        struct line *best = graph->lines;
        for (uint32_t i = box->first_line; i; i = graph->lines[i].next)
            best = graph->lines[i].samples > best->samples ? &graph->lines[i] : best;
        if (!best->samples)
            return;
        const struct clrpeek_location *location = graph->profile->locations[best->location];
        fputc('\n', file);
        html_text(file, "%s:%" PRIu32 " %.0f%%", source_file_name(location->file), location->line,
                  percent(best->samples, box->samples));
        best->samples = 0;
    }
}

static const char *class_of(uint32_t kind)
{
    static const char *const classes[] = {
        [CLRPEEK_FUNCTION_MANAGED] = "managed", [CLRPEEK_FUNCTION_NATIVE] = "native",
        [CLRPEEK_FUNCTION_RUNTIME] = "runtime", [CLRPEEK_FUNCTION_KERNEL] = "kernel",
        [CLRPEEK_FUNCTION_GAP] = "unknown",
    };
    return kind < COUNT_OF(classes) ? classes[kind] : "group";
}

/* An inner svg element clips its text, whatever its width becomes. */
static void write_box(FILE *file, const struct graph *graph, const struct box *box)
{
    uint64_t total = graph->boxes->samples;
    unsigned shade = 0;
    for (const char *letter = box->name; *letter; letter++)
        shade += (unsigned char)*letter;
    fprintf(file,
            "<svg class='%s s%u' x='%.4f%%' y='%" PRIu32 "' width='%.4f%%' height='%d' "
            "data-start='%" PRIu64 "' data-samples='%" PRIu64 "'><title>",
            class_of(box->kind), shade % SHADES, percent(box->start, total), box->depth * ROW,
            total ? percent(box->samples, total) : 100, ROW - 1, box->start, box->samples);
    html_text(file, "%s", box->name);
    fprintf(file, "\n%s sample%s, %.2f%%", count_text(box->samples).text, plural(box->samples),
            percent(box->samples, total));
    write_hottest_lines(file, graph, box);
    fputs("</title><rect width='100%' height='100%'/>", file);
    html_element(file, "text", "x='4' y='13'", "%s", box->name);
    fputs("</svg>\n", file);
}

static void write_header(FILE *file, const struct recording *recording)
{
    const struct clrpeek_profile *profile = recording->profile;
    const struct clrpeek_process *process = recording->sampling->inspection.info->process;
    html_element(file, "text", "id='heading' x='12' y='28'", "%s", recording->title);
    html_element(file, "text", "class='faint' x='12' y='49'",
                 "%s samples in %.1f s; %s broken, %s truncated, %s lost. %s %s: %s",
                 count_text(profile->samples).text, (double)profile->duration_ns / 1e9,
                 count_text(profile->broken).text, count_text(profile->truncated).text,
                 count_text(profile->lost).text, runtime_title(process), process->version,
                 process->command ? process->command : "");
    fputs("\n<g id='legend' transform='translate(12 62)'>", file);
    for (uint32_t kind = 0; kind <= CLRPEEK_FUNCTION_GAP; kind++)
        fprintf(file,
                "<svg class='%s' x='%u' width='72' height='%d'><rect width='100%%' height='100%%'/>"
                "<text x='4' y='13'>%s</text></svg>",
                class_of(kind), kind * 76, ROW - 1, class_of(kind));
    fputs("</g>\n<text id='detail' x='12' y='101'>Callers are above their callees. Click a box to "
          "zoom in, and press Esc to go back.</text>\n"
          "<foreignObject x='0' y='8' width='100%' height='32'>"
          "<form xmlns='http://www.w3.org/1999/xhtml' id='controls' hidden=''>"
          "<output id='matched'></output>" /* in full, so that the file also parses as HTML */
          "<input id='search' type='search' placeholder='Search (/)' aria-label='Search'/>"
          "<button type='reset'>Reset</button></form></foreignObject>\n",
          file);
}

void write_flame_graph(FILE *file, const struct recording *recording)
{
    const struct clrpeek_profile *profile = recording->profile;
    struct graph graph = {profile, allocate(1, sizeof(struct box)),
                          allocate(1, sizeof(struct line)), 1, 1};
    graph.boxes[0] = (struct box){.name = "all", .kind = UINT32_MAX};
    clrpeek_profiler_visit(recording->sampling->profiler, add_stack, &graph);
    struct box **shown = allocate(graph.box_count, sizeof(struct box *));
    size_t count = lay_out(&graph, shown);
    size_t warnings =
        profile->warning_count < WARNINGS_SHOWN ? profile->warning_count : WARNINGS_SHOWN;
    size_t top = HEADER_HEIGHT + warnings * ROW,
           height = ((size_t)shown[count - 1]->depth + 2) * ROW;

    fprintf(file,
            "<?xml version='1.0' encoding='UTF-8'?>\n<svg xmlns='http://www.w3.org/2000/svg' "
            "width='100%%' height='%zu'>\n",
            top + height);
    html_element(file, "title", "", "%s", recording->title);
    fprintf(file, "\n<style>\n%s</style>\n<rect id='paper' width='100%%' height='100%%'/>\n",
            STYLE);
    write_header(file, recording);
    for (size_t i = 0; i < warnings; i++) {
        fprintf(file, "<text class='warning' x='12' y='%zu'>", HEADER_HEIGHT + i * ROW + ROW / 2);
        html_text(file, "%s", profile->warnings[i]);
        fputs("</text>\n", file);
    }
    fprintf(file, "<svg id='boxes' x='1%%' y='%zu' width='98%%' height='%zu'>\n", top, height);
    for (size_t i = 0; i < count; i++)
        write_box(file, &graph, shown[i]);
    fprintf(file, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", SCRIPT);
    free(shown);
    free(graph.boxes);
    free(graph.lines);
}
