#include "heap/retention.h"

#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "heap/heap_page.h"
#include "heap/heap_report.h"
#include "heap/suspects.h"

bool option_memory_limit(struct inspection *inspection, const struct arguments *arguments,
                         uint64_t *bytes)
{
    enum {
        MEGABYTE_SHIFT = 20,
        MAX_DIGITS = 12
    };
    const char *limit = option_value(arguments, "memory-limit");
    *bytes = 0;
    if (limit && strlen(limit) <= MAX_DIGITS && !limit[strspn(limit, "0123456789")])
        *bytes = strtoull(limit, NULL, 10) << MEGABYTE_SHIFT;
    if (!limit || *bytes)
        return true;
    snprintf(inspection->error.message, sizeof(inspection->error.message),
             "--memory-limit takes a whole number of megabytes, not '%s'", limit);
    inspection->misused = true;
    return false;
}

bool retention_read_graph(struct inspection *inspection, const struct arguments *arguments)
{
    struct clrpeek_graph_options options = {.size = sizeof(options), .flags = CLRPEEK_GRAPH_RESUME};
    return option_memory_limit(inspection, arguments, &options.memory_limit) &&
           clrpeek_graph_read(inspection->snapshot, &options, &inspection->error) == CLRPEEK_OK;
}

static bool write_page(struct inspection *inspection, struct result_file *file,
                       const struct clrpeek_retained *retained)
{
    if (!result_file_begin(file, &inspection->error))
        return false;
    heap_page_write(&file->sink, inspection, retained);
    return result_file_finish(file, &inspection->error);
}

static bool write_heapsnapshot(struct inspection *inspection, struct result_file *file)
{
    struct clrpeek_error *error = &inspection->error;
    return result_file_begin(file, error) &&
           clrpeek_heapsnapshot_write(inspection->snapshot, file->sink.fd, NULL, error) ==
               CLRPEEK_OK &&
           result_file_finish(file, error);
}

bool retention_analyse(struct inspection *inspection, const struct arguments *arguments,
                       const struct clrpeek_retained **retained)
{
    bool wants_page = option_given(arguments, "html");
    struct clrpeek_retained_options options = {.size = sizeof(options),
                                               .flags = wants_page ? CLRPEEK_RETAINED_TREE : 0};
    if (!retention_read_graph(inspection, arguments))
        return false;
    return !(wants_page || option_given(arguments, "retained")) ||
           clrpeek_retained_compute(inspection->snapshot, &options, retained, &inspection->error) ==
               CLRPEEK_OK;
}

bool retention_write_files(struct inspection *inspection, const struct clrpeek_retained *retained,
                           struct result_file *page, struct result_file *heapsnapshot)
{
    return (!page->path || write_page(inspection, page, retained)) &&
           (!heapsnapshot->path || write_heapsnapshot(inspection, heapsnapshot));
}

static void print_types(struct cp_sink *out, const struct clrpeek_retained *retained, size_t top)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_FAINT, "%10s %5s %10s %13s %13s  %s", "RETAINED", "", "BYTES", "COUNT",
                 "LIVE", "TYPE");
    cp_print(out, "\n");
    size_t shown = rows_shown(retained->type_count, top), rest = retained->type_count - shown;
    for (size_t i = 0; i < shown; i++) {
        const struct clrpeek_retained_type *type = retained->types[i];
        cp_print(out, "%10s %4.0f%% %10s %13s %13s  %s\n", cp_size_text(type->retained).text,
                 cp_percent(type->retained, retained->live_bytes), cp_size_text(type->bytes).text,
                 cp_count_text(type->count).text, cp_count_text(type->live_count).text, type->name);
    }
    if (rest) {
        print_styled(out, STYLE_FAINT, "%s more type%s; --top 0 lists all",
                     cp_count_text(rest).text, cp_plural(rest));
        cp_print(out, "\n");
    }
}

void retention_print(struct cp_sink *out, const struct clrpeek_retained *retained, size_t top)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Live: %s in %s object%s",
                 cp_size_text(retained->live_bytes).text, cp_count_text(retained->live_count).text,
                 cp_plural(retained->live_count));
    cp_print(out, "; %s: %s in %s\n", retained->complete ? "garbage" : "unknown",
             cp_size_text(retained->unreached_bytes).text,
             cp_count_text(retained->unreached_count).text);
    if (retained->was_running) {
        print_styled(out, STYLE_FAINT, "%s", UNKNOWN_WHILE_RUNNING);
        cp_print(out, "\n");
    } else if (!retained->complete) {
        print_styled(out, STYLE_EMPHASIS,
                     "Part of the graph is missing, so retained sizes may be wrong "
                     "either way.");
        cp_print(out, "\n");
    }
    suspects_print(out, retained);
    print_types(out, retained, top);
}

void retention_write_json(struct cp_sink *out, const struct clrpeek_retained *retained)
{
    cp_json_add(out, "live", tally_value(NULL, retained->live_count, retained->live_bytes));
    cp_json_add(out, retained->complete ? "garbage" : "unknown",
                tally_value(NULL, retained->unreached_count, retained->unreached_bytes));
    cp_json_add(out, "references", number_value(retained->reference_count));
    cp_json_add(out, "suspects", suspects_value(retained));
}
