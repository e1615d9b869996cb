#include "heap/retention.h"

#include <string.h>

#include "common/result_file.h"
#include "common/support.h"
#include "common/terminal.h"
#include "heap/heap_page.h"
#include "heap/heap_report.h"
#include "heap/suspects.h"

bool retention_read_graph(struct inspection *inspection, const struct arguments *arguments)
{
    enum {
        MEGABYTE_SHIFT = 20,
        MAX_DIGITS = 12
    };
    struct clrpeek_graph_options options = {.size = sizeof(options), .flags = CLRPEEK_GRAPH_RESUME};
    const char *limit = option_value(arguments, "memory-limit");
    if (limit && strlen(limit) <= MAX_DIGITS && !limit[strspn(limit, "0123456789")])
        options.memory_limit = strtoull(limit, NULL, 10) << MEGABYTE_SHIFT;
    if (limit && !options.memory_limit) {
        snprintf(inspection->error.message, sizeof(inspection->error.message),
                 "--memory-limit takes a whole number of megabytes, not '%s'", limit);
        inspection->misused = true;
        return false;
    }
    return clrpeek_graph_read(inspection->snapshot, &options, &inspection->error) == CLRPEEK_OK;
}

static bool write_page(struct inspection *inspection, const char *path,
                       const struct clrpeek_retained *retained)
{
    FILE *file = result_file_open(path, &inspection->error);
    if (!file)
        return false;
    heap_page_write(file, inspection, retained);
    return result_file_close(file, path, true, &inspection->error);
}

static bool write_heapsnapshot(struct inspection *inspection, const char *path)
{
    FILE *file = result_file_open(path, &inspection->error);
    if (!file)
        return false;
    enum clrpeek_status status =
        clrpeek_heapsnapshot_write(inspection->snapshot, fileno(file), NULL, &inspection->error);
    return result_file_close(file, path, status == CLRPEEK_OK, &inspection->error);
}

bool retention_analyse(struct inspection *inspection, const struct arguments *arguments,
                       const struct clrpeek_retained **retained)
{
    const char *page = option_value(arguments, "html");
    const char *heapsnapshot = option_value(arguments, "heapsnapshot");
    bool wants_sizes = page || option_given(arguments, "retained");
    struct clrpeek_retained_options options = {.size = sizeof(options),
                                               .flags = page ? CLRPEEK_RETAINED_TREE : 0};
    *retained = NULL;
    if (!wants_sizes && !heapsnapshot)
        return true;
    if (!retention_read_graph(inspection, arguments))
        return false;
    if (wants_sizes &&
        clrpeek_retained_compute(inspection->snapshot, &options, retained, &inspection->error))
        return false;
    return (!page || write_page(inspection, page, *retained)) &&
           (!heapsnapshot || write_heapsnapshot(inspection, heapsnapshot));
}

static void print_types(const struct clrpeek_retained *retained, size_t top)
{
    putchar('\n');
    print_styled(STYLE_FAINT, "%10s %5s %10s %13s %13s  %s", "RETAINED", "", "BYTES", "COUNT",
                 "LIVE", "TYPE");
    putchar('\n');
    size_t shown = rows_shown(retained->type_count, top), rest = retained->type_count - shown;
    for (size_t i = 0; i < shown; i++) {
        const struct clrpeek_retained_type *type = retained->types[i];
        print_styled(STYLE_PLAIN, "%10s %4.0f%% %10s %13s %13s  %s", size_text(type->retained).text,
                     percent(type->retained, retained->live_bytes), size_text(type->bytes).text,
                     count_text(type->count).text, count_text(type->live_count).text, type->name);
        putchar('\n');
    }
    if (rest) {
        print_styled(STYLE_FAINT, "%s more type%s; --top 0 lists all", count_text(rest).text,
                     plural(rest));
        putchar('\n');
    }
}

void retention_print(const struct clrpeek_retained *retained, size_t top)
{
    putchar('\n');
    print_styled(STYLE_HEADING, "Live: %s in %s object%s", size_text(retained->live_bytes).text,
                 count_text(retained->live_count).text, plural(retained->live_count));
    printf("; %s: %s in %s\n", retained->complete ? "garbage" : "unknown",
           size_text(retained->unreached_bytes).text, count_text(retained->unreached_count).text);
    if (!retained->complete) {
        print_styled(STYLE_EMPHASIS, "Part of the graph is missing, so retained sizes may be wrong "
                                     "either way.");
        putchar('\n');
    }
    suspects_print(retained);
    print_types(retained, top);
}

void retention_write_json(const struct clrpeek_retained *retained)
{
    answer_add("live", tally_value(NULL, retained->live_count, retained->live_bytes));
    answer_add(retained->complete ? "garbage" : "unknown",
               tally_value(NULL, retained->unreached_count, retained->unreached_bytes));
    answer_add("references", number_value(retained->reference_count));
    answer_add("suspects", suspects_value(retained));
}
