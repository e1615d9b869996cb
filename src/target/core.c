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

/* An address of which the core has no record is a wild one, unless its writer omitted memory
 * without a trace. What a file maps for reading only is that file's to supply, and one that cannot
 * be used is noted by its name. */
static bool is_hole(const void *context, uint64_t address)
{
    const struct cp_source *source = context;
    if (source->live)
        return source->instant;
    const struct cp_region *region = cp_source_find_region(source, address);
    if (!region)
        return CP_CONTAINER_OF(source, const struct cp_core, source)->omits_memory &&
               cp_range_contains(MAPPABLE, address);
    return region->flags & CP_REGION_WRITE ||
           !(source->lacks_file_list || cp_region_has_file(region));
}

struct cp_hole_watch cp_core_holes(const struct cp_source *source, struct cp_notes *const *notes)
{
    return (struct cp_hole_watch){notes, is_hole, .source = source, .is_live = source->live};
}

struct cp_hole_watch cp_core_holes_kept_in(const struct cp_source *source, uint64_t *hole)
{
    return (struct cp_hole_watch){.is_hole = is_hole, .source = source, .deferred = hole};
}

cp_status cp_core_read_dumped(const struct cp_core *core, uint64_t address, void *buffer,
                              size_t size, size_t *done)
{
    *done = 0;
    const struct cp_region *piece = cp_regions_find(&core->dumped, address);
    if (!piece)
        return reason_for_absence(core, address);
    return cp_core_reader_read(core->reader, cp_region_offset_of(piece, address), buffer,
                               cp_min(size, piece->range.end - address), done);
}

static struct cp_span substitute(struct cp_core *core, uint64_t address, uint64_t size)
{
    const struct cp_region *next = cp_ranges_from(&core->dumped, address);
    if (next)
        size = cp_min(size, (next->range.start > address ? next->range.start : next->range.end) -
                                address);
    return cp_core_substitute(core, address, size);
}

static cp_status read_memory(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                             size_t *done)
{
    struct cp_core *core = CP_CONTAINER_OF(memory, struct cp_core, source.memory);
    for (*done = 0; *done < size;) {
        char *into = (char *)buffer + *done;
        size_t count;
        cp_status status = cp_core_read_dumped(core, address + *done, into, size - *done, &count);
        if (status == CLRPEEK_CHANGED)
            return status;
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

static cp_status check_unchanged(struct cp_source *source, struct clrpeek_error *error)
{
    return cp_core_reader_check(cp_core_of(source)->reader, error);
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
    cp_vector_deinit(&core->recovery.segments);
    cp_vector_deinit(&core->recovery.mappings);
    cp_vector_deinit(&core->recovery.assemblies);
    cp_core_reader_close(core->reader);
    cp_close_variable(&core->root);
    pthread_mutex_destroy(&core->lock);
}

static const struct cp_source_ops CORE_OPS = {
    .expect_assembly = cp_core_expect_assembly,
    .identify = cp_core_identify,
    .check_unchanged = check_unchanged,
    .doubt_assembly = cp_core_doubt_assembly,
    .open_path = open_path,
    .copy_mapped = cp_core_copy_mapped,
    .deinit = deinit,
};

static cp_status open_files(struct cp_core *core, const char *path, const char *sysroot,
                            struct clrpeek_error *error)
{
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s is a directory, not a core", path);
    int fd;
    cp_status status = cp_file_open(AT_FDCWD, path, &fd, error);
    if (status)
        return status;
    status = cp_core_reader_open(fd, path, &core->source.watch, &core->reader, error);
    if (status)
        return status;
    if (core->reader->size == 0)
        return cp_fail(error, CLRPEEK_TRUNCATED,
                       "%s is empty; `ulimit -c` or a full disk may have stopped its writer", path);
    sysroot = sysroot ? sysroot : "/";
    core->root = open(sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (core->root < 0)
        return cp_fail_errno(error, "cannot open the sysroot %s", sysroot);
    return CLRPEEK_OK;
}

/* For a core that has no thread pointers. A small one has each stack only from sp's page up, though
 * a stray page below may be there for another reason. */
static bool lacks_unused_stacks(const struct cp_core *core)
{
    const struct cp_source *source = &core->source;
    size_t lacking = 0;
    CP_FOR_EACH(thread, &core->threads) {
        uint64_t page = cp_align_down(thread->registers.value[source->cpu->sp], source->page_size);
        lacking += !cp_regions_find(&core->dumped, page - 1);
    }
    return 2 * lacking > core->threads.count;
}

/* createdump does not say which kind of core it wrote. Those with the heap have all anonymous
 * memory that was ever written to, and so the main thread's control block, which is on no stack. */
static bool is_minidump(const struct cp_core *core)
{
    if (core->writer != CP_CORE_BY_CREATEDUMP)
        return false;
    CP_FOR_EACH(thread, &core->threads) {
        if (!thread->thread_pointer && core->source.cpu->thread_pointer_note)
            return lacks_unused_stacks(core);
        if (!cp_regions_find(&core->dumped, thread->thread_pointer))
            return true;
    }
    return false;
}

cp_status cp_source_open_core(const char *path, const char *sysroot, struct cp_source **source,
                              struct clrpeek_error *error)
{
    struct cp_core *core = malloc(sizeof(*core));
    if (!core)
        return cp_fail_no_memory(error);
    *core = (struct cp_core){.source = {.memory = {read_memory}, .ops = &CORE_OPS},
                             .root = -1,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    cp_status status = open_files(core, path, sysroot, error);
    if (!status)
        status = cp_core_unpack(core, path, error);
    if (!status)
        status = cp_core_load(core, path, error);
    core->omits_memory = !status && is_minidump(core);
    if (!status && core->source.lacks_file_list)
        status = cp_core_recover_libraries(core, error);
    if (core->reader)
        status = cp_source_conclude(&core->source, status, error);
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
