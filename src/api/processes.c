#include <dirent.h>

#include "api/backends.h"
#include "api/options.h"
#include "target/procfs.h"

struct process_list {
    struct clrpeek_processes public;
    CP_VECTOR(const struct clrpeek_process *) found;
    struct cp_arena arena;
};

static bool keep_string(struct cp_arena *arena, const char **string)
{
    if (!*string)
        return true;
    *string = cp_arena_strdup(arena, *string);
    return *string != NULL;
}

static bool keep_process(struct process_list *list, struct clrpeek_process process)
{
    if (!keep_string(&list->arena, &process.version) ||
        !keep_string(&list->arena, &process.command))
        return false;
    const struct clrpeek_process *kept = cp_arena_copy(&list->arena, &process, sizeof(process));
    return kept && cp_vector_push(&list->found, kept);
}

/* False if memory runs out. A process that exits meanwhile, or is no program at all, is skipped. */
static bool examine(struct process_list *list, int32_t pid)
{
    struct cp_source *source;
    cp_status status = cp_source_open_process(pid, &source, NULL);
    list->public.denied_count += status == CLRPEEK_PERMISSION;
    if (status)
        return status != CLRPEEK_NO_MEMORY;

    struct cp_runtime_identity identity;
    const struct cp_backend *backend = cp_backend_find(source, &identity);
    bool kept = !backend || keep_process(list, cp_process_record(source, backend, &identity));
    cp_source_close(source);
    return kept;
}

enum clrpeek_status clrpeek_processes_find(const struct clrpeek_processes_options *options,
                                           const struct clrpeek_processes **processes,
                                           struct clrpeek_error *error)
{
    struct clrpeek_processes_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    DIR *folder = opendir("/proc");
    if (!folder)
        return cp_fail_errno(error, "cannot list /proc");

    struct process_list *list = calloc(1, sizeof(*list));
    bool whole = list != NULL;
    /* The kernel lists processes in the order of their ids. */
    for (struct dirent *entry; whole && (entry = readdir(folder));) {
        long pid = strtol(entry->d_name, NULL, 10);
        whole = pid <= 0 || examine(list, (int32_t)pid);
    }
    closedir(folder);
    if (!whole) {
        clrpeek_processes_free(list ? &list->public : NULL);
        return cp_fail_no_memory(error);
    }

    list->public.processes = list->found.items;
    list->public.process_count = list->found.count;
    *processes = &list->public;
    return CLRPEEK_OK;
}

void clrpeek_processes_free(const struct clrpeek_processes *processes)
{
    if (!processes)
        return;
    struct process_list *list = CP_CONTAINER_OF(processes, struct process_list, public);
    cp_vector_deinit(&list->found);
    cp_arena_deinit(&list->arena);
    free(list);
}

static bool descends_from(int32_t pid, int32_t ancestor)
{
    enum {
        GENERATION_MAX = 16
    };
    struct cp_proc_status status = {.parent = pid};
    for (unsigned i = 0; i < GENERATION_MAX && cp_proc_read_status(status.parent, &status); i++) {
        if (status.parent == ancestor)
            return true;
    }
    return false;
}

int32_t cp_find_managed_descendant(int32_t pid)
{
    const struct clrpeek_processes *list = NULL;
    if (clrpeek_processes_find(NULL, &list, NULL) || !list)
        return 0;
    int32_t found = 0;
    for (size_t i = 0; i < list->process_count && !found; i++)
        found = descends_from(list->processes[i]->pid, pid) ? list->processes[i]->pid : 0;
    clrpeek_processes_free(list);
    return found;
}
