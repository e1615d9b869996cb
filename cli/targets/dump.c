#include <signal.h>
#include <string.h>

#include "common/inspection.h"
#include "common/terminal.h"

static void print_answer(const struct inspection *inspection, const char *path, bool with_heap,
                         const struct clrpeek_dump *dump)
{
    if (inspection->json) {
        answer_add("file", text_value(path));
        answer_add("heap", json_boolean(with_heap));
        answer_add("file_size", nonzero_value(dump->file_size));
        answer_add("bytes_written", nonzero_value(dump->bytes_written));
        return;
    }
    print_styled(STYLE_PLAIN, "Wrote %s, %s the heap: %s on disk, %s with its holes", path,
                 with_heap ? "with" : "without", size_text(dump->bytes_written).text,
                 size_text(dump->file_size).text);
    putchar('\n');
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
    uint64_t hold = CLRPEEK_SNAPSHOT_HOLD;
    if (with_heap && !option_given(arguments, "now"))
        hold |= CLRPEEK_SNAPSHOT_AWAIT_HEAP;

    struct inspection inspection;
    const struct clrpeek_dump *dump;
    if (!inspection_open(&inspection, arguments, arguments->operands[0]) ||
        !inspection_hold_with(&inspection, arguments, hold) ||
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
            {"now", NULL, "do not wait for a collection to end", 0},
            MAX_PAUSE_OPTION,
            {0},
        },
    .opens_target = true,
    .run = run,
};
