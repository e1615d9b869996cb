#include "heap/heap_page.h"

#include <inttypes.h>

#include "common/html.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/suspects.h"

static const char SCRIPT[] = {
#include "heap.js.inc"
};

static void write_total(FILE *file, const char *label, uint64_t bytes, uint64_t count)
{
    fputs("<div>", file);
    html_element(file, "b", "", "%s", size_text(bytes).text);
    html_text(file, "%s, in %s object%s", label, count_text(count).text, plural(count));
    fputs("</div>", file);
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

static void write_number_cell(FILE *file, uint64_t number, struct short_text shown)
{
    fprintf(file, "<td data-value=%" PRIu64 ">%s</td>", number, shown.text);
}

static void write_types(FILE *file, const struct clrpeek_retained *retained)
{
    fputs("<h2>Types</h2>\n<input id=filter type=search placeholder=Filter aria-label=Filter>\n"
          "<table id=types><thead><tr><th aria-sort=descending><button>Retained</button>"
          "<th><button>Bytes</button><th><button>Count</button><th><button>Live bytes</button>"
          "<th><button>Live count</button><th class=name><button>Type</button></thead><tbody>\n",
          file);
    for (size_t i = 0; i < retained->type_count; i++) {
        const struct clrpeek_retained_type *type = retained->types[i];
        fputs("<tr>", file);
        write_number_cell(file, type->retained, size_text(type->retained));
        write_number_cell(file, type->bytes, size_text(type->bytes));
        write_number_cell(file, type->count, count_text(type->count));
        write_number_cell(file, type->live_bytes, size_text(type->live_bytes));
        write_number_cell(file, type->live_count, count_text(type->live_count));
        html_element(file, "td", "class=name", "%s", type->name);
        fputs("</tr>\n", file);
    }
    fputs("</tbody></table>\n", file);
}

void heap_page_write_sections(FILE *file, const struct clrpeek_retained *retained)
{
    fputs("<div class=totals>", file);
    write_total(file, "live", retained->live_bytes, retained->live_count);
    write_total(file, retained->complete ? "garbage" : "of unknown liveness",
                retained->unreached_bytes, retained->unreached_count);
    fputs("</div>\n<h2>Leak suspects</h2>\n", file);
    suspects_write_html(file, retained);

    fputs("<h2>Who retains what</h2>\n<p class=faint>A box is the objects of one type, and holds "
          "what "
          "only they keep alive. Click a box to zoom in, and the trail above it to go back.</p>\n"
          "<nav id=trail></nav><div id=treemap></div><p id=detail></p>\n",
          file);
    write_types(file, retained);
    html_data(file, "dominators", tree_value(retained->tree));
    html_script(file, SCRIPT);
}

void page_begin(FILE *file, const char *subject, const struct clrpeek_target_info *info,
                const struct clrpeek_snapshot_info *snapshot)
{
    const struct clrpeek_process *process = info->process;
    char *title = format_text("%s process %d", subject, process->pid);
    html_begin(file, title);
    html_element(file, "h1", "", "%s", title);
    free(title);

    fputs("<p class=faint>", file);
    html_text(file, "%s%s%s, %s, ", runtime_title(process), process->version ? " " : "",
              process->version ? process->version : "", info->arch);
    if (info->is_live)
        html_text(file, "paused for %.2f ms", (double)snapshot->pause_us / 1000);
    else
        html_text(file, "from a core");
    fputs("<br>", file);
    html_element(file, "code", "", "%s", process->command ? process->command : "");
    fputs("</p>\n", file);
}

void page_write_warnings(FILE *file, const struct clrpeek_snapshot_info *snapshot)
{
    if (!snapshot->complete)
        html_element(file, "p", "class=warning", "This answer is partial.");
    for (size_t i = 0; i < snapshot->warning_count; i++)
        html_element(file, "p", "class=warning", "%s", snapshot->warnings[i]);
}

void heap_page_write(FILE *file, const struct inspection *inspection,
                     const struct clrpeek_retained *retained)
{
    const struct clrpeek_snapshot_info *snapshot = clrpeek_snapshot_describe(inspection->snapshot);
    page_begin(file, "Heap of", inspection->info, snapshot);
    page_write_warnings(file, snapshot);
    heap_page_write_sections(file, retained);
    html_end(file);
}
