/* source_check pause PID: pauses the process over and over, and prints a line after the first time.
 * source_check compare CORE PID: counts the pages of read-only file mappings on which the core,
 * with the files that stand in for it, agrees and disagrees with the process. */
#include <stdio.h>

#include "target/snapshot.h"

enum {
    PAGE = 4096
};

static cp_status pause_repeatedly(struct cp_source *process, struct clrpeek_error *error)
{
    for (bool first = true;; first = false) {
        struct cp_snapshot *snapshot;
        cp_status status = cp_snapshot_take(process, &snapshot, error);
        if (status)
            return status;
        cp_snapshot_destroy(snapshot);
        if (first)
            dprintf(STDOUT_FILENO, "READY\n");
    }
}

static void compare(struct cp_source *core, struct cp_source *process)
{
    size_t equal = 0, different = 0;
    CP_FOR_EACH(region, &process->regions) {
        if (!region->inode || region->flags & CP_REGION_DELETED)
            continue;
        /* Writable data moves on, but whatever claims to be read-only must agree. */
        const struct cp_region *twin = cp_source_find_region(core, region->range.start);
        if (!twin || twin->flags & CP_REGION_WRITE || !(region->flags & CP_REGION_READ))
            continue;
        for (uint64_t at = region->range.start; at < region->range.end; at += PAGE) {
            uint8_t ours[PAGE], theirs[PAGE];
            size_t size, live_size;
            core->memory.read(&core->memory, at, ours, PAGE, &size);
            process->memory.read(&process->memory, at, theirs, size, &live_size);
            bool same = size == live_size && memcmp(ours, theirs, size) == 0;
            equal += size && same;
            different += !same;
        }
    }
    printf("{\"equal\": %zu, \"different\": %zu, \"signal\": %d, \"pid\": %d}\n", equal, different,
           core->crash.signal, core->pid);
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    struct cp_source *process = NULL, *core = NULL;
    struct clrpeek_error error;
    cp_status status =
        cp_source_open_process((int32_t)strtol(arguments[count - 1], NULL, 10), &process, &error);
    if (!status && strcmp(arguments[1], "pause") == 0)
        status = pause_repeatedly(process, &error);
    else if (!status && !(status = cp_source_open_core(arguments[2], NULL, &core, &error)))
        compare(core, process);
    if (status)
        fprintf(stderr, "%s\n", error.message);
    cp_source_close(core);
    cp_source_close(process);
    return status != CLRPEEK_OK;
}
