#include "target/dump/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/ranges.h"

enum {
    /* Above the largest library or assembly. More would be data, and would swell the process. */
    FAULTED_MAPPING_MAX = 256 << 20,
};

enum backing {
    ANONYMOUS,
    MODULE,
    SHARED_MEMORY, /* or any file that only the process still has */
    DATA_FILE,
};

struct planner {
    struct cp_source *source;
    struct cp_pages *pages;
    struct cp_dump_files *files;
    const struct cp_dump_content *content;
    struct cp_dump_plan *plan;
    uint64_t page_size;
    cp_page_runs runs;
    uint64_t entries[CP_PAGE_ENTRIES_MAX];
    bool out_of_memory;

    /* Of the region at hand. */
    const struct cp_mapping_usage *mapping; /* may be NULL */
    const struct cp_dump_file *file;
    bool has_fault_handler;
    const char *loss; /* why some of its pages cannot be had, or NULL */
};

static const struct cp_dump_file NO_FILE = {.fd = -1};

void cp_dump_plan_deinit(struct cp_dump_plan *plan)
{
    cp_vector_deinit(&plan->pieces);
    cp_close_variable(&plan->memory_fd);
}

static void add(struct planner *planner, const struct cp_region *region, struct cp_range range,
                enum cp_piece_origin origin)
{
    cp_pieces *pieces = &planner->plan->pieces;
    if (range.start >= range.end)
        return;
    if (!cp_vector_reserve(pieces, pieces->count + 1) || !pieces->items) {
        planner->out_of_memory = true;
        return;
    }
    /* A module that cannot be kept open is copied before the process resumes. */
    if (origin == CP_PIECE_MODULE_FILE && !planner->file->is_held)
        origin = CP_PIECE_SHARED_FILE;
    struct cp_piece *last = pieces->count ? &pieces->items[pieces->count - 1] : NULL;
    if (last && last->region == region && last->origin == origin)
        last->range.end = range.end;
    else
        pieces->items[pieces->count++] = (struct cp_piece){
            range, origin, region, .file = planner->file->is_held ? planner->file : NULL};
}

static void add_lost(struct planner *planner, const struct cp_region *region, struct cp_range range,
                     const char *reason)
{
    if (range.start < range.end && !planner->loss)
        planner->loss = reason;
    add(planner, region, range, CP_PIECE_LEFT_OUT);
}

/* Pages that do not exist yet. */
static void add_untouched(struct planner *planner, const struct cp_region *region,
                          struct cp_range range)
{
    if (planner->has_fault_handler)
        add_lost(planner, region, range, "its userfaultfd handler has yet to supply those pages");
    else
        add(planner, region, range, CP_PIECE_ZEROS);
}

/* Pages of a module that still are as its file has them. A reader that has the file needs only
 * those that a loader may have changed, and proof that it is the right file. */
