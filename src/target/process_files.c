/* Opening a live target's files, which may be in a container, replaced or deleted. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/root.h"

enum {
    COPY_MAX = 256 * 1024 * 1024
};

static cp_status check_path(struct cp_process *process, const char *path,
                            struct clrpeek_error *error)
{
    if (cp_file_server_is_stalled(&process->servers, process->agent, path))
        return cp_fail(error, CLRPEEK_LIMIT, "the file server of %s does not answer", path);
    return CLRPEEK_OK;
}

cp_status cp_process_check_server(struct cp_process *process, const struct cp_region *region,
                                  struct clrpeek_error *error)
{
    /* A file system with a server has no block device, and so no major number. */
    if (!region->path || region->path[0] != '/' || !region->device || major(region->device))
        return CLRPEEK_OK;
    return check_path(process, region->path, error);
}

static cp_status open_in_root(struct cp_process *process, const char *path, int *fd,
                              struct clrpeek_error *error)
{
    cp_status status = cp_process_find_agent(process, error);
    if (status)
        return status;
    CP_AUTO_CLOSE int root = cp_proc_open(process->agent, "root", O_PATH | O_DIRECTORY);
    if (root < 0)
        return cp_fail_errno(error, "cannot enter the root of process %d", process->source.pid);
    status = cp_root_open(root, path, fd, error);
    if (status == CLRPEEK_PERMISSION)
        return cp_fail(error, status,
                       "we may not read %s; run as the process's user, or with CAP_DAC_READ_SEARCH",
                       path);
    return status;
}

static bool keep_if_mapped(const struct cp_region *region, int candidate, int *fd)
{
    if (!cp_process_maps_file(region, candidate)) {
        close(candidate);
        return false;
    }
    *fd = candidate;
    return true;
}

/* Takes over `path_fd`, which may be -1. */
static bool reopen_if_mapped(const struct cp_region *region, int path_fd, int *fd)
{
    CP_AUTO_CLOSE int owned = path_fd;
    int candidate = -1;
    return owned >= 0 && !cp_file_reopen(owned, region->path, &candidate, NULL) &&
           keep_if_mapped(region, candidate, fd);
}

/* Opens what a link in /proc leads to, if that is the file of `region`. Without a region, any
 * deleted file of that path will do. The link's text is looked at first, so as not to touch
 * unrelated files on a stalled server. */
static bool follow(int32_t tid, const char *link, const char *path, const struct cp_region *region,
                   int *fd)
{
    char text[PATH_MAX];
    const char *found =
        cp_proc_read_link(tid, link, text, sizeof(text)) ? strstr(text, path) : NULL;
    if (!found)
        return false;
    if (region)
        return reopen_if_mapped(region, cp_proc_open(tid, link, O_PATH), fd);
    if (strcmp(found + strlen(path), " (deleted)") != 0)
        return false;
    CP_AUTO_CLOSE int path_fd = cp_proc_open(tid, link, O_PATH);
    return path_fd >= 0 && !cp_file_reopen(path_fd, path, fd, NULL);
}

/* Without privilege, a deleted file can be had only if the target holds it open. */
static bool open_held(int32_t tid, const char *path, const struct cp_region *region, int *fd)
{
    bool found = follow(tid, "exe", path, region, fd);
    CP_AUTO_CLOSE int directory = cp_proc_open(tid, "fd", O_RDONLY | O_DIRECTORY);
    cp_ids numbers = {0};
    bool listed = !found && cp_proc_list(directory, &numbers);
    for (size_t i = 0; listed && !found && i < numbers.count; i++) {
        char link[sizeof("fd/-2147483648")];
        snprintf(link, sizeof(link), "fd/%d", numbers.items[i]);
        found = follow(tid, link, path, region, fd);
    }
    cp_vector_deinit(&numbers);
    return found;
}

static cp_status open_mapped(struct cp_process *process, const struct cp_region *region, int *fd,
                             struct clrpeek_error *error)
{
    cp_status status = cp_process_check_server(process, region, error);
    if (status)
        return status;
    /* This takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
    if (reopen_if_mapped(region, cp_process_locate_mapped(process, region, 0), fd))
        return CLRPEEK_OK;

    int candidate = -1;
    status = open_in_root(process, region->path, &candidate, error);
    if ((!status && keep_if_mapped(region, candidate, fd)) ||
        open_held(process->agent, region->path, region, fd))
        return CLRPEEK_OK;
    if (status && !(status == CLRPEEK_NOT_FOUND && region->flags & CP_REGION_DELETED))
        return status;
    return cp_fail(error, CLRPEEK_CHANGED,
                   "%s was %s after the process loaded it; root can still read the original",
                   region->path, status ? "deleted" : "replaced");
}

cp_status cp_process_open_mapped(struct cp_source *source, const struct cp_region *region, int *fd,
                                 bool *verified, struct clrpeek_error *error)
{
    cp_status status = open_mapped(cp_process_of(source), region, fd, error);
    *verified = !status;
    return status;
}

/* For a file that is mapped whole and unchanged, as Mono maps a symbol file. The copy is padded to
 * whole pages. */
static bool copy_mapping(struct cp_source *source, const struct cp_region *region, int *fd)
{
    uint64_t size = cp_range_size(region->range);
    if (region->file_offset || (region->flags & CP_REGION_WRITE) || size > COPY_MAX)
        return false;
    CP_AUTO_CLOSE int copy = memfd_create("copy", MFD_CLOEXEC);
    if (copy < 0 || ftruncate(copy, (off_t)size) != 0)
        return false;
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, copy, 0);
    if (bytes == MAP_FAILED)
        return false;
    size_t done;
    cp_status status =
        source->memory.read(&source->memory, region->range.start, bytes, size, &done);
    munmap(bytes, size);
    *fd = status ? -1 : fcntl(copy, F_DUPFD_CLOEXEC, 0);
    return *fd >= 0;
}

/* A symbol file that went away with its assembly lives on if the runtime has read lines from it. */
static bool open_former(struct cp_process *process, const char *path, int *fd)
{
    size_t folder_length = (size_t)(cp_path_file_name(path) - path);
    bool folder_changed = false;
    CP_FOR_EACH(region, &process->source.regions) {
        if (!(region->flags & CP_REGION_DELETED) || !region->path ||
            strncmp(region->path, path, folder_length) != 0)
            continue;
        folder_changed = true;
        if (strcmp(region->path, path) == 0 &&
            (!open_mapped(process, region, fd, NULL) || copy_mapping(&process->source, region, fd)))
            return true;
    }
    return folder_changed && open_held(process->agent, path, NULL, fd);
}

cp_status cp_process_open_path(struct cp_source *source, const char *path, int *fd,
                               struct clrpeek_error *error)
{
    struct cp_process *process = cp_process_of(source);
    cp_status status = check_path(process, path, error);
    if (status)
        return status;
    return open_former(process, path, fd) ? CLRPEEK_OK : open_in_root(process, path, fd, error);
}
