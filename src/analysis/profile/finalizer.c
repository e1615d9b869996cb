#include "analysis/profile/finalizer.h"

#include "base/clock.h"
#include "target/process.h"
#include "target/procfs.h"

enum {
    CLOSE_INTERVAL = 2 * CP_MILLISECOND,
    USUAL_INTERVAL = 90 * CP_MILLISECOND, /* once for each batch of samples */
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
    finalizer->search_pause_ns = 2 * finalizer->search_pause_ns + CLOSE_INTERVAL;
    finalizer->search_ns = cp_now() + finalizer->search_pause_ns;
}

bool cp_finalizer_has_slept_since(struct cp_finalizer *finalizer, uint64_t time_ns)
{
    if (!finalizer->tid)
        search(finalizer);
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
