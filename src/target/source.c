#include "base/file.h"
#include "base/text.h"
#include "target/ranges.h"
#include "target/source_ops.h"

void cp_source_close(struct cp_source *source)
{
    if (!source)
        return;
    source->ops->deinit(source);
    cp_vector_deinit(&source->regions);
    cp_notes_deinit(&source->notes);
    cp_map_deinit(&source->paths);
    cp_arena_deinit(&source->arena);
    free(source);
}

cp_status cp_source_refresh(struct cp_source *source, struct clrpeek_error *error)
{
    return source->ops->refresh ? source->ops->refresh(source, error) : CLRPEEK_OK;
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

struct cp_span cp_source_view(struct cp_source *source, uint64_t address, uint64_t size)
{
    return source->ops->view ? source->ops->view(source, address, size) : (struct cp_span){0};
}

cp_status cp_source_open_path(struct cp_source *source, const char *path, int *fd,
                              struct clrpeek_error *error)
{
    return source->ops->open_path(source, path, fd, error);
}

cp_status cp_source_open_mapped(struct cp_source *source, const struct cp_region *region, int *fd,
                                bool *verified, struct clrpeek_error *error)
{
    *verified = false;
    if (!region->path || region->path[0] != '/')
        return cp_fail(error, CLRPEEK_NOT_FOUND, "no file lies behind that memory");
    return source->ops->open_mapped(source, region, fd, verified, error);
}

void cp_source_expect_assembly(struct cp_source *source, const struct cp_assembly_record *record)
{
    if (source->ops->expect_assembly)
        source->ops->expect_assembly(source, record);
}

struct cp_file_identity cp_source_identify(struct cp_source *source, const struct cp_region *region)
{
    if (source->ops->identify)
        return source->ops->identify(source, region);

    /* To read a live target's memory instead would make it grow. */
    CP_AUTO_CLOSE int fd = -1;
    CP_CLEANUP(cp_file_unmap) struct cp_span bytes = {0};
    bool verified;
    if (cp_source_open_mapped(source, region, &fd, &verified, NULL) ||
        cp_file_map(fd, &bytes, NULL))
        return (struct cp_file_identity){0};
    struct cp_file_identity identity = cp_file_identity_of(bytes);
    identity.size = bytes.size;
    return identity;
}

cp_status cp_source_require_runtime(struct cp_source *source, const struct cp_region *region,
                                    struct clrpeek_error *error)
{
    CP_AUTO_CLOSE int fd = -1;
    bool verified;
    struct clrpeek_error cause;
    if (cp_source_open_mapped(source, region, &fd, &verified, &cause) == CLRPEEK_OK)
        return CLRPEEK_OK;
    return cp_fail(error, CLRPEEK_NOT_DUMPED,
                   "no runtime can be read in this core: %s. `clrpeek files` lists all that the "
                   "core needs",
                   cause.message);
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