static void add_from_module(struct planner *planner, const struct cp_region *region,
                            struct cp_range range, bool whole)
{
    for (uint64_t page = range.start; page < range.end && !whole; page += planner->page_size) {
        bool marked = false;
        for (size_t i = 0; i < planner->file->mark_count; i++)
            marked |= cp_range_contains(planner->file->marks[i], cp_region_offset_of(region, page));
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
    while (range.start < range.end && planner->file->fd >= 0) {
        off_t offset = (off_t)cp_region_offset_of(region, range.start);
        off_t data = lseek(planner->file->fd, offset, SEEK_DATA);
        if (data < 0 && errno != ENXIO)
            break;
        uint64_t size = data < 0 ? UINT64_MAX : (uint64_t)(data - offset);
        /* Data is taken a page at a time, since SEEK_HOLE might search far past the range. */
        bool is_data = size < planner->page_size;
        size = is_data ? planner->page_size
                       : cp_min(cp_align_down(size, planner->page_size), cp_range_size(range));
        struct cp_range part = {range.start, range.start + size};
        if (is_data)
            add(planner, region, part, CP_PIECE_SHARED_FILE);
        else
            add_untouched(planner, region, part);
        range.start = part.end;
    }
    /* To read them through the process would allocate each one that does not exist. */
    add_lost(planner, region, range,
             "its file cannot be opened, and the process does not have those pages mapped in; "
             "run as root, or with CAP_CHECKPOINT_RESTORE too");
}

/* The kernel lists two kinds of private anonymous memory under the names of files. */
static bool is_anonymous(const struct cp_region *region)
{
    return !(region->flags & CP_REGION_SHARED) &&
           (!region->inode || !region->path || strcmp(region->path, "/dev/zero") == 0 ||
            strcmp(region->path, "/anon_hugepage") == 0);
}

static enum backing backing_of(struct planner *planner, const struct cp_region *region)
{
    if (is_anonymous(region))
        return ANONYMOUS;
    if (cp_process_check_server(cp_process_of(planner->source), region, NULL))
        planner->loss = "its file system does not answer";
    else
        planner->file = cp_dump_files_get(planner->files, region);
    bool is_shared = region->flags & CP_REGION_SHARED;
    if (planner->file->is_module && !(is_shared && (region->flags & CP_REGION_WRITE)))
        return MODULE;
    if (!region->path || (region->flags & CP_REGION_DELETED) || region->path[0] == '[' ||
        cp_starts_with(region->path, "/dev/shm/") || (is_shared && planner->file->is_in_tmpfs))
        return SHARED_MEMORY;
    return DATA_FILE;
}

static bool is_in_memory(uint64_t entry, enum backing backing)
{
    uint64_t excuses =
        CP_PAGE_IS_GUARD | (backing == MODULE || backing == DATA_FILE ? CP_PAGE_OF_FILE : 0);
    return (entry & (CP_PAGE_PRESENT | CP_PAGE_SWAPPED)) && !(entry & excuses);
}

static void add_present(struct planner *planner, const struct cp_region *region,
                        struct cp_range range)
{
    add(planner, region, range,
        planner->has_fault_handler ? CP_PIECE_USERFAULT_MEMORY : CP_PIECE_MEMORY);
}

/* A library that was deleted from a disk, as by a deployment, and that we cannot open. To read it
 * through the process only brings clean pages into the cache, where tmpfs would allocate them. The
 * kernel unmaps such pages whenever it likes, so even those that were in use may be absent. */
static bool is_only_on_disk(const struct planner *planner, const struct cp_region *region)
{
    return planner->file->fd < 0 && major(region->device) && !planner->has_fault_handler &&
           !(region->flags & CP_REGION_SHARED) &&
           cp_range_size(region->range) <= FAULTED_MAPPING_MAX;
}

/* For all but modules. */
static void add_absent(struct planner *planner, const struct cp_region *region,
                       enum backing backing, struct cp_range range)
{
    if (backing == SHARED_MEMORY && is_only_on_disk(planner, region))
        add(planner, region, range, CP_PIECE_MEMORY);
    else if (backing == SHARED_MEMORY)
        add_from_shared(planner, region, range);
    else if (backing == ANONYMOUS)
        add_untouched(planner, region, range);
    else
        add(planner, region, range, CP_PIECE_LEFT_OUT);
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
            add_present(planner, region, run);
        else if (backing == MODULE)
            add_from_module(planner, region, run, whole);
        else
            add_absent(planner, region, backing, run);
    }
}

/* A missing page that userfaultfd protects from writing is listed as swapped out. */
static void forget_placeholders(struct planner *planner, uint64_t address, size_t count)
{
    for (size_t i = 0; i < count; i++, address += planner->page_size) {
        char byte;
        if ((planner->entries[i] & CP_PAGE_SWAPPED) &&
            pread(planner->plan->memory_fd, &byte, 1, (off_t)address) != 1)
            planner->entries[i] = 0;
    }
}

static cp_status add_by_entries(struct planner *planner, const struct cp_region *region,
                                enum backing backing, struct cp_range range,
                                struct clrpeek_error *error)
{
    while (range.start < range.end) {
        size_t count = cp_min(cp_range_size(range) / planner->page_size, CP_PAGE_ENTRIES_MAX);
        cp_status status =
            cp_pages_read(planner->pages, range.start, count, planner->entries, error);
        if (status)
            return status;
        if (planner->has_fault_handler)
            forget_placeholders(planner, range.start, count);
        add_batch(planner, region, backing, range.start, count);
        range.start += count * planner->page_size;
    }
    return CLRPEEK_OK;
}

