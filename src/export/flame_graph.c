/* A flame graph as one SVG file. It is a whole picture without its script, which adds zoom and
 * search. A box is a method, and its tooltip has the lines. */
#include <inttypes.h>
#include <string.h>

#include "base/arena.h"
#include "base/compare.h"
#include "base/map.h"
#include "base/vector.h"
#include "export/export.h"
#include "print/phrases.h"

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
    LISTED_CHILDREN = 8,
    TOOLTIP_LINES = 5,
    WARNINGS_SHOWN = 5,
    SHADES = 4,
};

/* Both kinds of record are linked by index, and 0 ends a list. */
struct box {
    const char *name;
    uint64_t samples, start;
    uint32_t parent, first_child, next_sibling, first_line;
    uint32_t depth, child_count;
    uint32_t kind;
};

struct line {
    uint32_t location, next;
    uint64_t samples;
};

struct graph {
    const struct clrpeek_profile *profile;
    CP_VECTOR(struct box) boxes; /* each after its parent; the first holds all */
    CP_VECTOR(struct line) lines;
    /* A box lists its first few children. The others are in lists by the hash of parent and name.
     */
    struct cp_map more_children;
    struct cp_arena arena;
    bool failed; /* memory ran out */
};

static uint32_t find_child(const struct graph *graph, uint32_t first, uint32_t parent,
                           const char *name)
{
    const struct box *boxes = graph->boxes.items;
    uint32_t child = first;
    while (child && (boxes[child].name != name || boxes[child].parent != parent))
        child = boxes[child].next_sibling;
    return child;
}

/* The head of the list that a child belongs in, if it is not one of the first. NULL if memory runs
 * out. */
static uint32_t *list_for(struct graph *graph, uint32_t parent, const char *name)
{
    if (graph->boxes.items[parent].child_count < LISTED_CHILDREN)
        return &graph->boxes.items[parent].first_child;
    const uint64_t parts[] = {parent, (uintptr_t)name};
    uint64_t key = cp_hash_bytes(parts, sizeof(parts));
    uint32_t *head = cp_map_get(&graph->more_children, key);
    if (head)
        return head;
    head = cp_arena_new(&graph->arena, uint32_t, 1);
    return head && cp_map_put(&graph->more_children, key, head) ? head : NULL;
}

/* Gives 0 if memory runs out. */
static uint32_t find_or_add(struct graph *graph, uint32_t parent, const char *name, uint32_t kind)
{
    uint32_t child = find_child(graph, graph->boxes.items[parent].first_child, parent, name);
    if (child || !cp_vector_reserve(&graph->boxes, graph->boxes.count + 1))
        return child;
    uint32_t *head = list_for(graph, parent, name);
    if (!head || (child = find_child(graph, *head, parent, name)))
        return child;
    struct box *above = &graph->boxes.items[parent];
    child = (uint32_t)graph->boxes.count++;
    graph->boxes.items[child] = (struct box){.name = name,
                                             .parent = parent,
                                             .next_sibling = *head,
                                             .depth = above->depth + 1,
                                             .kind = kind};
    above->child_count++;
    *head = child;
    return child;
}

/* Adds samples to a child of `parent`, and gives its index. */
static uint32_t enter(struct graph *graph, uint32_t parent, const char *name, uint32_t kind,
                      uint64_t samples)
{
    uint32_t child = find_or_add(graph, parent, name, kind);
    graph->failed |= !child;
    graph->boxes.items[child].samples += samples;
    return child;
}

static void count_line(struct graph *graph, struct box *box, uint32_t location, uint64_t samples)
{
    uint32_t line = box->first_line;
    while (line && graph->lines.items[line].location != location)
        line = graph->lines.items[line].next;
    if (line)
        graph->lines.items[line].samples += samples;
    else if (cp_vector_push(&graph->lines, (struct line){location, box->first_line, samples}))
        box->first_line = (uint32_t)graph->lines.count - 1;
    else
        graph->failed = true;
}

