#include <fcntl.h>
#include <stdio.h>

#include "base/allocation.h"
#include "base/text.h"
#include "target/file_traits.h"
#include "target/ranges.h"
#include "target/source_ops.h"

void cp_source_close(struct cp_source *source)
{
    if (!source)
        return;
    source->ops->deinit(source);
    cp_stores_destroy(source->stores);
    cp_vector_deinit(&source->regions);
    cp_notes_deinit(&source->notes);
    cp_file_watch_deinit(&source->watch);
    cp_map_deinit(&source->versions);
    cp_map_deinit(&source->paths);
    cp_arena_deinit(&source->arena);
    free(source);
}

cp_status cp_source_refresh(struct cp_source *source, struct clrpeek_error *error)
{
    return source->ops->refresh ? source->ops->refresh(source, error) : CLRPEEK_OK;
}

bool cp_source_may_have_grown(struct cp_source *source)
{
    return source->ops->may_have_grown && source->ops->may_have_grown(source);
}

bool cp_region_has_file(const struct cp_region *region)
{
    return region->path && region->path[0] == '/' && !cp_starts_with(region->path, "/memfd:") &&
           strcmp(region->path, "/dev/zero") != 0;
}

const struct cp_region *cp_regions_find(const cp_regions *regions, uint64_t address)
{
    const struct cp_region *region = cp_ranges_from(regions, address);
    return region && region->range.start <= address ? region : NULL;
}

const struct cp_region *cp_source_find_region(const struct cp_source *source, uint64_t address)
{
    return cp_regions_find(&source->regions, address);
}

/* The main stack and the libraries lie at the top of the address space, whatever its size. Unlike
 * the kernel's own mask, they are in every kind of core. */
uint64_t cp_source_signature_bits(const struct cp_source *source)
{
    const cp_regions *regions = &source->regions;
    if (!source->cpu->signature_bits || !regions->count)
        return source->cpu->signature_bits;
    uint64_t highest = regions->items[regions->count - 1].range.end - 1;
    return source->cpu->signature_bits | ~(UINT64_MAX >> __builtin_clzll(highest | 1));
}

cp_status cp_source_conclude(struct cp_source *source, cp_status status,
                             struct clrpeek_error *error)
{
    if (source->ops->check_unchanged) {
        cp_status change = source->ops->check_unchanged(source, error);
        if (change)
            return change;
    }
    struct clrpeek_error cause;
    if (status && error && cp_file_watch_check(&source->watch, &cause)) {
        size_t used = strlen(cause.message);
        snprintf(cause.message + used, sizeof(cause.message) - used, "; %.*s",
                 (int)(sizeof(cause.message) - used), error->message);
        memcpy(error->message, cause.message, sizeof(error->message));
    }
    return status;
}

cp_status cp_source_open_path(struct cp_source *source, const char *path, int *fd,
                              struct clrpeek_error *error)
{
    return source->ops->open_path(source, path, fd, error);
}

static cp_status require_file(const struct cp_region *region, struct clrpeek_error *error)
{
    return region->path && region->path[0] == '/'
               ? CLRPEEK_OK
               : cp_fail(error, CLRPEEK_NOT_FOUND, "no file lies behind that memory");
}

cp_status cp_source_open_mapped(struct cp_source *source, const struct cp_region *region, int *fd,
                                bool *verified, struct clrpeek_error *error)
{
    *verified = false;
    cp_status status = require_file(region, error);
    return status ? status : source->ops->open_mapped(source, region, fd, verified, error);
}

/* A profile, or a later snapshot, comes back to a file. If that was overwritten, the process runs
 * code from one build while its file and its mapping describe another. */
