#include "target/dump/output.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/file.h"

enum {
    MEGABYTE = 1 << 20
};

cp_status cp_output_open_core(struct cp_output *output, const char *path, int32_t pid,
                              struct clrpeek_error *error)
{
    const uint64_t flags =
        CLRPEEK_OUTPUT_PRIVATE | CLRPEEK_OUTPUT_PLAIN_FILE | CLRPEEK_OUTPUT_REPLACE_CORE;
    cp_status status = cp_output_open(output, path, flags, pid, error);
    return status ? status : cp_output_begin(output, error);
}

cp_status cp_output_reserve(const struct cp_output *output, uint64_t size, uint64_t needed,
                            struct clrpeek_error *error)
{
    /* The target may need that disk too, so do not find out by filling it. */
    struct statvfs disk;
    if (fstatvfs(output->fd, &disk) == 0 && disk.f_blocks && needed > disk.f_bavail * disk.f_frsize)
        return cp_fail(error, CLRPEEK_LIMIT,
                       "cannot write %s: it needs up to %" PRIu64 " MB, and its disk has %" PRIu64
                       " MB free",
                       output->path, needed / MEGABYTE + 1,
                       (uint64_t)(disk.f_bavail * disk.f_frsize / MEGABYTE));
    return ftruncate(output->fd, (off_t)size) ? cp_output_fail(output, error) : CLRPEEK_OK;
}

cp_status cp_output_write(const struct cp_output *output, uint64_t offset, const void *bytes,
                          size_t size, struct clrpeek_error *error)
{
    return cp_file_write_at(output->fd, offset, (struct cp_span){bytes, size})
               ? CLRPEEK_OK
               : cp_output_fail(output, error);
}

static bool is_zeros(const uint8_t *page)
{
    return page[0] == 0 && memcmp(page, page + 1, CP_DUMP_PAGE - 1) == 0;
}

cp_status cp_output_write_sparsely(const struct cp_output *output, uint64_t offset,
                                   const uint8_t *bytes, size_t size, uint64_t *written,
                                   struct clrpeek_error *error)
{
    cp_status status = CLRPEEK_OK;
    for (size_t start = 0, end; start < size && !status; start = end + CP_DUMP_PAGE) {
        for (end = start; end < size && !is_zeros(bytes + end);)
            end += CP_DUMP_PAGE;
        status = cp_output_write(output, offset + start, bytes + start, end - start, error);
        *written += end - start;
    }
    return status;
}
