#include "target/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "target/procfs.h"
#include "target/root.h"

enum {
    FILE_SIZE_MAX = 8192
};

/* Version 1 spells "no limit" as a number near 2^63. */
static const uint64_t UNLIMITED = UINT64_C(1) << 62;

struct hierarchy {
    const char *tag; /* in the line of /proc/PID/cgroup, before the path */
    const char *mount, *limit, *usage, *reclaimable;
};

static const struct hierarchy HIERARCHIES[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file "},
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
};

/* The same reading serves for the number of tasks. */
static const struct hierarchy TASK_HIERARCHIES[] = {
    {":pids:", "/sys/fs/cgroup/pids", "pids.max", "pids.current", ""},
    {"0::", "/sys/fs/cgroup", "pids.max", "pids.current", ""},
};

/* A cgroup's folder, as some process sees it. */
struct folder {
    int root;
    char path[PATH_MAX];
};

/* The root may be a container's, which can put anything there. -1 on failure. */
static int open_in(const struct folder *folder, const char *name)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder->path, name);
    int fd;
    return cp_root_open(folder->root, path, &fd, NULL) ? -1 : fd;
}

/* The number that follows `label` at the start of a line, or 0. */
static uint64_t read_number(const struct folder *folder, const char *name, const char *label)
{
    CP_AUTO_CLOSE int fd = open_in(folder, name);
    char text[FILE_SIZE_MAX];
    ssize_t size = pread(fd, text, sizeof(text) - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (cp_starts_with(line, label))
            return strtoull(line + strlen(label), NULL, 10);
    }
    return 0;
}

static struct cp_cgroup_memory climb(const struct hierarchy *hierarchy, struct folder *folder)
{
    const char *top = folder->path + strlen(hierarchy->mount);
    struct cp_cgroup_memory tightest = {0};
    for (char *end = strchr(folder->path, '\0'); end && end >= top;
         end = strrchr(folder->path, '/')) {
        *end = '\0';
        uint64_t limit = read_number(folder, hierarchy->limit, "");
        if (limit && limit < UNLIMITED && (!tightest.limit || limit < tightest.limit))
            tightest = (struct cp_cgroup_memory){
                limit, read_number(folder, hierarchy->usage, ""),
                read_number(folder, "memory.stat", hierarchy->reclaimable)};
    }
    return tightest;
}

/* Where the view's cgroup is if the whole hierarchy is mounted. */
static struct folder folder_of(const struct hierarchy *hierarchy, struct cp_cgroup_view view)
{
    struct folder folder = {.root = view.root};
    const char *line = strstr(view.membership, hierarchy->tag);
    const char *path = line ? line + strlen(hierarchy->tag) : "";
    snprintf(folder.path, sizeof(folder.path), "%s%.*s", hierarchy->mount, (int)strcspn(path, "\n"),
             path);
    return folder;
}

static bool exists(const struct folder *folder)
{
    CP_AUTO_CLOSE int fd = open_in(folder, "cgroup.procs");
    return fd >= 0;
}

/* A container's mount starts at its own cgroup, and the climb ends there. So our mount serves only
 * if the target's cgroup is in it, or is ours too. A sidecar has to use its neighbour's mount. */
static struct cp_cgroup_memory read_hierarchy(const struct hierarchy *hierarchy,
                                              struct cp_cgroup_view target,
                                              struct cp_cgroup_view ours)
{
    struct folder folder = folder_of(hierarchy, target), own = folder_of(hierarchy, ours);
    bool is_outside_namespace = cp_starts_with(folder.path + strlen(hierarchy->mount), "/..");
    if (is_outside_namespace) {
        folder.path[strlen(hierarchy->mount)] = '\0';
    } else {
        folder.root = ours.root;
        if (!exists(&folder) && strcmp(folder.path, own.path) != 0)
            folder.root = target.root;
    }
    return climb(hierarchy, &folder);
}

/* `versions` has a hierarchy for each of the two. */
static struct cp_cgroup_memory read_in(const struct hierarchy *versions,
                                       struct cp_cgroup_view target, struct cp_cgroup_view ours)
{
    for (size_t i = 0; i < CP_COUNT_OF(HIERARCHIES); i++) {
        if (strstr(target.membership, versions[i].tag))
            return read_hierarchy(&versions[i], target, ours);
    }
    return (struct cp_cgroup_memory){0};
}

struct cp_cgroup_memory cp_cgroup_memory_in(struct cp_cgroup_view target,
                                            struct cp_cgroup_view ours)
{
    return read_in(HIERARCHIES, target, ours);
}

static struct cp_cgroup_memory read_for(const struct hierarchy *versions, int32_t pid)
{
    CP_AUTO_FREE char *membership = cp_proc_read(pid, "cgroup", NULL);
    CP_AUTO_FREE char *own_membership = cp_proc_read(getpid(), "cgroup", NULL);
    if (!membership || !own_membership)
        return (struct cp_cgroup_memory){0};
    CP_AUTO_CLOSE int root = cp_proc_open(pid, "root", O_PATH | O_DIRECTORY);
    CP_AUTO_CLOSE int own_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return read_in(versions, (struct cp_cgroup_view){membership, root},
                   (struct cp_cgroup_view){own_membership, own_root});
}

struct cp_cgroup_memory cp_cgroup_memory_of(int32_t pid)
{
    return read_for(HIERARCHIES, pid);
}

uint64_t cp_cgroup_task_limit_of(int32_t pid)
{
    return read_for(TASK_HIERARCHIES, pid).limit;
}
