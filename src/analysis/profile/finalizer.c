#include "analysis/profile/finalizer.h"

#include "base/clock.h"
#include "target/process.h"
#include "target/procfs.h"

enum {
    CLOSE_INTERVAL = 2 * CP_MILLISECOND,
    USUAL_INTERVAL = 30 * CP_MILLISECOND, /* once for each batch of samples */
};

static bool is_named_finalizer(int32_t tid)
{
    CP_AUTO_FREE char *name = cp_proc_read(tid, "comm", NULL);
    return name && (strcmp(name, ".NET Finalizer\n") == 0 || strcmp(name, "Finalizer\n") == 0);
}

/* The runtime's thread is older than any that the program may call the same. A runtime that is just
 * starting has none yet, and a program may rename it, so we try less and less often. */
static void search(struct cp_finalizer *finalizer)
{
    if (cp_now() < finalizer->search_ns)
        return;
    cp_ids tids = {0};
    bool is_listed = cp_proc_list(cp_process_of(finalizer->source)->tasks, &tids);
    for (size_t i = 0; is_listed && i < tids.count && !finalizer->tid; i++)
        finalizer->tid = is_named_finalizer(tids.items[i]) ? tids.items[i] : 0;
    cp_vector_deinit(&tids);
    if (finalizer->tid)
        finalizer->schedstat =
            cp_proc_open_task(cp_process_of(finalizer->source)->tasks, finalizer->tid, "schedstat");
    finalizer->search_pause_ns = 2 * finalizer->search_pause_ns + CLOSE_INTERVAL;
    finalizer->search_ns = cp_now() + finalizer->search_pause_ns;
}

/* The scheduler's counts are far cheaper to read than the thread's state, and tell whether it has
 * run since the last call. */
static bool may_have_run(struct cp_finalizer *finalizer)
{
    struct cp_schedstat before = finalizer->usage;
    return !finalizer->tid || !cp_proc_read_schedstat(finalizer->schedstat, &finalizer->usage) ||
           !before.turns || memcmp(&before, &finalizer->usage, sizeof(before)) != 0;
}

bool cp_finalizer_has_slept_since(struct cp_finalizer *finalizer, uint64_t time_ns)
{
    if (!finalizer->tid)
        search(finalizer);
    if (!may_have_run(finalizer) && finalizer->sleeps) {
        finalizer->looked_ns = cp_now();
        return finalizer->asleep_since_ns <= time_ns;
    }
    struct cp_proc_status status = {0};
    bool is_asleep =
        finalizer->tid && cp_proc_read_status(finalizer->tid, &status) && status.state == 'S';
    uint64_t sleeps = is_asleep ? status.sleeps : 0;
    finalizer->looked_ns = cp_now();
    if (!sleeps || sleeps != finalizer->sleeps)
        finalizer->asleep_since_ns = finalizer->looked_ns;
    finalizer->sleeps = sleeps;
    return finalizer->asleep_since_ns <= time_ns;
}

void cp_finalizer_watch(struct cp_finalizer *finalizer, bool closely)
{
    if (cp_now() - finalizer->looked_ns >= (closely ? CLOSE_INTERVAL : USUAL_INTERVAL))
        cp_finalizer_has_slept_since(finalizer, 0);
}

void cp_finalizer_deinit(struct cp_finalizer *finalizer)
{
    if (finalizer->tid)
        cp_close_variable(&finalizer->schedstat);
}