static void compare_with_earlier(struct cp_source *source, int fd, const struct cp_file_copy *copy)
{
    /* A new file may get the number of a deleted one. */
    struct statx birth = {0};
    statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &birth);
    uint64_t inode[] = {copy->version.st_dev, copy->version.st_ino,
                        (uint64_t)birth.stx_btime.tv_sec, birth.stx_btime.tv_nsec};
    uint64_t key = cp_hash_bytes(inode, sizeof(inode));
    const struct stat *earlier = cp_map_get(&source->versions, key);
    struct clrpeek_error failure;
    if (!earlier) {
        void *kept = cp_arena_copy(&source->arena, &copy->version, sizeof(copy->version));
        if (!kept || !cp_map_put(&source->versions, key, kept))
            cp_allocation_failed();
    } else if (cp_file_change_between(earlier, &copy->version) > CP_FILE_TOUCHED) {
        cp_error_set(&failure, CLRPEEK_CHANGED,
                     "%s was overwritten after the process loaded it, so its names and lines may "
                     "be another build's",
                     copy->path);
        cp_file_watch_add(&source->watch, &failure);
    }
}

static cp_status copy_live(struct cp_source *source, const struct cp_region *region,
                           struct cp_file_copy **copy, bool *verified, struct clrpeek_error *error)
{
    CP_AUTO_CLOSE int fd = -1;
    cp_status status = source->ops->open_mapped(source, region, &fd, verified, error);
    if (status)
        return status;
    status = cp_file_copy_open(fd, region->path, &source->watch, copy, error);
    if (!status)
        compare_with_earlier(source, fd, *copy);
    return status;
}

cp_status cp_source_copy_mapped(struct cp_source *source, const struct cp_region *region,
                                struct cp_file_copy **copy, bool *verified,
                                struct clrpeek_error *error)
{
    *verified = false;
    cp_status status = require_file(region, error);
    if (status)
        return status;
    return source->live ? copy_live(source, region, copy, verified, error)
                        : source->ops->copy_mapped(source, region, copy, verified, error);
}

void cp_source_expect_assembly(struct cp_source *source, const struct cp_assembly_record *record)
{
    if (source->ops->expect_assembly)
        source->ops->expect_assembly(source, record);
}

const char *cp_source_doubt_assembly(struct cp_source *source, uint64_t address)
{
    return source->ops->doubt_assembly ? source->ops->doubt_assembly(source, address) : NULL;
}

struct cp_file_identity cp_source_identify(struct cp_source *source, const struct cp_region *region)
{
    if (source->ops->identify)
        return source->ops->identify(source, region);

    /* To read a live target's memory instead would make it grow. */
    CP_AUTO_CLOSE int fd = -1;
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    bool verified;
    if (cp_source_open_mapped(source, region, &fd, &verified, NULL))
        return (struct cp_file_identity){0};
    /* Data may well be written to meanwhile. */
    struct stat info;
    if (!cp_file_starts_as_module(fd))
        return (struct cp_file_identity){.size =
                                             fstat(fd, &info) == 0 ? (uint64_t)info.st_size : 0};
    if (cp_file_copy_open(fd, region->path, &source->watch, &file, NULL))
        return (struct cp_file_identity){0};
    struct cp_file_identity identity = cp_file_identity_of(file->bytes, file);
    identity.size = file->bytes.size;
    return identity;
}

cp_status cp_source_require_runtime(struct cp_source *source, const struct cp_region *region,
                                    struct clrpeek_error *error)
{
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    bool verified;
    struct clrpeek_error cause;
    if (cp_source_copy_mapped(source, region, &file, &verified, &cause) == CLRPEEK_OK)
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_NOT_DUMPED, "no runtime can be read in this core: %s%s",
                   cause.message,
                   strstr(cause.message, "`clrpeek files")
                       ? ""
                       : ". `clrpeek files` lists all that the core needs");
}

bool cp_source_name_region(struct cp_source *source, struct cp_region *region, const char *name)
{
    static const char DELETED[] = " (deleted)";
    size_t length = strlen(name);
    if (length > strlen(DELETED) && strcmp(name + length - strlen(DELETED), DELETED) == 0) {
        length -= strlen(DELETED);
        region->flags |= CP_REGION_DELETED;
    }
    if (length == 0)
        return true;

    uint64_t key = cp_hash_bytes(name, length);
    char *path = cp_map_get(&source->paths, key);
    if (!path || strncmp(path, name, length) != 0 || path[length]) {
        path = cp_arena_strndup(&source->arena, name, length);
        if (!path || !cp_map_put(&source->paths, key, path))
            return false;
    }
    region->path = path;
    return true;
}
