#include "traces/log_input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/terminal.h"

enum {
    CHUNK_SIZE = 64 * 1024
};

static void write_output(void *context, const char *bytes, size_t size)
{
    const struct log_job *job = context;
    fwrite_unlocked(bytes, 1, size, job->output);
}

static void give_warning(void *context, const char *message)
{
    struct log_job *job = context;
    if (job->warn)
        job->warn(job, message);
}

static bool succeeded(enum clrpeek_status status, const struct clrpeek_error *error)
{
    if (status != CLRPEEK_OK)
        report_error("%s", error->message);
    return status == CLRPEEK_OK;
}

static bool report_unreadable(const struct log_job *job)
{
    report_error("cannot read %s: %s", job->path ? job->path : "the input", strerror(errno));
    return false;
}

static bool pump(const struct log_job *job, int input, struct clrpeek_symbolicator *symbolicator)
{
    static char chunk[CHUNK_SIZE];
    struct clrpeek_error error;
    /* All output is flushed before a read, which may wait for ever. */
    for (ssize_t size; fflush(job->output) == 0 && !ferror(job->output) &&
                       (size = read(input, chunk, sizeof(chunk)));) {
        if (size < 0)
            return report_unreadable(job);
        if (!succeeded(clrpeek_symbolicator_feed(symbolicator, chunk, (size_t)size, &error),
                       &error))
            return false;
    }
    return ferror(job->output) ||
           succeeded(clrpeek_symbolicator_finish(symbolicator, &error), &error);
}

bool symbolicate_log(struct log_job *job)
{
    static char output_buffer[2 * CHUNK_SIZE];
    int input = job->path ? open(job->path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (input < 0)
        return report_unreadable(job);
    setvbuf(job->output, output_buffer, _IOFBF, sizeof(output_buffer));

    struct clrpeek_symbolicator_options options = {
        .size = sizeof(options), .write = write_output, .warn = give_warning, .context = job};
    struct clrpeek_symbolicator *symbolicator = NULL;
    struct clrpeek_error error;
    bool done =
        succeeded(clrpeek_symbolicator_open(job->store, &options, &symbolicator, &error), &error) &&
        pump(job, input, symbolicator);
    if (done) {
        const struct clrpeek_symbolicator_info *info = clrpeek_symbolicator_describe(symbolicator);
        job->frames = info->frame_count;
        job->resolved = info->resolved_count;
        job->uncertain = info->uncertain_count;
        job->complete = info->complete;
        if (job->kept)
            keep_diagnostics(job->kept, info->diagnostics, info->diagnostic_count);
    }
    clrpeek_symbolicator_close(symbolicator);
    if (job->path)
        close(input);
    return done;
}
