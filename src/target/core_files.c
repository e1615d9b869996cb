/* The files that a core's process had mapped, and whether those on disk are the same. */
#include "base/file.h"
#include "target/core.h"
#include "target/file_traits.h"
#include "target/ranges.h"
#include "target/root.h"

enum {
    /* The smallest on any CPU. */
    PAGE = 4096,
};

struct cp_core_file {
    CP_VECTOR(const struct cp_region *) mappings; /* by address */
    bool tried;
    struct cp_span bytes; /* set once the file on disk is found fit to stand in for memory */
    struct cp_file_traits traits;
};

enum likeness {
    UNKNOWN,
    SAME,
    DIFFERENT,
};

static struct cp_core_file *file_behind(const struct cp_core *core, const struct cp_region *region)
{
    return region ? cp_map_get(&core->files, (uintptr_t)region->path) : NULL;
}

bool cp_core_index_files(struct cp_core *core)
{
    CP_FOR_EACH(region, &core->source.regions) {
        if (!region->path || region->path[0] != '/')
            continue;
        struct cp_core_file *file = file_behind(core, region);
        if (!file && (!(file = cp_arena_new(&core->source.arena, struct cp_core_file, 1)) ||
                      !cp_map_put(&core->files, (uintptr_t)region->path, file)))
            return false;
        if (!cp_vector_push(&file->mappings, region))
            return false;
    }
    return true;
}

static enum likeness compare_dumped(const struct cp_core *core, uint64_t address,
                                    struct cp_span expected)
{
    uint8_t dumped[PAGE];
    for (size_t at = 0, count; at < expected.size; at += count) {
        if (cp_core_read_dumped(core, address + at, dumped,
                                cp_min(expected.size - at, sizeof(dumped)), &count))
            return UNKNOWN;
        if (memcmp(dumped, expected.data + at, count) != 0)
            return DIFFERENT;
    }
    return SAME;
}

static enum likeness compare_mark(const struct cp_core *core, const struct cp_core_file *file,
                                  uint64_t offset, struct cp_span expected)
{
    CP_FOR_EACH(mapping, &file->mappings) {
        const struct cp_region *region = *mapping;
        if (region->flags & CP_REGION_WRITE || offset < region->file_offset ||
            !cp_fits(offset - region->file_offset, expected.size, cp_range_size(region->range)))
            continue;
        enum likeness likeness =
            compare_dumped(core, region->range.start + (offset - region->file_offset), expected);
        if (likeness != UNKNOWN)
            return likeness;
    }
    return UNKNOWN;
}

/* A module's mappings reach as far as its last loaded byte, and no further than its last page. */
static bool size_fits(const struct cp_core_file *file, size_t size,
                      const struct cp_file_traits *traits)
{
    uint64_t mapped_end = 0;
    CP_FOR_EACH(mapping, &file->mappings) {
        if ((*mapping)->flags & CP_REGION_READ)
            mapped_end = cp_max(mapped_end, cp_region_offset_of(*mapping, (*mapping)->range.end));
    }
    return traits->loaded_end <= mapped_end && mapped_end <= cp_align_up(size, PAGE);
}

static enum likeness compare_file(const struct cp_core *core, const struct cp_core_file *file,
                                  struct cp_span bytes, const struct cp_file_traits *traits)
{
    enum likeness result = UNKNOWN;
    for (size_t i = 0; i < traits->mark_count; i++) {
        const struct cp_file_mark *mark = &traits->marks[i];
        enum likeness likeness =
            compare_mark(core, file, (uint64_t)(mark->bytes.data - bytes.data), mark->bytes);
        if (likeness == DIFFERENT)
            return DIFFERENT;
        if (likeness == SAME && mark->conclusive)
            result = SAME;
    }
    /* A deleted file's name now belongs to another, unless that proves to be a copy. */
    if (result == UNKNOWN && (file->mappings.items[0]->flags & CP_REGION_DELETED ||
                              !size_fits(file, bytes.size, traits)))
        return DIFFERENT;
    return result;
}

struct candidate {
    int fd;
    struct cp_span bytes;
    struct cp_file_traits traits;
    bool verified;
};

static void release_candidate(struct candidate *candidate)
{
    cp_close_variable(&candidate->fd);
    cp_file_unmap(&candidate->bytes);
}

