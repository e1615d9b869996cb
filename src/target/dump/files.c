#include "target/dump/files.h"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/statfs.h>

enum {
    /* Debuggers find a library's exports in its first bytes, through the core. */
    ELF_HEAD_SIZE = 16 * 1024,
    OWN_FDS = 16, /* for the drafts, /proc and the workers, however low the limit */
};

/* The subvolumes of btrfs share a device and number their files alike. Equal paths are one copy. */
static bool maps_same_file(const struct cp_region *a, const struct cp_region *b)
{
    return a->inode == b->inode && a->device == b->device && a->path == b->path;
}

static int open_mapped(struct cp_source *source, const struct cp_region *region)
{
    int fd;
    bool verified;
    return cp_source_open_mapped(source, region, &fd, &verified, NULL) ? -1 : fd;
}

void cp_open_file_switch(struct cp_open_file *file, struct cp_source *source,
                         const struct cp_region *region)
{
    if (file->region && maps_same_file(file->region, region))
        return;
    cp_close_variable(&file->fd);
    *file = (struct cp_open_file){region, open_mapped(source, region)};
}

static void add_mark(struct cp_dump_file *file, struct cp_span whole, struct cp_span part)
{
    uint64_t start = (uint64_t)(part.data - whole.data), page_size = (uint64_t)getpagesize();
    file->marks[file->mark_count++] = (struct cp_range){cp_align_down(start, page_size),
                                                        cp_align_up(start + part.size, page_size)};
}

static void find_marks(struct cp_source *source, struct cp_dump_file *file)
{
    CP_AUTO_COPY struct cp_file_copy *copy = NULL;
    if (cp_file_copy_open(file->fd, file->region.path, &source->watch, &copy, NULL))
        return;
    struct cp_file_traits traits = cp_file_traits_of(copy->bytes, copy);
    if (!traits.is_assembly)
        file->marks[file->mark_count++] = (struct cp_range){0, ELF_HEAD_SIZE};
    else if (traits.pdb_names.size)
        add_mark(file, copy->bytes, traits.pdb_names);
    for (size_t i = 0; i < traits.mark_count; i++)
        add_mark(file, copy->bytes, traits.marks[i].bytes);
}

static void examine(const struct cp_dump_files *files, struct cp_dump_file *file)
{
    struct statfs home;
    file->is_in_tmpfs = fstatfs(file->fd, &home) == 0 && home.f_type == TMPFS_MAGIC;
    file->is_module = fstat(file->fd, &file->version) == 0 && cp_file_starts_as_module(file->fd);
    file->mark_count = 0;
    if (file->is_module && files->wants_marks)
        find_marks(files->source, file);
}

static bool has_changed(const struct cp_dump_file *file)
{
    struct stat now;
    return fstat(file->fd, &now) != 0 ||
           cp_file_change_between(&file->version, &now) != CP_FILE_UNCHANGED;
}

static void close_held(void *file)
{
    close(((struct cp_dump_file *)file)->fd);
}

/* Takes over the descriptor of the latest file, if there is room for it. */
static const struct cp_dump_file *hold_latest(struct cp_dump_files *files, uint64_t key)
{
    struct cp_dump_file *file = &files->latest;
    if (file->fd < 0 || !files->spare_fds)
        return file;
    struct cp_dump_file *held = cp_arena_copy(&files->arena, file, sizeof(*file));
    if (!held || !cp_arena_defer(&files->arena, close_held, held))
        return file;
    held->is_held = true;
    *file = (struct cp_dump_file){.fd = -1};
    /* One that cannot be looked up is only opened again. */
    files->spare_fds = cp_map_put(&files->held, key, held) ? files->spare_fds - 1 : 0;
    return held;
}

const struct cp_dump_file *cp_dump_files_get(struct cp_dump_files *files,
                                             const struct cp_region *region)
{
    const uint64_t name[] = {region->device, region->inode, (uintptr_t)region->path};
    uint64_t key = cp_hash_bytes(name, sizeof(name));
    struct cp_dump_file *held = cp_map_get(&files->held, key);
    if (held && maps_same_file(&held->region, region)) {
        if (has_changed(held))
            examine(files, held);
        return held;
    }
    if (files->latest.region.range.end && maps_same_file(&files->latest.region, region))
        return &files->latest;
    cp_close_variable(&files->latest.fd);
    files->latest =
        (struct cp_dump_file){.fd = open_mapped(files->source, region), .region = *region};
    examine(files, &files->latest);
    return hold_latest(files, key);
}

void cp_dump_files_forget_latest(struct cp_dump_files *files)
{
    cp_close_variable(&files->latest.fd);
    files->latest = (struct cp_dump_file){.fd = -1};
}

void cp_dump_files_init(struct cp_dump_files *files, struct cp_source *source, bool wants_marks)
{
    struct rlimit open_files = {0};
    getrlimit(RLIMIT_NOFILE, &open_files);
    uint64_t half = open_files.rlim_cur / 2;
    *files = (struct cp_dump_files){
        .source = source,
        .wants_marks = wants_marks,
        .spare_fds = half - cp_min(half, OWN_FDS),
        .latest.fd = -1,
    };
}

void cp_dump_files_deinit(struct cp_dump_files *files)
{
    cp_dump_files_forget_latest(files);
    cp_map_deinit(&files->held);
    cp_arena_deinit(&files->arena);
}
