#include "base/output.h"

#include <errno.h>
#include <string.h>

#include "api/options.h"

struct clrpeek_output {
    struct cp_output output;
    char path[];
};

enum clrpeek_status clrpeek_output_open(const char *path,
                                        const struct clrpeek_output_options *options,
                                        struct clrpeek_output **output, struct clrpeek_error *error)
{
    const uint64_t known = CLRPEEK_OUTPUT_PRIVATE | CLRPEEK_OUTPUT_PLAIN_FILE |
                           CLRPEEK_OUTPUT_FIXED_NAME | CLRPEEK_OUTPUT_REPLACE_CORE |
                           CLRPEEK_OUTPUT_MAKE_FOLDERS;
    struct clrpeek_output_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), known, error);
    if (status)
        return status;
    if (ours.target_pid < 0 || ours.target_pid > INT32_MAX)
        return cp_fail(error, CLRPEEK_INVALID, "target_pid is no process id");
    size_t size = strlen(path) + 1;
    struct clrpeek_output *opened = malloc(sizeof(*opened) + size);
    if (!opened)
        return cp_fail_no_memory(error);
    memcpy(opened->path, path, size);
    status =
        cp_output_open(&opened->output, opened->path, ours.flags, (int32_t)ours.target_pid, error);
    if (status)
        clrpeek_output_close(opened);
    else
        *output = opened;
    return status;
}

int clrpeek_output_former(const struct clrpeek_output *output)
{
    errno = output->output.read_error;
    return errno ? -1 : output->output.place.entry;
}

enum clrpeek_status clrpeek_output_begin(struct clrpeek_output *output, int *fd,
                                         struct clrpeek_error *error)
{
    cp_status status = cp_output_begin(&output->output, error);
    if (!status)
        *fd = output->output.fd;
    return status;
}

enum clrpeek_status clrpeek_output_publish(struct clrpeek_output *output,
                                           struct clrpeek_error *error)
{
    return cp_output_publish(&output->output, error);
}

void clrpeek_output_close(struct clrpeek_output *output)
{
    if (output)
        cp_output_close(&output->output);
    free(output);
}
