/* Opening a live target's files, which may be in a container, replaced or deleted. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/root.h"

cp_status cp_process_open_path(struct cp_source *source, const char *path, int *fd,
                               struct clrpeek_error *error)
{
    struct cp_process *process = cp_process_of(source);
    cp_status status = cp_process_find_agent(process, error);
    if (status)
        return status;
    CP_AUTO_CLOSE int root = cp_proc_open(process->agent, "root", O_PATH | O_DIRECTORY);
    if (root < 0)
        return cp_fail_errno(error, "cannot enter the root of process %d", source->pid);
    return cp_root_open(root, path, fd, error);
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

/* The link's text is looked at first, so as not to touch unrelated files on a stalled server. */
static bool follow_if_mapped(int32_t tid, const char *link, const struct cp_region *region, int *fd)
{
    char path[PATH_MAX];
    return cp_proc_read_link(tid, link, path, sizeof(path)) && strstr(path, region->path) &&
           reopen_if_mapped(region, cp_proc_open(tid, link, O_PATH), fd);
}

/* Without privilege, a deleted file can be had only if the target holds it open. */
static bool open_held(int32_t tid, const struct cp_region *region, int *fd)
{
    bool found = follow_if_mapped(tid, "exe", region, fd);
    CP_AUTO_CLOSE int directory = cp_proc_open(tid, "fd", O_RDONLY | O_DIRECTORY);
    cp_ids numbers = {0};
    bool listed = !found && cp_proc_list(directory, &numbers);
    for (size_t i = 0; listed && !found && i < numbers.count; i++) {
        char link[sizeof("fd/-2147483648")];
        snprintf(link, sizeof(link), "fd/%d", numbers.items[i]);
        found = follow_if_mapped(tid, link, region, fd);
    }
    cp_vector_deinit(&numbers);
    return found;
}

static cp_status open_mapped(struct cp_process *process, const struct cp_region *region, int *fd,
                             struct clrpeek_error *error)
{
    /* This takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. */
    if (reopen_if_mapped(region, cp_process_locate_mapped(process, region, 0), fd))
        return CLRPEEK_OK;

    int candidate = -1;
    cp_status status = cp_process_open_path(&process->source, region->path, &candidate, error);
    if ((!status && keep_if_mapped(region, candidate, fd)) || open_held(process->agent, region, fd))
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
