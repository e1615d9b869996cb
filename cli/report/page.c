/* The page of `report --html`: the verdicts and figures, then requests, waits, memory and stacks.
 */
#include "common/html.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/heap_page.h"
#include "print/phrases.h"
#include "report/report.h"
#include "report/requests_output.h"

static void begin_section(struct cp_sink *out, const char *id, const char *title, bool is_open)
{
    cp_sink_printf(out, "<details class=section %sid=%s><summary>%s</summary>\n",
                   is_open ? "open " : "", id, title);
}

static void end_section(struct cp_sink *out, bool is_present)
{
    if (!is_present)
        cp_print_element(out, "p", "", "%s", REPORT_PART_MISSING);
    cp_sink_put(out, "</details>\n");
}

static void write_printed(struct cp_sink *out, const struct report *report,
                          void (*print)(struct cp_sink *, const struct report *))
{
    html_begin_printed(out);
    print(out, report);
    html_end_printed(out);
}

static void write_figures(struct cp_sink *out, const struct clrpeek_report *answer)
{
    struct figure figures[FIGURES_MAX];
    size_t count = figures_list(answer, figures);
    cp_sink_put(out, "<div class=totals id=figures>");
    for (size_t i = 0; i < count; i++) {
        cp_sink_printf(out, "<div>%s", figures[i].label);
        cp_print_element(out, "b", "", "%s", figures[i].value.text);
        cp_print_element(out, "span", "class=faint", "%s", figures[i].remark);
        cp_sink_put(out, "</div>");
    }
    cp_sink_put(out, "</div>\n");
}

/* ---- Requests ---- */

static void write_wait_cells(struct cp_sink *out, const struct clrpeek_blocker *blocker,
                             const struct clrpeek_frame *frame)
{
    char *place = frame ? required(cp_place_words(frame)) : NULL;
    cp_sink_put(out, "<td>");
    cp_print(out, "%s", blocker->words ?: "something unknown");
    if (blocker->text)
        cp_print_element(out, "code", "class=sql", "%s", blocker->text);
    cp_print_element(out, "td", "class=own", "%s", place ?: "");
    cp_sink_put(out, "</tr>\n");
    free(place);
}

static void write_request_cell(struct cp_sink *out, const struct clrpeek_request *request)
{
    cp_print_element(out, "td", "class=name", "%s %s%s", request->method ?: "?",
                     request->path ?: "?", request->query ?: "");
}

static void write_stalls(struct cp_sink *out, const struct clrpeek_requests *requests)
{
    cp_sink_put(out, "<table class=list id=stalls><thead><tr><th>Waiting<th>Longest<th>Such "
                     "as<th>For<th>In</thead>\n");
    for (size_t i = 0; i < requests->stall_count; i++) {
        const struct clrpeek_stall *stall = requests->stalls[i];
        cp_sink_put(out, "<tr>");
        cp_print_element(out, "td", "class=short", "%s %s%s", cp_count_text(stall->count).text,
                         cp_stall_noun(stall), cp_plural(stall->count));
        cp_print_element(out, "td", "class=short", "%s",
                         stall->longest_ms ? cp_duration_text(stall->longest_ms).text : "");
        if (stall->request)
            write_request_cell(out, stall->request);
        else
            cp_sink_put(out, "<td>");
        write_wait_cells(out, stall->blocker, stall->frame);
    }
    cp_sink_put(out, "</table>\n");
}

