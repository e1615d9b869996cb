/* The file of a core: private, sparse, and written by several threads. */
#pragma once

#include "base/output.h"

enum {
    CP_DUMP_PAGE = 4096,
    CP_DUMP_CHUNK = 256 * 1024, /* stays in the CPU's cache between the read and the write */
};

/* Room for a chunk, or NULL. Some CPUs copy several times slower into a buffer that starts just
 * past a page's start. */
static inline uint8_t *cp_dump_buffer_new(void)
{
    return aligned_alloc(CP_DUMP_PAGE, CP_DUMP_CHUNK);
}

/* `path` is borrowed. Close the output even after a failure. */
CP_CHECKED cp_status cp_output_open_core(struct cp_output *output, const char *path, int32_t pid,
                                         struct clrpeek_error *error);

/* Extends the file to `size` bytes with a hole, unless `needed` more bytes would fill the disk. */
CP_CHECKED cp_status cp_output_reserve(const struct cp_output *output, uint64_t size,
                                       uint64_t needed, struct clrpeek_error *error);

/* Several threads may write at once. */
CP_CHECKED cp_status cp_output_write(const struct cp_output *output, uint64_t offset,
                                     const void *bytes, size_t size, struct clrpeek_error *error);

/* The same for whole pages, of which those that hold only zeros stay holes. Adds to `*written`. */
CP_CHECKED cp_status cp_output_write_sparsely(const struct cp_output *output, uint64_t offset,
                                              const uint8_t *bytes, size_t size, uint64_t *written,
                                              struct clrpeek_error *error);
