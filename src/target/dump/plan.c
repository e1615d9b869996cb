#include "target/dump/plan.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/text.h"
#include "target/file_traits.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/ranges.h"

/* In an entry of /proc/PID/pagemap. */
static const uint64_t PAGE_PRESENT = UINT64_C(1) << 63, PAGE_SWAPPED = UINT64_C(1) << 62,
                      PAGE_OF_FILE = UINT64_C(1) << 61, PAGE_IS_GUARD = UINT64_C(1) << 58;

enum {
    ENTRIES_PER_READ = 2048,
    READS_PER_POLL = 256,
    /* Debuggers find a library's exports in its first bytes, through the core. */
    ELF_HEAD_SIZE = 16 * 1024,
};

struct planner {
    struct cp_snapshot *snapshot;
    const struct cp_dump_content *content;
    cp_pieces *pieces;
    uint64_t page_size;
    int pagemap;
    uint64_t entries[ENTRIES_PER_READ];
    unsigned reads;
    bool out_of_memory;

    struct cp_open_file file;
    bool is_module;
    int held_fd; /* the copy of the file's descriptor that its pieces have, or -1 */
    uint64_t spare_fds;
    struct cp_range marks[CP_FILE_MARKS_MAX + 1]; /* where the module says which build it is */
    size_t mark_count;
};

bool cp_open_file_switch(struct cp_open_file *file, struct cp_source *source,
                         const struct cp_region *region)
{
    if (file->region && file->region->inode == region->inode &&
        file->region->device == region->device)
        return false;
    cp_close_variable(&file->fd);
    file->region = region;
    bool verified;
    if (cp_source_open_mapped(source, region, &file->fd, &verified, NULL) != CLRPEEK_OK)
        file->fd = -1;
    return true;
}

void cp_pieces_deinit(cp_pieces *pieces)
{
    int closed = -1;
    CP_FOR_EACH(piece, pieces) {
        if (piece->origin == CP_PIECE_MODULE_FILE && piece->module_fd != closed)
            close(closed = piece->module_fd);
    }
    cp_vector_deinit(pieces);
}

static bool hold_module(struct planner *planner)
{
    if (planner->held_fd < 0 && planner->spare_fds) {
        planner->held_fd = fcntl(planner->file.fd, F_DUPFD_CLOEXEC, 0);
        planner->spare_fds--;
    }
    return planner->held_fd >= 0;
}

static void add(struct planner *planner, const struct cp_region *region, struct cp_range range,
                enum cp_piece_origin origin)
{
    cp_pieces *pieces = planner->pieces;
    if (range.start >= range.end)
        return;
    if (!cp_vector_reserve(pieces, pieces->count + 1) || !pieces->items) {
        planner->out_of_memory = true;
        return;
    }
    /* A module that cannot be kept open is copied before the process resumes. */
    if (origin == CP_PIECE_MODULE_FILE && !hold_module(planner))
        origin = CP_PIECE_SHARED_FILE;
    struct cp_piece *last = pieces->count ? &pieces->items[pieces->count - 1] : NULL;
    if (last && last->region == region && last->origin == origin)
        last->range.end = range.end;
    else
        pieces->items[pieces->count++] =
            (struct cp_piece){range, origin, region, .module_fd = planner->held_fd};
}

static void find_marks(struct planner *planner)
{
    CP_CLEANUP(cp_file_unmap) struct cp_span bytes = {0};
    if (cp_file_map(planner->file.fd, &bytes, NULL) != CLRPEEK_OK)
        return;
    struct cp_file_traits traits = cp_file_traits_of(bytes);
    if (!traits.is_assembly)
        planner->marks[planner->mark_count++] = (struct cp_range){0, ELF_HEAD_SIZE};
    for (size_t i = 0; i < traits.mark_count; i++) {
        uint64_t start = (uint64_t)(traits.marks[i].bytes.data - bytes.data);
        planner->marks[planner->mark_count++] =
            (struct cp_range){cp_align_down(start, planner->page_size),
                              cp_align_up(start + traits.marks[i].bytes.size, planner->page_size)};
    }
}

static void examine_file(struct planner *planner, const struct cp_region *region)
{
    if (!cp_open_file_switch(&planner->file, planner->snapshot->source, region))
        return;
    planner->held_fd = -1;
    char magic[SELFMAG];
    planner->is_module = pread(planner->file.fd, magic, sizeof(magic), 0) == sizeof(magic) &&
                         (memcmp(magic, ELFMAG, SELFMAG) == 0 || memcmp(magic, "MZ", 2) == 0);
    planner->mark_count = 0;
    if (planner->is_module && !planner->content->whole_modules)
        find_marks(planner);
}