static void write_requests(struct cp_sink *out, const struct clrpeek_requests *requests)
{
    enum {
        ROWS_MAX = 1000
    };
    size_t shown = rows_shown(requests->request_count, ROWS_MAX);
    if (requests->stall_count)
        write_stalls(out, requests);
    if (!shown) {
        cp_sink_put(out, "<p>No request is in flight.</p>\n");
        return;
    }
    cp_sink_printf(out, "<details><summary>%s %zu request%s</summary>\n",
                   shown < requests->request_count ? "The oldest" : "All", shown, cp_plural(shown));
    cp_sink_put(out,
                "<table class=list><thead><tr><th>Age<th>Request<th>Waits for<th>In</thead>\n");
    for (size_t i = 0; i < shown; i++) {
        const struct clrpeek_request *request = requests->requests[i];
        cp_sink_put(out, "<tr>");
        cp_print_element(out, "td", "class=short", "%s",
                         request->has_age ? cp_duration_text(request->age_ms).text : "unknown");
        write_request_cell(out, request);
        write_wait_cells(out, request->blocker, request->frame);
    }
    cp_sink_put(out, "</table></details>\n");
}

/* ---- Memory ---- */

static void write_bar(struct cp_sink *out, const struct clrpeek_footprint *footprint)
{
    const struct {
        const char *name;
        uint64_t bytes;
    } parts[] = {
        {"GC heap", footprint->gc_heap},    {"native", footprint->native},
        {"code", footprint->code},          {"stacks", footprint->stacks},
        {"mapped files", footprint->files},
    };
    cp_sink_put(out, "<div class=bar>");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        cp_sink_printf(out, "<span class=part%zu style=\"width:%.2f%%\"></span>", i,
                       cp_percent(parts[i].bytes, footprint->total));
    cp_sink_put(out, "</div><p class=legend>");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        cp_sink_printf(out, "<span><i class=part%zu></i>%s %s</span>", i, parts[i].name,
                       cp_size_text(parts[i].bytes).text);
    cp_sink_put(out, "</p>\n");
}

static void print_heap(struct cp_sink *out, const struct report *report)
{
    (report->heap.retained ? heap_print_without_types : heap_print)(out, &report->heap);
}

static void write_folded(struct cp_sink *out, const char *title, bool is_open,
                         const struct report *report,
                         void (*print)(struct cp_sink *, const struct report *))
{
    cp_sink_printf(out, "<details%s><summary>%s</summary>\n", is_open ? " open" : "", title);
    write_printed(out, report, print);
    cp_sink_put(out, "</details>\n");
}

static void write_memory(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_report *answer = report->answer;
    if (answer->footprint)
        write_bar(out, answer->footprint);
    write_folded(out, "The heap by generation", !answer->retained, report, print_heap);
    if (answer->native)
        write_folded(out, "Native memory", answer->footprint && answer->footprint->is_mostly_native,
                     report, native_print);
    if (answer->vitals)
        write_folded(out, "Finalizers, pins, timers and handles", false, report, vitals_print);
    if (answer->retained)
        heap_page_write_sections(out, answer->retained, true);
}

/* ---- The whole ---- */

void report_write_page(struct cp_sink *out, const struct report *report)
{
    const struct clrpeek_report *answer = report->answer;
    page_begin(out, "Report on", report->info, report->outcome,
               answer->system ? answer->system->host : NULL);
    verdicts_write_html(out, answer);
    write_figures(out, answer);
    page_write_warnings(out, report->outcome);

    begin_section(out, "requests", "Requests", true);
    if (answer->requests)
        write_requests(out, answer->requests);
    end_section(out, answer->requests);
    begin_section(out, "threads", "Who waits for whom", true);
    page_write_waits(out, answer);
    end_section(out, answer->threads);
    begin_section(out, "heap", "Memory", true);
    if (answer->census)
        write_memory(out, report);
    end_section(out, answer->census);
    begin_section(out, "stack", "Stacks", true);
    page_write_stacks(out, report);
    end_section(out, answer->stacks);
    begin_section(out, "exceptions", "Recent exceptions", false);
    if (answer->exceptions)
        write_printed(out, report, exceptions_print);
    end_section(out, answer->exceptions);
    if (answer->system) {
        begin_section(out, "system", "The system's side", false);
        write_printed(out, report, system_print);
        end_section(out, true);
    }
    html_end(out);
}