static cp_status add_range(struct planner *planner, const struct cp_region *region,
                           struct cp_range range, struct clrpeek_error *error)
{
    if (range.start >= range.end)
        return CLRPEEK_OK;
    enum backing backing = backing_of(planner, region);
    if (backing == MODULE)
        return add_by_entries(planner, region, backing, range, error);

    cp_status status =
        cp_pages_find(planner->pages, range, planner->mapping, &planner->runs, error);
    for (size_t i = 0; i < planner->runs.count && !status; i++) {
        const struct cp_page_run *run = &planner->runs.items[i];
        add_absent(planner, region, backing, (struct cp_range){range.start, run->range.start});
        if (run->is_present && backing != DATA_FILE)
            add_present(planner, region, run->range);
        else
            status = add_by_entries(planner, region, backing, run->range, error);
        range.start = run->range.end;
    }
    if (!status)
        add_absent(planner, region, backing, range);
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

static cp_status open_memory(struct planner *planner, struct clrpeek_error *error)
{
    struct cp_source *source = planner->source;
    if (planner->plan->memory_fd < 0)
        planner->plan->memory_fd = cp_proc_open(cp_process_of(source)->agent, "mem", O_RDONLY);
    return planner->plan->memory_fd < 0
               ? cp_fail_errno(error, "cannot open the memory of process %d", source->pid)
               : CLRPEEK_OK;
}

static cp_status add_region(struct planner *planner, const struct cp_region *region,
                            struct clrpeek_error *error)
{
    struct cp_range rest = region->range;
    const struct cp_mapping_usage *mapping =
        cp_ranges_from(&planner->content->mappings, rest.start);
    planner->mapping = mapping && mapping->range.start < rest.end ? mapping : NULL;
    planner->file = &NO_FILE;
    unsigned flags = planner->mapping ? mapping->flags : 0;
    if (!(region->flags & CP_REGION_READ) || (flags & CP_MAPPING_DEVICE) || is_off_limits(region)) {
        add(planner, region, rest, CP_PIECE_LEFT_OUT);
        return CLRPEEK_OK;
    }
    if (region->path && strcmp(region->path, "[vdso]") == 0) {
        add(planner, region, rest, CP_PIECE_MEMORY);
        return CLRPEEK_OK;
    }

    if ((flags & CP_MAPPING_DONT_DUMP) && !planner->content->includes_dont_dump) {
        add(planner, region, rest, CP_PIECE_LEFT_OUT);
        planner->plan->dont_dump_size += cp_range_size(rest);
        return CLRPEEK_OK;
    }

    planner->loss = NULL;
    planner->has_fault_handler = flags & CP_MAPPING_USERFAULT;
    cp_status status = planner->has_fault_handler ? open_memory(planner, error) : CLRPEEK_OK;
    while (rest.start < rest.end && !status) {
        const struct cp_range *next = cp_ranges_from(&planner->content->left_out, rest.start);
        struct cp_range gap = {rest.end, rest.end};
        if (next && next->start < rest.end)
            gap = (struct cp_range){cp_max(next->start, rest.start), cp_min(next->end, rest.end)};
        status = add_range(planner, region, (struct cp_range){rest.start, gap.start}, error);
        add(planner, region, gap, CP_PIECE_LEFT_OUT);
        rest.start = gap.end;
    }
    if (planner->loss)
        cp_note_gap(planner->content->notes, CP_CORE_INCOMPLETE,
                    "the core lacks part of %s at 0x%" PRIx64 ": %s",
                    region->path ? region->path : "the memory", region->range.start, planner->loss);
    return status;
}

cp_status cp_dump_plan(struct cp_pages *pages, struct cp_dump_files *files,
                       const struct cp_dump_content *content, struct cp_dump_plan *plan,
                       struct clrpeek_error *error)
{
    struct cp_source *source = pages->source;
    struct planner planner = {
        .source = source,
        .pages = pages,
        .files = files,
        .content = content,
        .plan = plan,
        .page_size = (uint64_t)getpagesize(),
    };
    plan->pieces.count = plan->dont_dump_size = 0;
    cp_status status = cp_pages_begin(pages, error);
    for (size_t i = 0; i < source->regions.count && !status && !planner.out_of_memory; i++)
        status = add_region(&planner, &source->regions.items[i], error);
    cp_dump_files_forget_latest(files);
    cp_vector_deinit(&planner.runs);
    return planner.out_of_memory ? cp_fail_no_memory(error) : status;
}