/* Pages of a module that still are as its file has them. A reader that has the file needs only
 * those that a loader may have changed, and proof that it is the right file. */
static void add_from_module(struct planner *planner, const struct cp_region *region,
                            struct cp_range range, bool whole)
{
    for (uint64_t page = range.start; page < range.end && !whole; page += planner->page_size) {
        bool marked = false;
        for (size_t i = 0; i < planner->mark_count; i++)
            marked |= cp_range_contains(planner->marks[i], cp_region_offset_of(region, page));
        add(planner, region, (struct cp_range){page, page + planner->page_size},
            marked ? CP_PIECE_MODULE_FILE : CP_PIECE_LEFT_OUT);
    }
    if (whole)
        add(planner, region, range, CP_PIECE_MODULE_FILE);
}

/* A page of shared memory that this mapping has not touched may have been written through another,
 * as all of CoreCLR's code is. The file knows. */
static void add_from_shared(struct planner *planner, const struct cp_region *region,
                            struct cp_range range)
{
    while (range.start < range.end && planner->file.fd >= 0) {
        off_t offset = (off_t)cp_region_offset_of(region, range.start);
        off_t data = lseek(planner->file.fd, offset, SEEK_DATA);
        if (data < 0 && errno != ENXIO)
            break;
        uint64_t size = data < 0 ? UINT64_MAX : (uint64_t)(data - offset);
        enum cp_piece_origin origin = CP_PIECE_ZEROS;
        if (size < planner->page_size) {
            /* SEEK_HOLE might search far past the range. */
            origin = CP_PIECE_SHARED_FILE;
            size = planner->page_size;
        }
        size = cp_min(cp_align_down(size, planner->page_size), cp_range_size(range));
        add(planner, region, (struct cp_range){range.start, range.start + size}, origin);
        range.start += size;
    }
    add(planner, region, range, CP_PIECE_LEFT_OUT);
}

enum backing {
    ANONYMOUS,
    MODULE,
    SHARED_MEMORY,
    LOST_FILE, /* it may be a module, but only the process still has it */
    DATA_FILE,
};

static enum backing backing_of(struct planner *planner, const struct cp_region *region)
{
    if (!region->inode && !(region->flags & CP_REGION_SHARED))
        return ANONYMOUS;
    examine_file(planner, region);
    bool is_shared = region->flags & CP_REGION_SHARED;
    if (planner->is_module && !(is_shared && (region->flags & CP_REGION_WRITE)))
        return MODULE;
    if (is_shared && (!region->path || (region->flags & CP_REGION_DELETED) ||
                      region->path[0] == '[' || cp_starts_with(region->path, "/dev/shm/")))
        return SHARED_MEMORY;
    if (!is_shared && region->path && strcmp(region->path, "/dev/zero") == 0)
        return ANONYMOUS;
    return region->flags & CP_REGION_DELETED ? LOST_FILE : DATA_FILE;
}

static bool is_in_memory(uint64_t entry, enum backing backing)
{
    uint64_t excuses =
        PAGE_IS_GUARD | (backing == MODULE || backing == DATA_FILE ? PAGE_OF_FILE : 0);
    return (entry & (PAGE_PRESENT | PAGE_SWAPPED)) && !(entry & excuses);
}

static void add_batch(struct planner *planner, const struct cp_region *region, enum backing backing,
                      uint64_t address, size_t count)
{
    bool whole =
        planner->content->whole_modules || (region->flags & (CP_REGION_WRITE | CP_REGION_DELETED));
    for (size_t i = 0; i < count && backing == MODULE; i++)
        whole |= is_in_memory(planner->entries[i], backing);

    for (size_t first = 0, end; first < count; first = end) {
        bool in_memory = is_in_memory(planner->entries[first], backing);
        for (end = first + 1; end < count; end++) {
            if (is_in_memory(planner->entries[end], backing) != in_memory)
                break;
        }
        struct cp_range run = {address + first * planner->page_size,
                               address + end * planner->page_size};
        if (in_memory)
            add(planner, region, run, CP_PIECE_MEMORY);
        else if (backing == MODULE)
            add_from_module(planner, region, run, whole);
        else if (backing == SHARED_MEMORY)
            add_from_shared(planner, region, run);
        else
            add(planner, region, run, backing == ANONYMOUS ? CP_PIECE_ZEROS : CP_PIECE_LEFT_OUT);
    }
}

