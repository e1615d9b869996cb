#include <fcntl.h>
#include <linux/capability.h>
#include <mntent.h>
#include <stdio.h>

#include "api/backends.h"
#include "api/options.h"
#include "api/process_probe.h"
#include "base/clock.h"
#include "target/procfs.h"

enum {
    /* A probe that takes longer goes on beside the next ones. */
    USUAL_WAIT = 20 * CP_MILLISECOND,
    /* Those that are left count as stalled once none has run for this many such waits. */
    IDLE_WAITS_MAX = 50,
};

struct process_list {
    struct clrpeek_processes public;
    CP_VECTOR(struct cp_process_probe *) probes;
    CP_VECTOR(const struct clrpeek_process *) found;
    cp_ids stalled;
};

static cp_status start_probes(struct process_list *list, const cp_ids *pids,
                              struct clrpeek_error *error)
{
    if (!cp_vector_reserve(&list->probes, pids->count))
        return cp_fail_no_memory(error);
    CP_FOR_EACH(pid, pids) {
        /* /proc has named entries too. */
        if (*pid <= 0)
            continue;
        struct cp_process_probe *probe = cp_process_probe_start(*pid);
        if (!probe)
            return cp_fail_errno(error, "cannot start a thread");
        list->probes.items[list->probes.count++] = probe;
        cp_process_probe_await(probe, cp_now() + USUAL_WAIT);
    }
    return CLRPEEK_OK;
}

static void await_probes(struct process_list *list)
{
    bool all_ended = false;
    for (unsigned idle = 0; !all_ended && idle < IDLE_WAITS_MAX; idle++) {
        uint64_t deadline = cp_now() + USUAL_WAIT;
        all_ended = true;
        CP_FOR_EACH(probe, &list->probes) {
            all_ended &= cp_process_probe_await(*probe, deadline);
            idle = cp_process_probe_progresses(*probe) ? 0 : idle;
        }
    }
}

/* A process that exits meanwhile, or is no program at all, is skipped. */
static cp_status gather(struct process_list *list, struct clrpeek_error *error)
{
    CP_FOR_EACH(each, &list->probes) {
        const struct cp_process_probe *probe = *each;
        bool has_room = true;
        if (!probe->has_ended)
            has_room = cp_vector_push(&list->stalled, probe->pid);
        else if (probe->status == CLRPEEK_OK)
            has_room = cp_vector_push(&list->found, &probe->process);
        else if (probe->status == CLRPEEK_PERMISSION || probe->status == CLRPEEK_SYSTEM)
            list->public.denied_count++;
        if (!has_room || (probe->has_ended && probe->status == CLRPEEK_NO_MEMORY))
            return cp_fail_no_memory(error);
    }
    return CLRPEEK_OK;
}

/* Under these values of `hidepid`, /proc lists only what the reader may trace; see proc(5). */
static bool hides_processes(const struct mntent *mount)
{
    static const char *const options[] = {"hidepid=2", "hidepid=invisible", "hidepid=4",
                                          "hidepid=ptraceable"};
    for (size_t i = 0; i < CP_COUNT_OF(options); i++) {
        if (hasmntopt(mount, options[i]))
            return true;
    }
    return false;
}

static bool are_some_hidden(void)
{
    struct cp_proc_status self;
    if (cp_proc_read_status(gettid(), &self) && self.effective_capabilities >> CAP_SYS_PTRACE & 1)
        return false;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return false;
    bool hides = false;
    struct mntent mount;
    /* The last mount at a place covers the others. */
    for (char text[BUFSIZ]; getmntent_r(mounts, &mount, text, sizeof(text));)
        hides = strcmp(mount.mnt_dir, "/proc") == 0 ? hides_processes(&mount) : hides;
    endmntent(mounts);
    return hides;
}

static cp_status fill(struct process_list *list, struct clrpeek_error *error)
{
    /* The kernel lists processes in the order of their ids. */
    CP_AUTO_CLOSE int folder = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cp_ids pids = {0};
    cp_status status = folder >= 0 && cp_proc_list(folder, &pids)
                           ? start_probes(list, &pids, error)
                           : cp_fail_errno(error, "cannot list /proc");
    cp_vector_deinit(&pids);
    await_probes(list);
    return status ? status : gather(list, error);
}

static void empty(struct process_list *list)
{
    CP_FOR_EACH(probe, &list->probes)
        cp_process_probe_release(*probe);
    cp_vector_deinit(&list->probes);
    cp_vector_deinit(&list->found);
    cp_vector_deinit(&list->stalled);
}

enum clrpeek_status clrpeek_processes_find(const struct clrpeek_processes_options *options,
                                           const struct clrpeek_processes **processes,
                                           struct clrpeek_error *error)
{
    struct clrpeek_processes_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    struct process_list *list = calloc(1, sizeof(*list));
    if (!list)
        return cp_fail_no_memory(error);
    if ((status = fill(list, error))) {
        clrpeek_processes_free(&list->public);
        return status;
    }

    list->public.processes = list->found.items;
    list->public.process_count = list->found.count;
    list->public.stalled = list->stalled.items;
    list->public.stalled_count = list->stalled.count;
    list->public.some_are_hidden = are_some_hidden();
    *processes = &list->public;
    return CLRPEEK_OK;
}

void clrpeek_processes_free(const struct clrpeek_processes *processes)
{
    if (!processes)
        return;
    struct process_list *list = CP_CONTAINER_OF(processes, struct process_list, public);
    empty(list);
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
    struct process_list list = {0};
    int32_t found = 0;
    if (fill(&list, NULL) == CLRPEEK_OK) {
        for (size_t i = 0; i < list.found.count && !found; i++)
            found = descends_from(list.found.items[i]->pid, pid) ? list.found.items[i]->pid : 0;
    }
    empty(&list);
    return found;
}
