/* How much memory, and how many tasks, a process's cgroup allows it. The files are those of the
 * kernel's Documentation/admin-guide/cgroup-v2.rst and cgroup-v1/memory.rst. */
#pragma once

#include "base/common.h"

/* Both are 0 if no cgroup limits the process, or none can be read. */
struct cp_cgroup_memory {
    uint64_t limit, usage;
    uint64_t reclaimable; /* the part of `usage` that is only cached files */
};

/* Of the cgroup with the lowest limit, among the process's own and those above it. */
struct cp_cgroup_memory cp_cgroup_memory_of(int32_t pid);

/* The lowest `pids.max` among them, or 0. */
uint64_t cp_cgroup_task_limit_of(int32_t pid);

/* What one process sees of cgroups. */
struct cp_cgroup_view {
    const char *membership; /* the text of its /proc/PID/cgroup */
    int root;               /* its root folder, or -1 */
};

/* The same, for any two processes. */
struct cp_cgroup_memory cp_cgroup_memory_in(struct cp_cgroup_view target,
                                            struct cp_cgroup_view ours);
