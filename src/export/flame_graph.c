/* A flame graph as one SVG file. A box is a method, and its tooltip has the lines.
 *
 * The first view is a whole picture without the script. The script adds zoom and search, and draws
 * the other views, whose boxes are laid out here too and are kept in the file as rows of text. */
#include <inttypes.h>
#include <string.h>

#include "export/flame_boxes.h"
#include "print/labels.h"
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
    TOOLTIP_LINES = 5,
    WARNINGS_SHOWN = 5,
    SHADES = 4,
    LEGEND_STEP = 76,
};

/* The style of each is in flame.css. */
static const char *const LEGEND[] = {"yours",   "package", "framework", "GC",     "JIT",
                                     "runtime", "native",  "kernel",    "unknown"};

/* ---- One box ---- */

static const char *class_of(const struct clrpeek_function *function)
{
    static const char *const classes[] = {
        [CLRPEEK_FUNCTION_MANAGED] = "framework", [CLRPEEK_FUNCTION_NATIVE] = "native",
        [CLRPEEK_FUNCTION_RUNTIME] = "runtime",   [CLRPEEK_FUNCTION_KERNEL] = "kernel",
        [CLRPEEK_FUNCTION_GAP] = "unknown",       [CLRPEEK_FUNCTION_TYPE] = "subject",
        [CLRPEEK_FUNCTION_LOCK] = "subject",      [CLRPEEK_FUNCTION_HOLDER] = "holder",
    };
    if (!function || function->kind >= CP_COUNT_OF(classes))
        return "group";
    if (function->kind == CLRPEEK_FUNCTION_HOLDER)
        return classes[function->kind];
    if (function->flags & CLRPEEK_FUNCTION_IS_SERVICE)
        return strcmp(function->name, "[GC]") == 0 ? "GC" : "JIT";
    if (function->origin == CLRPEEK_ORIGIN_USER)
        return "yours";
    return function->origin == CLRPEEK_ORIGIN_PACKAGE ? "package" : classes[function->kind];
}

static void write_class(struct cp_sink *out, const struct cp_box *box)
{
    unsigned shade = 0;
    for (const char *letter = box->name; *letter; letter++)
        shade += (unsigned char)*letter;
    cp_sink_printf(out, "%s s%u", class_of(box->function), shade % SHADES);
}

static void write_label(struct cp_sink *out, const struct cp_box *box)
{
    struct cp_label room;
    cp_print(out, "%s", box->function ? cp_function_label(box->function, &room) : box->name);
}

static void write_amount(struct cp_sink *out, const struct clrpeek_profile *profile,
                         const struct cp_box *box)
{
    if (profile->kind == CLRPEEK_PROFILE_OF_TIME)
        cp_sink_printf(out, "%s sample%s", cp_count_text(box->samples).text,
                       cp_plural(box->samples));
    else
        cp_sink_put(out, cp_weight_text(profile, box->samples).text);
}

/* Puts `separator` before each. It uses up the counts of the lines that it writes. */
static void write_hottest_lines(struct cp_sink *out, const struct clrpeek_profile *profile,
                                const struct cp_boxes *boxes, const struct cp_box *box,
                                const char *separator)
{
    struct cp_box_line *lines = boxes->lines.items;
    for (int written = 0; written < TOOLTIP_LINES; written++) {
        struct cp_box_line *best = lines;
        for (uint32_t i = box->first_line; i; i = lines[i].next)
            best = lines[i].samples > best->samples ? &lines[i] : best;
        if (!best->samples)
            return;
        const struct clrpeek_location *location = profile->locations[best->location];
        cp_sink_put(out, separator);
        cp_print(out, "%s:%" PRIu32 " %.0f%%", cp_source_file_name(location->file), location->line,
                 cp_percent(best->samples, box->samples));
        best->samples = 0;
    }
}

