#include "common/result_file.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/privacy.h"
#include "common/progress.h"
#include "common/support.h"

bool result_file_open(struct result_file *file, const char *path, int32_t pid, uint64_t flags,
                      struct clrpeek_error *error)
{
    *file = (struct result_file){.path = path};
    if (privacy_shows_command_lines())
        flags |= CLRPEEK_OUTPUT_PRIVATE;
    struct clrpeek_output_options options = {sizeof(options), flags, pid};
    return !path || clrpeek_output_open(path, &options, &file->output, error) == CLRPEEK_OK;
}

bool result_file_begin(struct result_file *file, struct clrpeek_error *error)
{
    /* So that passing `ulimit -f` is an error with a message. */
    signal(SIGXFSZ, SIG_IGN);
    int fd;
    if (clrpeek_output_begin(file->output, &fd, error))
        return false;
    file->sink = cp_sink_to_fd(fd, CP_MEDIUM_MARKUP);
    return true;
}

bool result_file_finish(struct result_file *file, struct clrpeek_error *error)
{
    int failure = cp_sink_finish(&file->sink);
    if (progress_was_interrupted())
        failure = EINTR;
    if (failure) {
        *error = (struct clrpeek_error){.status = CLRPEEK_SYSTEM, .os_error = failure};
        snprintf(error->message, sizeof(error->message), "cannot write %s: %s", file->path,
                 strerror(failure));
    }
    bool is_whole = !failure && clrpeek_output_publish(file->output, error) == CLRPEEK_OK;
    result_file_close(file);
    return is_whole;
}

void result_file_close(struct result_file *file)
{
    cp_sink_finish(&file->sink);
    clrpeek_output_close(file->output);
    file->output = NULL;
}