static cp_status open_candidate(const struct cp_core *core, const struct cp_core_file *file,
                                struct candidate *candidate, struct clrpeek_error *error)
{
    const char *path = file->mappings.items[0]->path;
    cp_status status = cp_root_open(core->root, path, &candidate->fd, error);
    if (status == CLRPEEK_NOT_FOUND)
        return cp_fail(error, status, "%s is missing; give the core's files with --sysroot", path);
    if (status)
        return status;
    status = cp_file_map(candidate->fd, &candidate->bytes, error);
    if (status && status != CLRPEEK_CORRUPT) /* an empty file merely differs */
        return status;
    candidate->traits = cp_file_traits_of(candidate->bytes);
    enum likeness likeness = compare_file(core, file, candidate->bytes, &candidate->traits);
    candidate->verified = likeness == SAME;
    if (likeness == DIFFERENT)
        return cp_fail(error, CLRPEEK_CHANGED,
                       "%s is not the file that the process had loaded; give that with --sysroot",
                       path);
    return CLRPEEK_OK;
}

cp_status cp_core_open_mapped(struct cp_source *source, const struct cp_region *region, int *fd,
                              bool *verified, struct clrpeek_error *error)
{
    const struct cp_core *core = cp_core_of(source);
    const struct cp_core_file *file = file_behind(core, region);
    if (!file)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "the process had not mapped %s", region->path);
    CP_CLEANUP(release_candidate) struct candidate candidate = {.fd = -1};
    cp_status status = open_candidate(core, file, &candidate, error);
    if (status)
        return status;
    *verified = candidate.verified;
    *fd = candidate.fd;
    candidate.fd = -1;
    return CLRPEEK_OK;
}

static void load_stand_in(struct cp_core *core, struct cp_core_file *file)
{
    file->tried = true;
    struct clrpeek_error error;
    CP_CLEANUP(release_candidate) struct candidate candidate = {.fd = -1};
    cp_status status = open_candidate(core, file, &candidate, &error);
    /* Nobody could supply a memfd or the like. */
    if (status &&
        !(status == CLRPEEK_NOT_FOUND && file->mappings.items[0]->flags & CP_REGION_DELETED))
        cp_note_warning(&core->source.notes, "%s", error.message);
    if (status || !candidate.traits.is_module)
        return;
    if (!candidate.verified)
        cp_note_warning(&core->source.notes,
                        "the core holds nothing that identifies some of its files, so those on "
                        "disk were checked only by size");
    file->traits = candidate.traits;
    file->bytes = candidate.bytes;
    candidate.bytes = (struct cp_span){0};
}

/* A region's own flags do not settle it: relocated data is often made read-only afterwards. */
static bool may_be_modified(const struct cp_core_file *file, const struct cp_region *region)
{
    /* In a small library, code and data share pages of the file. Only the address tells. */
    const struct cp_region *first = file->mappings.items[0];
    if (first->file_offset == 0 &&
        region->range.end - first->range.start <= file->traits.read_only_size)
        return false;
    for (size_t i = 0; i < file->traits.writable_count; i++) {
        struct cp_range part = file->traits.writable[i];
        if (cp_align_down(part.start, PAGE) <= region->file_offset &&
            cp_region_offset_of(region, region->range.end) <= cp_align_up(part.end, PAGE))
            return true;
    }
    return false;
}

struct cp_span cp_core_substitute(struct cp_core *core, uint64_t address)
{
    const struct cp_region *region = cp_source_find_region(&core->source, address);
    struct cp_core_file *file = file_behind(core, region);
    if (!file || !(region->flags & CP_REGION_READ))
        return (struct cp_span){0};
    bool is_writable = region->flags & CP_REGION_WRITE;
    if (is_writable && !core->source.reads_assembly_constants)
        return (struct cp_span){0};

    pthread_mutex_lock(&core->lock);
    if (!file->tried)
        load_stand_in(core, file);
    pthread_mutex_unlock(&core->lock);

    bool is_constant = core->source.reads_assembly_constants && file->traits.is_assembly;
    if (!is_constant && (is_writable || may_be_modified(file, region)))
        return (struct cp_span){0};
    struct cp_span bytes = cp_span_from(file->bytes, cp_region_offset_of(region, address));
    bytes.size = cp_min(bytes.size, region->range.end - address);
    return bytes;
}

void cp_core_release_files(struct cp_core *core)
{
    for (size_t i = 0; i < core->files.capacity; i++) {
        struct cp_core_file *file = core->files.entries[i].value;
        if (file) {
            cp_vector_deinit(&file->mappings);
            cp_file_unmap(&file->bytes);
        }
    }
    cp_map_deinit(&core->files);
}
