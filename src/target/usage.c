#include "target/usage.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "target/process.h"
#include "target/procfs.h"

enum {
    KIBIBYTE = 1024
};

/* Version 1 spells "no limit" as a number near 2^63. */
static const uint64_t UNLIMITED = UINT64_C(1) << 62;

/* The number that follows `label` at the start of a line, or 0. */
static uint64_t labelled_number(const char *line, const char *label)
{
    return cp_starts_with(line, label) ? strtoull(line + strlen(label), NULL, 10) : 0;
}

cp_status cp_usage_read_mappings(struct cp_source *source, cp_mapping_usages *mappings,
                                 struct clrpeek_error *error)
{
    CP_AUTO_FREE char *text = cp_proc_read(cp_process_of(source)->agent, "smaps", NULL);
    if (!text)
        return cp_fail_errno(error, "cannot read /proc/%d/smaps", source->pid);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        /* Labels start with a capital, and addresses never do. */
        if (*line < 'A' || *line > 'Z') {
            struct cp_mapping_usage mapping = {.range.start = strtoull(line, &line, 16)};
            mapping.range.end = strtoull(line + (*line == '-'), NULL, 16);
            if (!cp_vector_push(mappings, mapping))
                return cp_fail_no_memory(error);
        } else if (mappings->count) {
            struct cp_mapping_usage *mapping = &mappings->items[mappings->count - 1];
            mapping->resident += KIBIBYTE * (labelled_number(line, "Rss:") +
                                             labelled_number(line, "Private_Hugetlb:"));
            mapping->swapped += KIBIBYTE * labelled_number(line, "Swap:");
        }
    }
    return CLRPEEK_OK;
}

struct hierarchy {
    const char *tag; /* in the line of /proc/PID/cgroup, before the path */
    const char *folder, *limit, *usage, *reclaimable;
};

static const struct hierarchy HIERARCHIES[] = {
    {":memory:", "/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file "},
    {"0::", "", "memory.max", "memory.current", "inactive_file "},
};

static uint64_t read_number(const char *folder, const char *name, const char *label)
{
    char path[2 * PATH_MAX], line[128];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    uint64_t number = 0;
    while (!number && fgets(line, sizeof(line), file))
        number = labelled_number(line, label);
    fclose(file);
    return number;
}

/* In a container the mount may start at the process's own cgroup, where the climb also ends. */
static struct cp_cgroup_memory climb(const struct hierarchy *hierarchy, const char *mounts,
                                     const char *path)
{
    char folder[PATH_MAX];
    size_t top = strlen(mounts) + strlen(hierarchy->folder);
    snprintf(folder, sizeof(folder), "%s%s%.*s", mounts, hierarchy->folder,
             (int)strcspn(path, "\n"), path);
    struct cp_cgroup_memory tightest = {0};
    for (char *end = folder + strlen(folder); end && end >= folder + top;
         end = strrchr(folder, '/')) {
        *end = '\0';
        uint64_t limit = read_number(folder, hierarchy->limit, "");
        if (limit && limit < UNLIMITED && (!tightest.limit || limit < tightest.limit))
            tightest = (struct cp_cgroup_memory){
                limit, read_number(folder, hierarchy->usage, ""),
                read_number(folder, "memory.stat", hierarchy->reclaimable)};
    }
    return tightest;
}

struct cp_cgroup_memory cp_cgroup_memory_in(const char *membership, const char *mounts)
{
    for (const struct hierarchy *hierarchy = HIERARCHIES;
         hierarchy < HIERARCHIES + CP_COUNT_OF(HIERARCHIES); hierarchy++) {
        const char *line = strstr(membership, hierarchy->tag);
        if (line)
            return climb(hierarchy, mounts, line + strlen(hierarchy->tag));
    }
    return (struct cp_cgroup_memory){0};
}

struct cp_cgroup_memory cp_cgroup_memory_of(int32_t pid)
{
    CP_AUTO_FREE char *membership = cp_proc_read(pid, "cgroup", NULL);
    if (!membership)
        return (struct cp_cgroup_memory){0};
    if (!strstr(membership, ":/.."))
        return cp_cgroup_memory_in(membership, "/sys/fs/cgroup");
    /* It lies outside our cgroup namespace, as a sidecar's neighbour does: use its own mount. */
    char mounts[sizeof("/proc/-2147483648/root/sys/fs/cgroup")];
    snprintf(mounts, sizeof(mounts), "/proc/%d/root/sys/fs/cgroup", pid);
    return cp_cgroup_memory_in(strstr(membership, ":memory:") ? ":memory:/" : "0::/", mounts);
}
