/* For code that reads files: one in memory that holds the input. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The caller closes it. Its position is 0. */
static inline int input_file(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    return fd;
}
