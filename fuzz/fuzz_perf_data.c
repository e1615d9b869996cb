/* Any bytes as a recording of perf's. The original stays as it is, and a copy is made only to
 * relabel something, and has the same size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile/perf_data.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses this name. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__typeof__(clrpeek_output_former) __wrap_clrpeek_output_former;

/* These stand in for a file on disk and its draft. */
static int original, copy;

int __wrap_clrpeek_output_former(__attribute__((unused)) const struct clrpeek_output *output)
{
    return original;
}
/* NOLINTEND(bugprone-reserved-identifier) */

bool result_file_begin(struct result_file *file,
                       __attribute__((unused)) struct clrpeek_error *error)
{
    file->sink.fd = copy;
    return true;
}

bool result_file_finish(struct result_file *file,
                        __attribute__((unused)) struct clrpeek_error *error)
{
    return !file->sink.failure;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    original = memfd_create("perf.data", 0);
    copy = memfd_create("copy", 0);
    uint8_t *after = malloc(size + 1);
    if (!after || pwrite(original, data, size, 0) != (ssize_t)size)
        abort();
    char path[sizeof("/proc/self/fd/2147483647")];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", original);

    struct perf_survey survey = {1, &(struct perf_range){1, UINT32_MAX}, .doubtful_count = 1};
    struct clrpeek_error error;
    bool has_changed = perf_data_relabel(&(struct result_file){.path = path}, &survey, &error) &&
                       survey.relabelled;
    if (pread(original, after, size + 1, 0) != (ssize_t)size || memcmp(after, data, size) != 0)
        abort();
    if (pread(copy, after, size + 1, 0) != (has_changed ? (ssize_t)size : 0) ||
        has_changed != (memcmp(after, data, size) != 0))
        abort();
    free(after);
    close(original);
    close(copy);
    return 0;
}
