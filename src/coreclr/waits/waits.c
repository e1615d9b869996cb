#include "coreclr/waits/waits.h"

#include "coreclr/names.h"
#include "coreclr/stack_roots/thread.h"
#include "coreclr/threads.h"

static void identify(struct cp_runtime *runtime, const struct cp_os_thread *thread,
                     struct clrpeek_thread *record)
{
    const struct cp_clr_thread *managed = clr_thread_of(clr_of(runtime), thread);
    record->managed_id = managed ? managed->managed_id : 0;
}

static enum cp_thread_mode mode(struct cp_runtime *runtime, const struct cp_os_thread *thread)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_thread *managed = clr_thread_of(clr, thread);
    struct cp_layout_reader reader = clr_reader(clr);
    bool waits = managed && (layout_read(&reader, managed->address, CLR_Thread_State) &
                             layout_value(&reader, CLR_ThreadStateInterruptible));
    return waits ? CP_MODE_WAITING : CP_MODE_ORDINARY;
}

const struct cp_clr_thread *cp_clr_living_thread_at(struct cp_clr *clr, uint64_t address)
{
    struct cp_layout_reader reader = clr_reader(clr);
    const struct cp_clr_thread *thread =
        cp_map_get(&clr->threads, layout_read(&reader, address, CLR_Thread_OSId));
    return thread && thread->address == address ? thread : NULL;
}

static bool is_in_own_wait(struct cp_runtime *runtime, const struct cp_native_state *native)
{
    return mode(runtime, native->thread) == CP_MODE_WAITING &&
           cp_clr_find_pal_wait(clr_of(runtime), native);
}

static bool awaits_initializer(struct cp_runtime *runtime, const struct cp_native_state *native,
                               struct cp_holder *holder, const char **type)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_thread *thread = clr_thread_of(clr, native->thread);
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t entry = thread ? layout_read(&reader, thread->address, CLR_Thread_BlockingLock) : 0;
    if (!entry)
        return false;
    const struct cp_clr_thread *owner =
        cp_clr_living_thread_at(clr, layout_read(&reader, entry, CLR_ListLockEntry_HoldingThread));
    /* The locks for compiling and loading have something other than a type here. */
    uint64_t handle = layout_read(&reader, entry, CLR_ListLockEntry_Data);
    struct cp_clr_type *found;
    if (!owner || owner == thread || cp_clr_type_get(clr, handle, &found, NULL) != CLRPEEK_OK ||
        !found->ee_class)
        return false;
    *holder = (struct cp_holder){.managed_id = owner->managed_id};
    *type = cp_clr_type_name(clr, handle);
    return true;
}

const struct cp_wait_ops cp_clr_wait_ops = {
    .reuses_managed_ids = true,
    .identify = identify,
    .mode = mode,
    .is_in_own_wait = is_in_own_wait,
    .monitor_holder = cp_clr_monitor_holder,
    .reenters = cp_clr_reenters,
    .lock_of_monitor = cp_clr_lock_of_monitor,
    .list_monitors = cp_clr_list_monitors,
    .read_handle_wait = cp_clr_read_pal_wait,
    .awaits_initializer = awaits_initializer,
    .stack_roots = cp_clr_thread_roots,
};
