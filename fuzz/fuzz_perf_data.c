/* Any bytes as a recording of perf's. Relabelling keeps its size, and leaves a refused one alone.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile/perf_data.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("perf.data", 0);
    uint8_t *after = malloc(size + 1);
    if (!after || write(fd, data, size) != (ssize_t)size)
        abort();
    char path[sizeof("/proc/self/fd/2147483647")];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

    uint64_t count;
    struct clrpeek_error error;
    bool has_changed = perf_data_relabel(path, 1, &count, &error) && count;
    if (pread(fd, after, size + 1, 0) != (ssize_t)size ||
        has_changed != (memcmp(after, data, size) != 0))
        abort();
    free(after);
    close(fd);
    return 0;
}
