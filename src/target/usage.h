/* How much memory a live process uses, and how much it may. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct cp_mapping_usage {
    struct cp_range range;
    uint64_t resident, swapped;
};

typedef CP_VECTOR(struct cp_mapping_usage) cp_mapping_usages;

struct cp_source;

/* Appends each mapping of a live source. It does not stop the process. */
CP_CHECKED cp_status cp_usage_read_mappings(struct cp_source *source, cp_mapping_usages *mappings,
                                            struct clrpeek_error *error);

/* Both are 0 if no cgroup limits the process, or none can be read. */
struct cp_cgroup_memory {
    uint64_t limit, usage;
    uint64_t reclaimable; /* the part of `usage` that is only cached files */
};

/* Of the cgroup with the lowest limit, among the process's own and those above it. */
struct cp_cgroup_memory cp_cgroup_memory_of(int32_t pid);

/* The same from the text of /proc/PID/cgroup, and the folder in which cgroups are mounted. */
struct cp_cgroup_memory cp_cgroup_memory_in(const char *membership, const char *mounts);
