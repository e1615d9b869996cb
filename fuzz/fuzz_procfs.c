/* Any bytes as a process's maps, smaps, status and cgroup. A target chooses the names in them. */
#include "input_file.h"
#include "target/cgroup.h"
#include "target/process.h"
#include "target/procfs.h"
#include "target/usage.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int __wrap_open64(const char *path, int flags, ...);
__typeof__(cp_process_find_agent) __wrap_cp_process_find_agent;

static struct cp_span input;

/* Every file holds the input. */
int __wrap_open64(CP_UNUSED const char *path, CP_UNUSED int flags, ...)
{
    return input_file(input.data, input.size);
}

cp_status __wrap_cp_process_find_agent(CP_UNUSED struct cp_process *process,
                                       CP_UNUSED struct clrpeek_error *error)
{
    return CLRPEEK_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = (struct cp_span){data, size};
    struct cp_proc_status status;
    size_t length;
    CP_AUTO_FREE char *text = cp_proc_read(0, "cgroup", &length);
    if (!text || length != size || !cp_proc_read_status(0, &status))
        abort();
    cp_cgroup_memory_in((struct cp_cgroup_view){text, -1}, (struct cp_cgroup_view){text, -1});

    struct cp_process process = {0};
    cp_regions regions = {0};
    cp_mapping_usages usages = {0};
    if (!cp_process_read_maps(&process, &regions, NULL)) {
        for (size_t i = 1; i < regions.count; i++) {
            if (regions.items[i].range.start < regions.items[i - 1].range.end)
                abort();
        }
    }
    if (cp_usage_read_mappings(&process.source, &usages, NULL))
        abort();
    cp_vector_deinit(&regions);
    cp_vector_deinit(&usages);
    cp_map_deinit(&process.source.paths);
    cp_arena_deinit(&process.source.arena);
    return 0;
}