static void add_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    struct graph *graph = context;
    uint32_t box = 0;
    graph->boxes.items[box].samples += stack->samples;
    if (stack->thread)
        box = enter(graph, box, stack->thread, UINT32_MAX, stack->samples);
    for (size_t i = stack->location_count; i-- > 0;) {
        const struct clrpeek_location *location = stack->locations[i];
        box = enter(graph, box, location->function->name, location->function->kind, stack->samples);
        if (location->file)
            count_line(graph, &graph->boxes.items[box], location->index, stack->samples);
    }
}

static int compare_places(const void *a, const void *b)
{
    const struct box *left = *(struct box *const *)a, *right = *(struct box *const *)b;
    int order = cp_compare_numbers(left->depth, right->depth);
    order = order ? order : cp_compare_numbers(left->parent, right->parent);
    order = order ? order : cp_compare_numbers(right->samples, left->samples);
    return order ? order : strcmp(left->name, right->name);
}

/* Lists the boxes that are wide enough to draw, row by row, with the widest of a family first. */
static size_t lay_out(struct graph *graph, struct box **shown)
{
    size_t count = 0;
    for (uint64_t share = SMALLEST_SHARE; !count || (count > BOX_MAX && share); share /= 2) {
        count = 1;
        shown[0] = graph->boxes.items;
        for (uint32_t i = 1; i < graph->boxes.count; i++) {
            if (graph->boxes.items[i].samples * share >= graph->boxes.items->samples)
                shown[count++] = &graph->boxes.items[i];
        }
    }
    qsort(shown, count, sizeof(struct box *), compare_places);
    for (size_t i = 1; i < count; i++) {
        const struct box *before = shown[i - 1];
        shown[i]->start = i > 1 && before->parent == shown[i]->parent
                              ? before->start + before->samples
                              : graph->boxes.items[shown[i]->parent].start;
    }
    return count;
}