/* An inner svg element clips its text, whatever its width becomes. */
static void write_box(struct cp_sink *out, const struct clrpeek_profile *profile,
                      const struct cp_boxes *boxes, const struct cp_box *box)
{
    uint64_t total = boxes->shown.items[0]->samples;
    cp_sink_put(out, "<svg class='");
    write_class(out, box);
    cp_sink_printf(out,
                   "' x='%.4f%%' y='%" PRIu32 "' width='%.4f%%' height='%d' "
                   "data-start='%" PRIu64 "' data-samples='%" PRIu64 "'><title>",
                   cp_percent(box->start, total), box->depth * ROW,
                   total ? cp_percent(box->samples, total) : 100, ROW - 1, box->start,
                   box->samples);
    cp_print(out, "%s", box->name);
    cp_sink_put(out, "\n");
    write_amount(out, profile, box);
    cp_sink_printf(out, ", %.2f%%", cp_percent(box->samples, total));
    write_hottest_lines(out, profile, boxes, box, "\n");
    cp_sink_put(out, "</title><rect width='100%' height='100%'/><text x='4' y='13'>");
    write_label(out, box);
    cp_sink_put(out, "</text></svg>\n");
}

/* ---- The other views ----
 *
 * Each is a line for each box, with tabs between its fields; text from the target has neither, once
 * it is escaped. The fields are its depth, start and samples, the number of its name, its amount in
 * words, and its lines. The first box of a name has a line before it with an empty field, its
 * class, name and label. */

static void write_row(struct cp_sink *out, const struct clrpeek_profile *profile,
                      const struct cp_boxes *boxes, const struct cp_box *box,
                      struct cp_map *numbers)
{
    uintptr_t key = box->function ? (uintptr_t)box->function : (uintptr_t)box->name + 1;
    uintptr_t number = (uintptr_t)cp_map_get(numbers, key);
    if (!number) {
        number = numbers->count + 1;
        cp_sink_require(out, cp_map_put(numbers, key, (void *)number) ? numbers : NULL);
        cp_sink_put(out, "\t");
        write_class(out, box);
        cp_sink_put(out, "\t");
        cp_print(out, "%s", box->name);
        cp_sink_put(out, "\t");
        write_label(out, box);
        cp_sink_put(out, "\n");
    }
    cp_sink_printf(out, "%" PRIu32 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIuPTR "\t", box->depth,
                   box->start, box->samples, number - 1);
    write_amount(out, profile, box);
    write_hottest_lines(out, profile, boxes, box, "\t");
    cp_sink_put(out, "\n");
}

static void write_other_views(struct cp_sink *out, const struct cp_recording *recording,
                              bool has_idle)
{
    CP_CLEANUP(cp_map_deinit) struct cp_map numbers = {0};
    for (unsigned view = 1; view < (has_idle ? CP_VIEW_COUNT : CP_VIEW_IDLE); view++) {
        CP_CLEANUP(cp_boxes_deinit) struct cp_boxes boxes = {0};
        if (!cp_sink_require(out, cp_boxes_build(&boxes, recording, view) ? &boxes : NULL))
            return;
        cp_sink_printf(out, "<metadata class='view' data-view='%u'>", view);
        CP_FOR_EACH(box, &boxes.shown)
            write_row(out, recording->profile, &boxes, *box, &numbers);
        cp_sink_put(out, "</metadata>\n");
    }
}

/* ---- The page ---- */

static void write_switch(struct cp_sink *out, const char *id, enum cp_flame_view view,
                         const char *text)
{
    cp_sink_printf(out, "<label><input id='%s' type='checkbox' value='%d'/>%s</label>", id, view,
                   text);
}

