/* Reading /proc/PID/maps. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "target/process.h"
#include "target/procfs.h"

static uint64_t take_number(char **text, int base)
{
    uint64_t value = strtoull(*text, text, base);
    *text += **text != '\0'; /* the separator */
    return value;
}

/* Parses "START-END rwxp OFFSET MAJOR:MINOR INODE   NAME", and gives the name. */
static const char *parse_line(char *line, struct cp_region *region)
{
    *region = (struct cp_region){0};
    region->range.start = take_number(&line, 16);
    region->range.end = take_number(&line, 16);
    for (; *line && *line != ' '; line++) {
        region->flags |=
            (*line == 'r' ? CP_REGION_READ : 0) | (*line == 'w' ? CP_REGION_WRITE : 0) |
            (*line == 'x' ? CP_REGION_EXECUTE : 0) | (*line == 's' ? CP_REGION_SHARED : 0);
    }
    region->file_offset = take_number(&line, 16);
    unsigned major_number = (unsigned)take_number(&line, 16);
    unsigned minor_number = (unsigned)take_number(&line, 16);
    region->device = makedev(major_number, minor_number);
    region->inode = take_number(&line, 10);
    return line + strspn(line, " ");
}

int cp_process_locate_mapped(const struct cp_process *process, const struct cp_region *region,
                             int flags)
{
    char name[sizeof("map_files/ffffffffffffffff-ffffffffffffffff")];
    snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, region->range.start,
             region->range.end);
    return cp_proc_open(process->agent, name, O_PATH | flags);
}

static bool name_region(struct cp_process *process, struct cp_region *region, const char *name,
                        const char *root)
{
    /* This may be a newline or these very characters. The link tells which. */
    char exact[PATH_MAX];
    if (strstr(name, "\\012")) {
        CP_AUTO_CLOSE int link = cp_process_locate_mapped(process, region, O_NOFOLLOW);
        ssize_t length = readlinkat(link, "", exact, sizeof(exact) - 1);
        if (length > 0) {
            exact[length] = '\0';
            name = exact;
        }
    }
    /* After a chroot, the kernel prints paths as we see them, not as the target does. */
    size_t root_length = strlen(root);
    if (root_length > 1 && strncmp(name, root, root_length) == 0 && name[root_length] == '/')
        name += root_length;
    return cp_source_name_region(&process->source, region, name);
}

static bool parse_maps(struct cp_process *process, char *text, cp_regions *regions)
{
    char root[PATH_MAX];
    if (!cp_proc_read_link(process->agent, "root", root, sizeof(root)))
        root[0] = '\0';
    for (char *line; (line = strsep(&text, "\n")) && *line;) {
        struct cp_region region;
        const char *name = parse_line(line, &region);
        /* The file is read in pieces while mappings change. The later word is the newer. */
        while (regions->count &&
               regions->items[regions->count - 1].range.start >= region.range.start)
            regions->count--;
        if (regions->count) {
            struct cp_range *last = &regions->items[regions->count - 1].range;
            last->end = cp_min(last->end, region.range.start);
        }
        if (!name_region(process, &region, name, root) || !cp_vector_push(regions, region))
            return false;
    }
    return true;
}

cp_status cp_process_read_maps(struct cp_process *process, cp_regions *regions,
                               struct clrpeek_error *error)
{
    cp_status status = cp_process_find_agent(process, error);
    if (status)
        return status;
    CP_AUTO_FREE char *text = cp_proc_read(process->agent, "maps", NULL);
    if (!text)
        return cp_fail_errno(error, "cannot read the mappings of process %d", process->source.pid);
    if (!*text)
        return cp_process_fail_gone(process, error);

    cp_regions fresh = {0};
    if (!parse_maps(process, text, &fresh)) {
        cp_vector_deinit(&fresh);
        return cp_fail_no_memory(error);
    }
    cp_vector_deinit(regions);
    *regions = fresh;
    return CLRPEEK_OK;
}

bool cp_process_maps_file(const struct cp_region *region, int fd)
{
    struct stat info;
    if (fstat(fd, &info) == 0 && info.st_dev == region->device && info.st_ino == region->inode)
        return true;

    /* On overlayfs and btrfs, stat() and the maps number the same file differently. So map it
     * too, and compare like with like. */
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    CP_AUTO_FREE char *text = cp_proc_read(gettid(), "maps", NULL);
    munmap(page, 1);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct cp_region ours;
        parse_line(line, &ours);
        if (cp_range_contains(ours.range, (uintptr_t)page))
            return ours.device == region->device && ours.inode == region->inode;
    }
    return false;
}
