/* A private file that appears under its name only when it is whole. */
#pragma once

#include "base/error.h"

struct cp_output {
    const char *path;
    int fd;
    char *draft; /* its name meanwhile; NULL while it has none */
};

/* `path` is borrowed. Close the output even after a failure. */
CP_CHECKED cp_status cp_output_open(struct cp_output *output, const char *path,
                                    struct clrpeek_error *error);

/* Makes the file `size` bytes of hole, unless `needed` bytes would fill the disk. */
CP_CHECKED cp_status cp_output_reserve(const struct cp_output *output, uint64_t size,
                                       uint64_t needed, struct clrpeek_error *error);

/* Several threads may write at once. */
CP_CHECKED cp_status cp_output_write(const struct cp_output *output, uint64_t offset,
                                     const void *bytes, size_t size, struct clrpeek_error *error);

CP_CHECKED cp_status cp_output_publish(struct cp_output *output, struct clrpeek_error *error);

/* Leaves nothing behind, unless the file was published. */
void cp_output_close(struct cp_output *output);
