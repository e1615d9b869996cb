#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/command.h"
#include "common/json_output.h"
#include "common/kept_warnings.h"
#include "common/support.h"
#include "common/terminal.h"
#include "traces/log_input.h"

static void warn(struct log_job *job, const char *message)
{
    (void)job;
    report_warning("%s", message);
}

static void print_json(struct cp_sink *out, const struct log_job *job)
{
    answer_begin(out, job->complete, job->kept->items, job->kept->count);
    cp_json_add(out, "frames", number_value(job->frames));
    cp_json_add(out, "resolved", number_value(job->resolved));
    cp_json_add(out, "uncertain", number_value(job->uncertain));
    cp_json_begin_list(out, "lines");
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, job->output)) > 0;) {
        length -= line[length - 1] == '\n';
        length -= length && line[length - 1] == '\r';
        line[length] = '\0';
        /* A NUL would end the text, so it becomes an invalid byte, and then U+FFFD. */
        for (char *nul = line; (nul = strchr(nul, '\0')) < line + length;)
            *nul = '\xff';
        cp_json_add_item(out, text_value(line));
    }
    /* The file is our own, so only a lack of memory stops getline early. */
    if (!feof(job->output))
        exit_without_memory();
    free(line);
    cp_json_end_list(out);
    answer_end(out);
}

/* The warnings come first in the answer, so the lines wait in a file. */
static bool symbolicate_to_json(struct cp_sink *out, struct log_job *job)
{
    job->output = tmpfile();
    bool done = !job->output || symbolicate_log(job);
    if (done && (!job->output || ferror(job->output) || fseek(job->output, 0, SEEK_SET) != 0)) {
        report_error("cannot write a temporary file: %s", strerror(errno));
        done = false;
    }
    if (done)
        print_json(out, job);
    if (job->output)
        fclose(job->output);
    return done;
}

static enum exit_code run(const struct arguments *arguments)
{
    struct cp_sink *out = arguments->out;
    struct kept_warnings warnings = {0};
    struct log_job job = {
        .store = arguments->operands[0], .output = stdout, .warn = warn, .kept = &warnings};
    if (arguments->operand_count > 1 && strcmp(arguments->operands[1], "-") != 0)
        job.path = arguments->operands[1];

    DIR *store = opendir(job.store);
    if (!store) {
        report_error("cannot read %s: %s; name a folder of symbols, and then the log", job.store,
                     strerror(errno));
        return EXIT_NO_ANSWER;
    }
    closedir(store);

    bool done =
        option_given(arguments, "json") ? symbolicate_to_json(out, &job) : symbolicate_log(&job);
    kept_warnings_free(&warnings);
    if (!done)
        return EXIT_NO_ANSWER;
    return job.complete ? EXIT_COMPLETE : EXIT_PARTIAL;
}

const struct command symbolicate_command = {
    .name = "symbolicate",
    .operands = "DIR [FILE]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Fills in the files and lines of a log's stack traces, from the symbols in DIR.",
    .run = run,
};
