#include "target/system/resources.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "target/cgroup.h"
#include "target/process.h"
#include "target/system/system.h"

enum {
    KILOBYTE = 1024
};

/* The number after `label`, times `unit`. A word such as "unlimited" is unknown. */
static uint64_t number_in(const char *text, const char *label, uint64_t unit)
{
    const char *line = text ? strstr(text, label) : NULL;
    if (!line)
        return CLRPEEK_UNKNOWN;
    char *end;
    uint64_t number = strtoull(line + strlen(label), &end, 10);
    return end == line + strlen(label) ? CLRPEEK_UNKNOWN : number * unit;
}

/* From Linux 6.2 the folder's size is the count, and it need not be listed. */
static uint64_t count_descriptors(int32_t tid)
{
    CP_AUTO_CLOSE int place = cp_proc_open(tid, "fd", O_PATH | O_DIRECTORY);
    struct stat info;
    if (fstat(place, &info) == 0 && info.st_size > 0)
        return (uint64_t)info.st_size;
    CP_AUTO_CLOSE int folder = cp_proc_open(tid, "fd", O_RDONLY | O_DIRECTORY);
    cp_ids numbers = {0};
    uint64_t count =
        folder >= 0 && cp_proc_list(folder, &numbers) ? numbers.count : CLRPEEK_UNKNOWN;
    cp_vector_deinit(&numbers);
    return count;
}

static void set_cgroup(struct clrpeek_stats *stats, uint64_t limit, uint64_t usage)
{
    stats->cgroup_limit = limit ?: CLRPEEK_UNKNOWN;
    stats->cgroup_bytes = limit ? usage : CLRPEEK_UNKNOWN;
}

static cp_status read_live(struct cp_process *process, struct clrpeek_stats *stats,
                           struct cp_notes *notes, struct clrpeek_error *error)
{
    cp_status failure = cp_process_find_agent(process, error);
    if (failure)
        return failure;
    int32_t agent = process->agent;
    CP_AUTO_FREE char *status = cp_proc_read(agent, "status", NULL);
    stats->threads = number_in(status, "\nThreads:", 1);
    stats->resident_bytes = number_in(status, "\nVmRSS:", KILOBYTE);
    stats->anonymous_bytes = number_in(status, "\nRssAnon:", KILOBYTE);
    stats->swapped_bytes = number_in(status, "\nVmSwap:", KILOBYTE);

    CP_AUTO_FREE char *limits = cp_proc_read(agent, "limits", NULL);
    stats->descriptor_limit = number_in(limits, "\nMax open files", 1);
    stats->descriptors = count_descriptors(agent);
    if (stats->resident_bytes == CLRPEEK_UNKNOWN || stats->descriptors == CLRPEEK_UNKNOWN)
        cp_note_gap(notes, CP_PART_MISSING, "/proc does not show the process's %s",
                    stats->descriptors == CLRPEEK_UNKNOWN ? "descriptors" : "memory");

    struct cp_cgroup_memory cgroup = cp_cgroup_memory_of(agent);
    set_cgroup(stats, cgroup.limit, cgroup.usage - cp_min(cgroup.usage, cgroup.reclaimable));
    struct sysinfo machine;
    if (sysinfo(&machine) == 0)
        stats->machine_bytes = (uint64_t)machine.totalram * machine.mem_unit;
    return CLRPEEK_OK;
}

static void read_note(struct cp_span note, struct clrpeek_stats *stats, struct cp_notes *notes)
{
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct clrpeek_system system;
    struct clrpeek_error error;
    if (cp_system_decode(note, &arena, &system, &error)) {
        cp_note_failure(notes, CP_PART_MISSING, &error);
        return;
    }
    stats->threads = system.thread_count ?: CLRPEEK_UNKNOWN;
    stats->descriptors = system.descriptor_total ?: CLRPEEK_UNKNOWN;
    stats->descriptor_limit = system.descriptor_limit ?: CLRPEEK_UNKNOWN;
    set_cgroup(stats, system.memory_limit, system.memory_usage ?: CLRPEEK_UNKNOWN);
}

cp_status cp_resources_read(struct cp_source *source, struct clrpeek_stats *stats,
                            struct cp_notes *notes, struct clrpeek_error *error)
{
    stats->threads = stats->descriptors = stats->descriptor_limit = CLRPEEK_UNKNOWN;
    stats->resident_bytes = stats->anonymous_bytes = stats->swapped_bytes = CLRPEEK_UNKNOWN;
    stats->cgroup_limit = stats->cgroup_bytes = stats->machine_bytes = CLRPEEK_UNKNOWN;
    if (source->live)
        return read_live(cp_process_of(source), stats, notes, error);
    if (source->system_note.size)
        read_note(source->system_note, stats, notes);
    return CLRPEEK_OK;
}

/* A core has all of a module's bytes. The name has to tell, since to open the files might hang. */
static bool is_unwritten_module(const struct cp_region *region)
{
    static const char *const patterns[] = {"*.dll", "*.exe", "*.so", "*.so.[0-9]*"};
    if (!cp_region_has_file(region) ||
        (region->flags & (CP_REGION_READ | CP_REGION_WRITE)) != CP_REGION_READ)
        return false;
    bool is_module = (region->flags & (CP_REGION_EXECUTE | CP_REGION_SHARED)) == CP_REGION_EXECUTE;
    for (size_t i = 0; !is_module && i < CP_COUNT_OF(patterns); i++)
        is_module = fnmatch(patterns[i], region->path, 0) == 0;
    return is_module;
}

uint64_t cp_resources_dump_bytes(struct cp_source *source)
{
    static const char *const labels[] = {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"};
    CP_AUTO_FREE char *status = cp_proc_read(cp_process_of(source)->agent, "status", NULL);
    if (cp_source_refresh(source, NULL))
        return 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < CP_COUNT_OF(labels); i++) {
        uint64_t part = number_in(status, labels[i], KILOBYTE);
        bytes += part == CLRPEEK_UNKNOWN ? 0 : part;
    }
    CP_FOR_EACH(region, &source->regions)
        bytes += is_unwritten_module(region) ? cp_range_size(region->range) : 0;
    return bytes;
}

uint64_t cp_resources_cpu_us(const struct cp_source *source)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(source->pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return CLRPEEK_UNKNOWN;
    return ((uint64_t)time.tv_sec * CP_SECOND + (uint64_t)time.tv_nsec) / CP_MICROSECOND;
}
