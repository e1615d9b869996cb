#include "coreclr/waits/waits.h"

#include "coreclr/names.h"
#include "coreclr/threads.h"
#include "runtime/roots.h"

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

/* The record at `address` may have been freed. */
static const struct cp_clr_thread *living_thread_at(struct cp_clr *clr, uint64_t address)
{
    struct cp_layout_reader reader = clr_reader(clr);
    const struct cp_clr_thread *thread =
        cp_map_get(&clr->threads, layout_read(&reader, address, CLR_Thread_OSId));
    return thread && thread->address == address ? thread : NULL;
}

/* 0 unless `variable` leads to a table whose entry `index` is that of `object`. */
static uint64_t sync_block_through(struct cp_clr *clr, uint64_t variable, uint64_t index,
                                   uint64_t object)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t entry = layout_pointer(&reader, variable) +
                     index * layout_value(&reader, CLR_SIZEOF_SyncTableEntry);
    return layout_read(&reader, entry, CLR_SyncTableEntry_Object) == object
               ? layout_read(&reader, entry, CLR_SyncTableEntry_SyncBlock)
               : 0;
}

/* The table's place among the exported variables changes with patch releases, so each is tried. */
static uint64_t find_sync_block(struct cp_clr *clr, uint64_t index, uint64_t object)
{
    enum {
        VARIABLE_MAX = 1024
    };
    if (clr->sync_table)
        return sync_block_through(clr, clr->sync_table, index, object);
    struct cp_range exports;
    if (!cp_elf_image_export(clr->runtime.source, &clr->runtime.identity.image, "g_dacTable",
                             &exports))
        return 0;
    struct cp_layout_reader reader = clr_reader(clr);
    for (size_t i = 0; i < cp_min(cp_range_size(exports) / CP_POINTER_SIZE, VARIABLE_MAX); i++) {
        uint64_t variable = layout_pointer_at(&reader, exports.start, i);
        uint64_t block = sync_block_through(clr, variable, index, object);
        if (block) {
            clr->sync_table = variable;
            return block;
        }
    }
    return 0;
}

static struct cp_holder holder_of_block(struct cp_clr *clr, struct cp_layout_reader *reader,
                                        uint64_t block)
{
    /* Ids and records are reused, so the kernel's id for the thread has to agree. */
    uint64_t tid = layout_read(reader, block, CLR_AwareLock_HoldingOSThreadId);
    bool is_by_id = clr_has(clr, CLR_AwareLock_HoldingThreadId);
    uint64_t holder = layout_read(
        reader, block, is_by_id ? CLR_AwareLock_HoldingThreadId : CLR_AwareLock_HoldingThread);
    bool is_held =
        layout_read(reader, block, CLR_AwareLock_State) & layout_value(reader, CLR_AwareLockIsHeld);
    if (!is_held || !holder)
        return (struct cp_holder){0};
    /* There is no such id while the lock is being taken, or if a thin lock's holder had ended. */
    if (!tid && is_by_id)
        return (struct cp_holder){.managed_id = (uint32_t)holder};
    const struct cp_clr_thread *thread =
        tid ? cp_map_get(&clr->threads, tid) : living_thread_at(clr, holder);
    if (thread && holder == (is_by_id ? thread->managed_id : thread->address))
        return (struct cp_holder){.managed_id = thread->managed_id};
    return (struct cp_holder){.is_gone = !thread};
}

static struct cp_holder monitor_holder(struct cp_runtime *runtime, uint64_t object)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    uint32_t header = cp_read_u32(&reader.bytes,
                                  object - layout_value(&reader, CLR_SyncBlockValueToObjectOffset));
    struct cp_holder holder = {0};
    if (!(header & layout_value(&reader, CLR_HeaderIsHashOrIndex))) {
        holder.managed_id = header & (uint32_t)layout_value(&reader, CLR_HeaderThreadIdMask);
    } else if (!(header & layout_value(&reader, CLR_HeaderIsHash))) {
        uint64_t block =
            find_sync_block(clr, header & layout_value(&reader, CLR_HeaderIndexMask), object);
        if (!block) {
            cp_note_gap(runtime->notes, "the sync block of 0x%" PRIx64 " cannot be read", object);
            return holder;
        }
        holder = holder_of_block(clr, &reader, block);
    }
    struct clrpeek_error error;
    if (layout_check(&reader, "an object's lock", &error) == CLRPEEK_OK)
        return holder;
    cp_note_gap(runtime->notes, "%s", error.message);
    return (struct cp_holder){0};
}

