#include <signal.h>
#include <string.h>

#include "common/heap_reading.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "common/watchdog.h"

static void print_answer(const struct inspection *inspection, const char *path, bool with_heap,
                         const struct clrpeek_dump *dump)
{
    struct cp_sink *out = inspection->out;
    if (inspection->json) {
        cp_json_add(out, "file", text_value(path));
        cp_json_add(out, "heap", json_boolean(with_heap));
        cp_json_add(out, "file_size", nonzero_value(dump->file_size));
        cp_json_add(out, "bytes_written", nonzero_value(dump->bytes_written));
        if (dump->dontdump_bytes)
            cp_json_add(out, "dontdump_bytes", nonzero_value(dump->dontdump_bytes));
        return;
    }
    if (dump->dontdump_bytes)
        cp_print(
            out,
            "Left out %s that the program marked MADV_DONTDUMP; --include-dontdump keeps it.\n",
            cp_size_text(dump->dontdump_bytes).text);
    cp_print(out, "Wrote %s, %s the heap: %s on disk, %s with its holes\n", path,
             with_heap ? "with" : "without", cp_size_text(dump->bytes_written).text,
             cp_size_text(dump->file_size).text);
}

static bool stop(struct inspection *inspection, const struct arguments *arguments, const char *path,
                 const struct clrpeek_dump_options *options)
{
    struct clrpeek_snapshot_options terms = {sizeof(terms), CLRPEEK_SNAPSHOT_HOLD,
                                             .progress = progress_report};
    if (!(options->flags & CLRPEEK_DUMP_NO_HEAP) && !option_given(arguments, "now"))
        terms.flags |= CLRPEEK_SNAPSHOT_AWAIT_HEAP;
    if (option_given(arguments, "exact"))
        return (options->flags & CLRPEEK_DUMP_NO_HEAP ||
                announce_pause(inspection, arguments, CLRPEEK_WORK_DUMP)) &&
               inspection_hold_with(inspection, arguments, terms.flags);
    if (!inspection_read_budget(inspection, arguments, &terms))
        return false;
    progress_begin();
    watchdog_hurry();
    return clrpeek_dump_prepare(inspection->target, path, options, &terms, &inspection->snapshot,
                                &inspection->error) == CLRPEEK_OK;
}

static enum exit_code run(const struct arguments *arguments)
{
    const char *path = option_value(arguments, "output");
    if (!path || !*path) {
        report_error("usage: clrpeek dump [OPTIONS] PID -o FILE");
        return EXIT_USAGE;
    }
    if (strcmp(path, "-") == 0) {
        report_error("a core cannot go to standard output; name a file");
        return EXIT_USAGE;
    }
    /* So that passing `ulimit -f` is an error with a message. */
    signal(SIGXFSZ, SIG_IGN);

    bool with_heap = !option_given(arguments, "no-heap");
    struct clrpeek_dump_options options = {sizeof(options), with_heap ? 0 : CLRPEEK_DUMP_NO_HEAP};
    if (option_given(arguments, "include-dontdump"))
        options.flags |= CLRPEEK_DUMP_INCLUDE_DONTDUMP;

    struct inspection inspection;
    const struct clrpeek_dump *dump;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_check_core_file(&inspection, path) ||
        !stop(&inspection, arguments, path, &options) ||
        clrpeek_dump_write(inspection.snapshot, path, &options, &dump, &inspection.error))
        return inspection_fail(&inspection);

    inspection_begin_answer(&inspection);
    print_answer(&inspection, path, with_heap, dump);
    return inspection_finish(&inspection);
}

const struct command dump_command = {
    .name = "dump",
    .operands = "PID -o FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Writes a core that clrpeek, gdb and dotnet-dump can open.",
    .options =
        (const struct option_spec[]){
            {"output", "FILE", "where to write the core", 'o'},
            {"no-heap", NULL, "write a small core, which has the stacks but no objects", 0},
            {"include-dontdump", NULL, "also write memory that the program marked as secret", 0},
            {"now", NULL, "do not wait for a collection to end", 0},
            {"exact", NULL, "copy nothing before the pause", 0},
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
