#include "runtime/sparing.h"

#include "base/clock.h"
#include "target/procfs.h"

enum {
    TRIES_FOR_ALL = 3,
    TRIES_FOR_SOME = 6,

    WATCHES_MAX = 4,
    FIRST_NAP = CP_MILLISECOND / 2,
};

cp_status cp_sparing_begin(struct cp_sparing *sparing, struct cp_source *source,
                           struct clrpeek_error *error)
{
    sparing->process = cp_process_of(source);
    cp_ids tids = {0};
    /* If the process has gone, the snapshot will say so. */
    bool is_listed = cp_proc_list(sparing->process->tasks, &tids);
    CP_AUTO_FREE int32_t *list = tids.items;
    if (!cp_vector_reserve(&sparing->sleepers, tids.count))
        return cp_fail_no_memory(error);
    struct cp_sleepers *found = &sparing->sleepers;
    found->count =
        is_listed ? cp_sleepers_find(sparing->process, list, tids.count, found->items) : 0;
    sparing->is_next_try_free = found->count == tids.count;
    return CLRPEEK_OK;
}

typedef bool sleeper_test(const struct cp_sleeper *sleeper, void *context);

/* Drops those that fail, and says whether all passed. */
static bool keep_if(struct cp_sleepers *sleepers, sleeper_test *test, void *context)
{
    size_t count = sleepers->count;
    sleepers->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (test(&sleepers->items[i], context))
            sleepers->items[sleepers->count++] = sleepers->items[i];
    }
    return sleepers->count == count;
}

static bool sleeps_on(const struct cp_sleeper *sleeper, void *process)
{
    return !cp_sleeper_has_run(process, sleeper);
}

static bool minds_waking(const struct cp_sleeper *sleeper, CP_UNUSED void *context)
{
    return sleeper->minds_waking;
}

/* Watching costs the target nothing, and a try that fails costs it a pause. So watch until a while
 * passes in which none wakes. False if there is no such while. */
static bool settle(struct cp_sparing *sparing)
{
    for (unsigned i = 0; i < WATCHES_MAX; i++) {
        if (keep_if(&sparing->sleepers, sleeps_on, sparing->process))
            return true;
        cp_nap((uint64_t)FIRST_NAP << (i + sparing->tries));
    }
    return false;
}

void cp_sparing_choose(struct cp_sparing *sparing)
{
    if (sparing->is_next_try_free) {
        sparing->is_next_try_free = false;
        return;
    }
    if (sparing->tries >= TRIES_FOR_SOME)
        sparing->sleepers.count = 0;
    /* Among many sleepers, one is always about to wake. Then only those are spared that would
     * notice a stop. */
    if (sparing->tries >= TRIES_FOR_ALL || !settle(sparing)) {
        keep_if(&sparing->sleepers, minds_waking, NULL);
        settle(sparing);
    }
    sparing->tries++;
}

struct trial {
    const struct cp_snapshot *snapshot;
    const struct cp_os_thread *thread;
    bool has_passed;
};

/* Once its frames have given up every register that survives a call, a stop could add nothing. */
static cp_status check_frame(void *context, const struct cp_frame *frame)
{
    struct trial *trial = context;
    if (!cp_snapshot_has_copied(trial->snapshot, frame->sp))
        return CLRPEEK_UNMAPPED;
    uint64_t wanted = trial->snapshot->source->cpu->callee_saved;
    trial->has_passed = frame->kind == CLRPEEK_FRAME_NATIVE && !trial->thread->is_top_unknown &&
                        !(frame->flags & CLRPEEK_FRAME_AFTER_GAP) &&
                        (frame->registers->known & wanted) == wanted;
    return trial->has_passed || frame->flags & CLRPEEK_FRAME_AFTER_GAP ? CLRPEEK_CANCELLED
                                                                       : CLRPEEK_OK;
}

static bool unwinds_whole(const struct cp_sleeper *sleeper, void *context)
{
    struct cp_runtime *runtime = context;
    struct trial trial = {runtime->snapshot,
                          .thread = cp_snapshot_find_thread(runtime->snapshot, sleeper->tid)};
    if (!trial.thread || trial.thread->problem)
        return false;
    struct clrpeek_error ignored;
    cp_snapshot_turn_to(runtime->snapshot, trial.thread);
    return !runtime->backend->walk_stack(runtime, trial.thread, check_frame, &trial, &ignored) ||
           trial.has_passed;
}

bool cp_sparing_confirm(struct cp_sparing *sparing, struct cp_runtime *runtime)
{
    bool all_slept = keep_if(&sparing->sleepers, sleeps_on, sparing->process);
    return keep_if(&sparing->sleepers, unwinds_whole, runtime) && all_slept;
}

void cp_sparing_deinit(struct cp_sparing *sparing)
{
    cp_vector_deinit(&sparing->sleepers);
}