static cp_status add_range(struct planner *planner, const struct cp_region *region,
                           struct cp_range range, struct clrpeek_error *error)
{
    enum backing backing = range.start < range.end ? backing_of(planner, region) : ANONYMOUS;
    cp_status status = CLRPEEK_OK;
    while (range.start < range.end && !status) {
        size_t count = cp_min(cp_range_size(range) / planner->page_size, ENTRIES_PER_READ);
        size_t size = count * sizeof(*planner->entries);
        off_t offset = (off_t)(range.start / planner->page_size * sizeof(*planner->entries));
        ssize_t done = pread(planner->pagemap, planner->entries, size, offset);
        if (done < 0)
            return cp_fail_errno(error, "cannot read which pages the process uses");
        if ((size_t)done != size)
            return cp_process_fail_gone(cp_process_of(planner->snapshot->source), error);
        add_batch(planner, region, backing, range.start, count);
        range.start += count * planner->page_size;
        if (++planner->reads % READS_PER_POLL == 0)
            status = cp_snapshot_poll(planner->snapshot, "finding the pages in use", 0, 0, error);
    }
    return status;
}

/* Reading a device can have effects. Of the kernel's own pages, only its code is of use. */
static bool is_off_limits(const struct cp_region *region)
{
    const char *path = region->path ? region->path : "";
    if (cp_starts_with(path, "/dev/"))
        return strcmp(path, "/dev/zero") != 0 && !cp_starts_with(path, "/dev/shm/");
    return cp_starts_with(path, "[vvar") || strcmp(path, "[vsyscall]") == 0 ||
           cp_starts_with(path, "anon_inode:") || cp_starts_with(path, "/sys/");
}

static cp_status add_region(struct planner *planner, const struct cp_region *region,
                            struct clrpeek_error *error)
{
    struct cp_range rest = region->range;
    if (!(region->flags & CP_REGION_READ) || is_off_limits(region)) {
        add(planner, region, rest, CP_PIECE_LEFT_OUT);
        return CLRPEEK_OK;
    }
    if (region->path && strcmp(region->path, "[vdso]") == 0) {
        add(planner, region, rest, CP_PIECE_MEMORY);
        return CLRPEEK_OK;
    }

    cp_status status = CLRPEEK_OK;
    while (rest.start < rest.end && !status) {
        const struct cp_range *next = cp_ranges_from(&planner->content->left_out, rest.start);
        struct cp_range gap = {rest.end, rest.end};
        if (next && next->start < rest.end)
            gap = (struct cp_range){cp_max(next->start, rest.start), cp_min(next->end, rest.end)};
        status = add_range(planner, region, (struct cp_range){rest.start, gap.start}, error);
        add(planner, region, gap, CP_PIECE_LEFT_OUT);
        rest.start = gap.end;
    }
    return status;
}

cp_status cp_dump_plan(struct cp_snapshot *snapshot, const struct cp_dump_content *content,
                       cp_pieces *pieces, struct clrpeek_error *error)
{
    struct cp_source *source = snapshot->source;
    CP_AUTO_CLOSE int pagemap = cp_proc_open(cp_process_of(source)->agent, "pagemap", O_RDONLY);
    if (pagemap < 0 && errno == EACCES)
        return cp_fail(error, CLRPEEK_PERMISSION,
                       "only its owner may read which pages process %d uses; run as that user, or "
                       "with CAP_DAC_READ_SEARCH too",
                       source->pid);
    if (pagemap < 0)
        return cp_fail_errno(error, "cannot read which pages process %d uses", source->pid);
    struct rlimit open_files = {0};
    getrlimit(RLIMIT_NOFILE, &open_files);
    struct planner planner = {
        .snapshot = snapshot,
        .content = content,
        .pieces = pieces,
        .page_size = (uint64_t)getpagesize(),
        .pagemap = pagemap,
        .file = {.fd = -1},
        .held_fd = -1,
        .spare_fds = open_files.rlim_cur / 2,
    };
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < source->regions.count && !status && !planner.out_of_memory; i++)
        status = add_region(&planner, &source->regions.items[i], error);
    cp_close_variable(&planner.file.fd);
    return planner.out_of_memory ? cp_fail_no_memory(error) : status;
}
