#include <string.h>

#include "common/html.h"
#include "common/terminal.h"
#include "heap/heap_page.h"
#include "report/report.h"

static void write_verdict(FILE *file, const struct verdict *verdict)
{
    fprintf(file, "<article class=\"verdict %s\">", verdict->kind);
    html_element(file, "h3", "", "%s", verdict->text);
    for (size_t i = 0; i < verdict->detail_count; i++)
        html_element(file, "p", "", "%s", verdict->details[i]);
    fputs("</article>\n", file);
}

/* The page has sections of its own for the retained sizes. */
static void write_part(FILE *file, const struct report *report, const struct report_part *part)
{
    bool has_treemap = strcmp(part->name, "heap") == 0 && report->heap.retained;
    terminal_capture_begin();
    if (has_treemap)
        heap_print_without_types(&report->heap);
    else
        part->print(report);
    char *printed = terminal_capture_end();
    html_printed(file, printed);
    free(printed);
    if (has_treemap)
        heap_page_write_sections(file, report->heap.retained);
}

void report_write_page(FILE *file, const struct report *report)
{
    page_begin(file, "Report on", report->inspection->info, &report->outcome);
    for (size_t i = 0; i < report->verdict_count; i++)
        write_verdict(file, &report->verdicts[i]);
    page_write_warnings(file, &report->outcome);
    fputs("<nav id=parts>", file);
    for (const struct report_part *part = REPORT_PARTS; part->name; part++)
        fprintf(file, "<a href=#%s>%s</a>", part->name, part->title);
    fputs("</nav>\n", file);
    for (const struct report_part *part = REPORT_PARTS; part->name; part++) {
        fprintf(file, "<details open id=%s><summary>%s</summary>\n", part->name, part->title);
        if (part->is_present(report))
            write_part(file, report, part);
        else
            html_element(file, "p", "", "%s", REPORT_PART_MISSING);
        fputs("</details>\n", file);
    }
    html_end(file);
}
