#include "target/core.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "target/ranges.h"
#include "target/root.h"

/* Linux maps nothing below mmap_min_addr, or above the largest user address space. */
static const struct cp_range MAPPABLE = {0x10000, UINT64_C(1) << 56};

static cp_status reason_for_absence(const struct cp_core *core, uint64_t address)
{
    const struct cp_region *region = cp_source_find_region(&core->source, address);
    if (region)
        return region->flags & CP_REGION_READ ? CLRPEEK_NOT_DUMPED : CLRPEEK_UNMAPPED;
    /* createdump leaves no trace of the anonymous memory that it skips. */
    return core->writer == CP_CORE_BY_CREATEDUMP && cp_range_contains(MAPPABLE, address)
               ? CLRPEEK_NOT_DUMPED
               : CLRPEEK_UNMAPPED;
}

cp_status cp_core_read_dumped(const struct cp_core *core, uint64_t address, void *buffer,
                              size_t size, size_t *done)
{
    *done = 0;
    const struct cp_region *piece = cp_regions_find(&core->dumped, address);
    if (!piece)
        return reason_for_absence(core, address);
    ssize_t count = pread(core->fd, buffer, cp_min(size, piece->range.end - address),
                          (off_t)cp_region_offset_of(piece, address));
    if (count <= 0)
        return count == 0 ? CLRPEEK_TRUNCATED : CLRPEEK_SYSTEM;
    *done = (size_t)count;
    return CLRPEEK_OK;
}

static struct cp_span substitute(struct cp_core *core, uint64_t address, uint64_t size)
{
    const struct cp_region *next = cp_ranges_from(&core->dumped, address);
    if (next)
        size = cp_min(size, (next->range.start > address ? next->range.start : next->range.end) -
                                address);
    struct cp_span bytes = cp_core_substitute(core, address);
    bytes.size = cp_min(bytes.size, size);
    return bytes;
}

static cp_status read_memory(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    struct cp_core *core = CP_CONTAINER_OF(memory, struct cp_core, source.memory);
    for (*done = 0; *done < size;) {
        char *into = (char *)buffer + *done;
        size_t count;
        cp_status status = cp_core_read_dumped(core, address + *done, into, size - *done, &count);
        if (status) {
            struct cp_span bytes = substitute(core, address + *done, size - *done);
            if (!bytes.size)
                return status;
            memcpy(into, bytes.data, bytes.size);
            count = bytes.size;
        }
        *done += count;
    }
    return CLRPEEK_OK;
}

static struct cp_span view(struct cp_source *source, uint64_t address, uint64_t size)
{
    struct cp_core *core = cp_core_of(source);
    const struct cp_region *piece = cp_regions_find(&core->dumped, address);
    if (!piece || cp_region_offset_of(piece, address) >= core->bytes.size)
        return substitute(core, address, size);
    struct cp_span bytes = cp_span_from(core->bytes, cp_region_offset_of(piece, address));
    bytes.size = cp_min(bytes.size, cp_min(size, piece->range.end - address));
    return bytes;
}

static cp_status open_path(struct cp_source *source, const char *path, int *fd,
                           struct clrpeek_error *error)
{
    return cp_root_open(cp_core_of(source)->root, path, fd, error);
}

static void deinit(struct cp_source *source)
{
    struct cp_core *core = cp_core_of(source);
    cp_core_release_files(core);
    cp_vector_deinit(&core->dumped);
    cp_vector_deinit(&core->threads);
    cp_file_unmap(&core->bytes);
    cp_close_variable(&core->fd);
    cp_close_variable(&core->root);
    pthread_mutex_destroy(&core->lock);
}

static const struct cp_source_ops CORE_OPS = {
    .expect_assembly = cp_core_expect_assembly,
    .identify = cp_core_identify,
    .view = view,
    .open_path = open_path,
    .open_mapped = cp_core_open_mapped,
    .deinit = deinit,
};

static cp_status open_files(struct cp_core *core, const char *path, const char *sysroot,
                            struct clrpeek_error *error)
{
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists && S_ISDIR(info.st_mode))
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s is a directory, not a core", path);
    cp_status status = cp_file_open(AT_FDCWD, path, &core->fd, error);
    if (status)
        return status;
    if (exists && info.st_size == 0)
        return cp_fail(error, CLRPEEK_TRUNCATED,
                       "%s is empty; `ulimit -c` or a full disk may have stopped its writer", path);
    if (exists && !sysroot)
        core->written = info.st_mtime;
    sysroot = sysroot ? sysroot : "/";
    core->root = open(sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (core->root < 0)
        return cp_fail_errno(error, "cannot open the sysroot %s", sysroot);
    return cp_file_map(core->fd, &core->bytes, error);
}

cp_status cp_source_open_core(const char *path, const char *sysroot, struct cp_source **source,
                              struct clrpeek_error *error)
{
    struct cp_core *core = malloc(sizeof(*core));
    if (!core)
        return cp_fail_no_memory(error);
    *core = (struct cp_core){.source = {.memory = {read_memory}, .ops = &CORE_OPS},
                             .fd = -1,
                             .root = -1,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    cp_status status = open_files(core, path, sysroot, error);
    if (!status)
        status = cp_core_unpack(core, path, error);
    if (!status)
        status = cp_core_load(core, path, error);
    if (status) {
        cp_source_close(&core->source);
        return status;
    }
    *source = &core->source;
    return CLRPEEK_OK;
}

cp_status cp_core_copy_threads(struct cp_source *source, cp_os_threads *threads,
                               struct clrpeek_error *error)
{
    CP_FOR_EACH(thread, &cp_core_of(source)->threads) {
        if (!cp_vector_push(threads, *thread))
            return cp_fail_no_memory(error);
    }
    return CLRPEEK_OK;
}
