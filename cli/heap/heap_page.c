#include "heap/heap_page.h"

#include <inttypes.h>
#include <time.h>

#include "common/html.h"
#include "common/privacy.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/suspects.h"

static const char SCRIPT[] = {
#include "heap.js.inc"
};

static void write_total(struct cp_sink *out, const char *label, uint64_t bytes, uint64_t count)
{
    cp_sink_put(out, "<div>");
    cp_print_element(out, "b", "", "%s", cp_size_text(bytes).text);
    cp_print(out, "%s, in %s object%s", label, cp_count_text(count).text, cp_plural(count));
    cp_sink_put(out, "</div>");
}

/* The library bounds the depth. */
static json_t *tree_value(const struct clrpeek_dominator *node)
{
    json_t *object = json_object(), *children = json_array();
    put(object, "type", text_value(node->type));
    put(object, "count", number_value(node->count));
    put(object, "bytes", number_value(node->bytes));
    put(object, "retained", number_value(node->retained));
    put(object, "object", nonzero_address_value(node->object));
    for (size_t i = 0; i < node->child_count; i++)
        json_array_append_new(children, tree_value(node->children[i]));
    put(object, "children", children);
    return object;
}

static void write_number_cell(struct cp_sink *out, uint64_t number, struct cp_short_text shown)
{
    cp_sink_printf(out, "<td data-value=%" PRIu64 ">%s</td>", number, shown.text);
}

static void write_types(struct cp_sink *out, const struct clrpeek_retained *retained)
{
    cp_sink_put(
        out,
        "<input id=filter type=search placeholder=Filter aria-label=Filter>\n"
        "<table id=types><thead><tr><th aria-sort=descending><button>Retained</button>"
        "<th><button>Bytes</button><th><button>Count</button><th><button>Live bytes</button>"
        "<th><button>Live count</button><th class=name><button>Type</button></thead><tbody>\n");
    for (size_t i = 0; i < retained->type_count; i++) {
        const struct clrpeek_retained_type *type = retained->types[i];
        cp_sink_put(out, "<tr>");
        write_number_cell(out, type->retained, cp_size_text(type->retained));
        write_number_cell(out, type->bytes, cp_size_text(type->bytes));
        write_number_cell(out, type->count, cp_count_text(type->count));
        write_number_cell(out, type->live_bytes, cp_size_text(type->live_bytes));
        write_number_cell(out, type->live_count, cp_count_text(type->live_count));
        cp_print_element(out, "td", "class=name", "%s", type->name);
        cp_sink_put(out, "</tr>\n");
    }
    cp_sink_put(out, "</tbody></table>\n");
}

void heap_page_write_sections(struct cp_sink *out, const struct clrpeek_retained *retained,
                              bool is_part)
{
    cp_sink_put(out, "<div class=totals>");
    write_total(out, "live", retained->live_bytes, retained->live_count);
    write_total(out, retained->complete ? "garbage" : "of unknown liveness",
                retained->unreached_bytes, retained->unreached_count);
    cp_sink_printf(out, "</div>\n<h2>%s</h2>\n", is_part ? "The largest holders" : "Leak suspects");
    suspects_write_html(out, retained);

    cp_sink_put(
        out,
        "<h2>Who retains what</h2>\n<p class=faint>A box is the objects of one type, and holds "
        "what "
        "only they keep alive. Click a box to zoom in, and the trail above it to go back.</p>\n"
        "<nav id=trail></nav><div id=treemap></div><p id=detail></p>\n");
    cp_sink_printf(out, "<details%s><summary>Types</summary>\n", is_part ? "" : " open");
    write_types(out, retained);
    cp_sink_put(out, "</details>\n");
    html_data(out, "dominators", tree_value(retained->tree));
    html_script(out, SCRIPT);
}

static void write_time(struct cp_sink *out, const struct clrpeek_snapshot_info *snapshot)
{
    time_t seconds = (time_t)(snapshot->captured_at_us / 1000000);
    struct tm parts;
    char text[32];
    if (seconds && gmtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%F %T UTC", &parts))
        cp_print(out, ", at %s", text);
}

void page_begin(struct cp_sink *out, const char *subject, const struct clrpeek_target_info *info,
                const struct clrpeek_snapshot_info *snapshot, const char *host)
{
    const struct clrpeek_process *process = info->process;
    char *title = format_text("%s process %d", subject, process->pid);
    html_begin(out, title);
    cp_print_element(out, "h1", "", "%s", title);
    free(title);

    cp_sink_put(out, "<p class=faint>");
    cp_print(out, "%s%s%s, %s, ", cp_runtime_title(process), process->version ? " " : "",
             process->version ? process->version : "", info->arch);
    if (info->is_live)
        print_pause(out, snapshot);
    else
        cp_print(out, "from a core");
    if (host)
        cp_print(out, ", on %s", host);
    write_time(out, snapshot);
    cp_sink_put(out, "<br>");
    cp_print_element(out, "code", "", "%s", process_label(process));
    cp_sink_put(out, "</p>\n");
}

void page_write_warnings(struct cp_sink *out, const struct clrpeek_snapshot_info *snapshot)
{
    if (!snapshot->complete)
        cp_print_element(out, "p", "class=warning", "This answer is partial.");
    for (size_t i = 0; i < snapshot->warning_count; i++)
        cp_print_element(out, "p", "class=warning", "%s", snapshot->warnings[i]);
}

void heap_page_write(struct cp_sink *out, const struct inspection *inspection,
                     const struct clrpeek_retained *retained)
{
    const struct clrpeek_snapshot_info *snapshot = clrpeek_snapshot_describe(inspection->snapshot);
    page_begin(out, "Heap of", inspection->info, snapshot, NULL);
    page_write_warnings(out, snapshot);
    heap_page_write_sections(out, retained, false);
    html_end(out);
}