/* Its tags are closed in full, so that the file also parses as HTML. */
static void write_controls(struct cp_sink *out, bool has_idle)
{
    cp_sink_put(out,
                "<foreignObject x='0' y='8' width='100%' height='76'>"
                "<form xmlns='http://www.w3.org/1999/xhtml' id='controls' hidden=''><div>"
                "<output id='matched'></output>"
                "<input id='search' type='search' placeholder='Search (/)' aria-label='Search'/>"
                "<button id='reset' type='button'>Reset</button></div><div id='switches'>");
    write_switch(out, "all-frames", CP_VIEW_ALL_FRAMES, "All frames");
    write_switch(out, "bottom-up", CP_VIEW_BOTTOM_UP, "Bottom-up");
    if (has_idle)
        write_switch(out, "idle", CP_VIEW_IDLE, "Idle threads");
    cp_sink_put(out, "</div></form></foreignObject>\n");
}

static void write_header(struct cp_sink *out, const struct cp_recording *recording,
                         uint64_t idle_samples)
{
    const struct clrpeek_profile *profile = recording->profile;
    const struct clrpeek_process *process = recording->process;
    char idle[sizeof(struct cp_short_text) + sizeof(" idle, ")] = "";
    if (idle_samples)
        snprintf(idle, sizeof(idle), "%s idle, ", cp_count_text(idle_samples).text);
    cp_print_element(out, "text", "id='heading' x='12' y='28'", "%s", recording->title);
    cp_print_element(out, "text", "class='faint' x='12' y='49'",
                     "%s samples in %.1f s; %s%s broken, %s truncated, %s lost. %s %s: %s",
                     cp_count_text(profile->samples).text, (double)profile->duration_ns / 1e9, idle,
                     cp_count_text(profile->broken).text, cp_count_text(profile->truncated).text,
                     cp_count_text(profile->lost).text, cp_runtime_title(process),
                     process->version ? process->version : "", recording->program);
    cp_sink_put(out, "\n<g id='legend' transform='translate(12 62)'>");
    for (unsigned i = 0; i < CP_COUNT_OF(LEGEND); i++)
        cp_sink_printf(
            out,
            "<svg class='%s' x='%u' width='72' height='%d'><rect width='100%%' height='100%%'/>"
            "<text x='4' y='13'>%s</text></svg>",
            LEGEND[i], i * LEGEND_STEP, ROW - 1, LEGEND[i]);
    cp_sink_printf(out,
                   "</g>\n<text id='detail' x='12' y='101'>Callers are above their callees. The "
                   "plumbing is folded%s.</text>\n",
                   idle_samples ? ", and idle threads are hidden" : "");
    write_controls(out, idle_samples);
}

static void write_graph(struct cp_sink *out, const struct cp_recording *recording,
                        const struct cp_boxes *boxes)
{
    const struct clrpeek_profile *profile = recording->profile;
    size_t warnings = cp_min(profile->warning_count, WARNINGS_SHOWN);
    size_t top = HEADER_HEIGHT + warnings * ROW;
    size_t height = ((size_t)boxes->shown.items[boxes->shown.count - 1]->depth + 2) * ROW;

    cp_sink_printf(
        out,
        "<?xml version='1.0' encoding='UTF-8'?>\n<svg xmlns='http://www.w3.org/2000/svg' "
        "width='100%%' height='%zu'>\n",
        top + height);
    cp_print_element(out, "title", "", "%s", recording->title);
    cp_sink_printf(out, "\n<style>\n%s</style>\n<rect id='paper' width='100%%' height='100%%'/>\n",
                   STYLE);
    write_header(out, recording, boxes->idle_samples);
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
    CP_FOR_EACH(box, &boxes->shown)
        write_box(out, profile, boxes, *box);
    cp_sink_put(out, "</svg>\n");
    write_other_views(out, recording, boxes->idle_samples);
    cp_sink_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", SCRIPT);
}

void cp_write_flame_graph(struct cp_sink *out, const struct cp_recording *recording)
{
    CP_CLEANUP(cp_boxes_deinit) struct cp_boxes boxes = {0};
    out->medium = CP_MEDIUM_MARKUP;
    if (cp_sink_require(out, cp_boxes_build(&boxes, recording, 0) ? &boxes : NULL))
        write_graph(out, recording, &boxes);
}