/* Uses up the counts of the lines that it writes. */
static void write_hottest_lines(struct cp_sink *out, const struct graph *graph,
                                const struct box *box)
{
    for (int written = 0; written < TOOLTIP_LINES; written++) {
        struct line *best = graph->lines.items;
        for (uint32_t i = box->first_line; i; i = graph->lines.items[i].next)
            best = graph->lines.items[i].samples > best->samples ? &graph->lines.items[i] : best;
        if (!best->samples)
            return;
        const struct clrpeek_location *location = graph->profile->locations[best->location];
        cp_sink_put(out, "\n");
        cp_print(out, "%s:%" PRIu32 " %.0f%%", cp_source_file_name(location->file), location->line,
                 cp_percent(best->samples, box->samples));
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
    return kind < CP_COUNT_OF(classes) ? classes[kind] : "group";
}

/* An inner svg element clips its text, whatever its width becomes. */
static void write_box(struct cp_sink *out, const struct graph *graph, const struct box *box)
{
    uint64_t total = graph->boxes.items->samples;
    unsigned shade = 0;
    for (const char *letter = box->name; *letter; letter++)
        shade += (unsigned char)*letter;
    cp_sink_printf(out,
                   "<svg class='%s s%u' x='%.4f%%' y='%" PRIu32 "' width='%.4f%%' height='%d' "
                   "data-start='%" PRIu64 "' data-samples='%" PRIu64 "'><title>",
                   class_of(box->kind), shade % SHADES, cp_percent(box->start, total),
                   box->depth * ROW, total ? cp_percent(box->samples, total) : 100, ROW - 1,
                   box->start, box->samples);
    cp_print(out, "%s", box->name);
    cp_sink_printf(out, "\n%s sample%s, %.2f%%", cp_count_text(box->samples).text,
                   cp_plural(box->samples), cp_percent(box->samples, total));
    write_hottest_lines(out, graph, box);
    cp_sink_put(out, "</title><rect width='100%' height='100%'/>");
    cp_print_element(out, "text", "x='4' y='13'", "%s", box->name);
    cp_sink_put(out, "</svg>\n");
}

static void write_header(struct cp_sink *out, const struct cp_recording *recording)
{
    const struct clrpeek_profile *profile = recording->profile;
    const struct clrpeek_process *process = recording->process;
    cp_print_element(out, "text", "id='heading' x='12' y='28'", "%s", recording->title);
    cp_print_element(out, "text", "class='faint' x='12' y='49'",
                     "%s samples in %.1f s; %s broken, %s truncated, %s lost. %s %s: %s",
                     cp_count_text(profile->samples).text, (double)profile->duration_ns / 1e9,
                     cp_count_text(profile->broken).text, cp_count_text(profile->truncated).text,
                     cp_count_text(profile->lost).text, cp_runtime_title(process),
                     process->version ? process->version : "", recording->program);
    cp_sink_put(out, "\n<g id='legend' transform='translate(12 62)'>");
    for (uint32_t kind = 0; kind <= CLRPEEK_FUNCTION_GAP; kind++)
        cp_sink_printf(
            out,
            "<svg class='%s' x='%u' width='72' height='%d'><rect width='100%%' height='100%%'/>"
            "<text x='4' y='13'>%s</text></svg>",
            class_of(kind), kind * 76, ROW - 1, class_of(kind));
    cp_sink_put(
        out,
        "</g>\n<text id='detail' x='12' y='101'>Callers are above their callees. Click a box to "
        "zoom in, and press Esc to go back.</text>\n"
        "<foreignObject x='0' y='8' width='100%' height='32'>"
        "<form xmlns='http://www.w3.org/1999/xhtml' id='controls' hidden=''>"
        "<output id='matched'></output>" /* in full, so that the file also parses as HTML */
        "<input id='search' type='search' placeholder='Search (/)' aria-label='Search'/>"
        "<button type='reset'>Reset</button></form></foreignObject>\n");
}

static void write_graph(struct cp_sink *out, const struct cp_recording *recording,
                        struct graph *graph)
{
    const struct clrpeek_profile *profile = recording->profile;
    CP_AUTO_FREE struct box **shown =
        cp_sink_require(out, calloc(graph->boxes.count, sizeof(struct box *)));
    if (!shown)
        return;
    size_t count = lay_out(graph, shown);
    size_t warnings =
        profile->warning_count < WARNINGS_SHOWN ? profile->warning_count : WARNINGS_SHOWN;
    size_t top = HEADER_HEIGHT + warnings * ROW,
           height = ((size_t)shown[count - 1]->depth + 2) * ROW;

    cp_sink_printf(
        out,
        "<?xml version='1.0' encoding='UTF-8'?>\n<svg xmlns='http://www.w3.org/2000/svg' "
        "width='100%%' height='%zu'>\n",
        top + height);
    cp_print_element(out, "title", "", "%s", recording->title);
    cp_sink_printf(out, "\n<style>\n%s</style>\n<rect id='paper' width='100%%' height='100%%'/>\n",
                   STYLE);
    write_header(out, recording);
    for (size_t i = 0; i < warnings; i++) {
        cp_sink_printf(out, "<text class='warning' x='12' y='%zu'>",
                       HEADER_HEIGHT + i * ROW + ROW / 2);
        if (i + 1 == warnings && warnings < profile->warning_count)
            cp_print(out, "%zu more warnings are not shown here.", profile->warning_count - i);
        else
            cp_print(out, "%s", profile->warnings[i]);
        cp_sink_put(out, "</text>\n");
    }
    cp_sink_printf(out, "<svg id='boxes' x='1%%' y='%zu' width='98%%' height='%zu'>\n", top,
                   height);
    for (size_t i = 0; i < count; i++)
        write_box(out, graph, shown[i]);
    cp_sink_printf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", SCRIPT);
}

void cp_write_flame_graph(struct cp_sink *out, const struct cp_recording *recording)
{
    struct graph graph = {.profile = recording->profile};
    graph.failed = !cp_vector_push(&graph.boxes, (struct box){.name = "all", .kind = UINT32_MAX}) ||
                   !cp_vector_push(&graph.lines, (struct line){0});
    if (!graph.failed)
        recording->visit(recording->stacks, add_stack, &graph);
    out->medium = CP_MEDIUM_MARKUP;
    if (graph.failed)
        cp_sink_require(out, NULL);
    else
        write_graph(out, recording, &graph);
    cp_vector_deinit(&graph.boxes);
    cp_vector_deinit(&graph.lines);
    cp_map_deinit(&graph.more_children);
    cp_arena_deinit(&graph.arena);
}