/* What the thread waits for, if `info` is the record of its wait; else 0. */
static uint64_t awaited_through(struct cp_clr *clr, const struct cp_sleeper *sleeper, uint64_t info)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t node = layout_read(&reader, info, CLR_PalWaitInfo_FirstNode);
    bool is_its_own = node && layout_read(&reader, node, CLR_PalWaitNode_WaitInfo) == info &&
                      layout_read(&reader, node, CLR_PalWaitNode_OSThreadId) ==
                          (uint64_t)sleeper->thread->namespace_tid;
    return is_its_own ? layout_read(&reader, node, CLR_PalWaitNode_Object) : 0;
}

/* The table of handles is not exported, but the thread gave the kernel an address within its
 * condition variable. Where in it depends on the C library. */
static uint64_t awaited_by(struct cp_clr *clr, const struct cp_sleeper *sleeper)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t farthest = layout_value(&reader, CLR_PalWaitInfoAfterCondition), object = 0;
    for (unsigned i = 0; i < CP_REGISTER_MAX && !object; i++) {
        uint64_t word = cp_align_down(sleeper->registers.value[i], CP_POINTER_SIZE);
        if (!cp_register_known(&sleeper->registers, i) ||
            !cp_source_find_region(clr->runtime.source, word))
            continue;
        for (uint64_t ahead = 0; ahead <= farthest && !object; ahead += CP_POINTER_SIZE)
            object = awaited_through(clr, sleeper, word + ahead);
    }
    return object;
}

static struct cp_holder mutex_holder(struct cp_runtime *runtime, const struct cp_sleeper *sleeper,
                                     CP_UNUSED uint64_t handle)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t mutex = awaited_by(clr, sleeper);
    if (!mutex || !layout_read(&reader, mutex, CLR_PalWaitObject_OwnershipCount))
        return (struct cp_holder){0};
    const struct cp_clr_thread *owner =
        cp_map_get(&clr->threads, layout_read(&reader, mutex, CLR_PalWaitObject_OwnerOSThreadId));
    return (struct cp_holder){.managed_id = owner ? owner->managed_id : 0};
}

struct protection {
    uint64_t object;
    unsigned count;
};

static cp_status count_protections(void *context, const struct cp_root *root)
{
    struct protection *protection = context;
    protection->count +=
        (root->frame_kinds & CLRPEEK_ROOT_IN_GC_FRAME) && root->value == protection->object;
    return root->kind == CLRPEEK_ROOT_THREAD_STATIC ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

/* The runtime's code protects the object once for the wait, and once more to contend for it. */
static bool reenters(struct cp_runtime *runtime, const struct cp_os_thread *thread, uint64_t object)
{
    struct protection protection = {.object = object};
    struct clrpeek_error ignored;
    runtime->backend->roots->thread_roots(runtime, thread, count_protections, &protection,
                                          &ignored);
    return protection.count > 1;
}

static bool awaits_initializer(struct cp_runtime *runtime, const struct cp_sleeper *sleeper,
                               struct cp_holder *holder, const char **type)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_thread *thread = clr_thread_of(clr, sleeper->thread);
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t entry = thread ? layout_read(&reader, thread->address, CLR_Thread_BlockingLock) : 0;
    if (!entry)
        return false;
    const struct cp_clr_thread *owner =
        living_thread_at(clr, layout_read(&reader, entry, CLR_ListLockEntry_HoldingThread));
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
    .identify = identify,
    .mode = mode,
    .monitor_holder = monitor_holder,
    .mutex_holder = mutex_holder,
    .reenters = reenters,
    .awaits_initializer = awaits_initializer,
};
