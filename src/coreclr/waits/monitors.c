/* The monitor of an object. While nobody contends, it is a thin lock: a thread's id in the object's
 * header. Then the header gets an index into the table of sync blocks, and the block has the lock.
 * This mirrors vm/syncblk.h and the SyncBlock contract. */
#include "base/holes.h"
#include "coreclr/waits/waits.h"
#include "runtime/objects.h"
#include "runtime/roots.h"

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

/* Where no descriptor gives the table, each exported variable is tried, since its place among them
 * changes with patch releases. */
static uint64_t find_sync_block(struct cp_clr *clr, uint64_t index, uint64_t object)
{
    enum {
        VARIABLE_MAX = 1024
    };
    struct cp_layout_reader reader = clr_reader(clr);
    if (layout_knows(reader.layout, CLR_SyncTableEntries))
        return sync_block_through(clr, layout_value(&reader, CLR_SyncTableEntries), index, object);
    CP_IGNORE_HOLES();
    if (clr->sync_table)
        return sync_block_through(clr, clr->sync_table, index, object);
    struct cp_range exports;
    if (!cp_elf_image_export(clr->runtime.source, &clr->runtime.identity.image, "g_dacTable",
                             &exports))
        return 0;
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

static struct cp_holder holder_of_aware_lock(struct cp_clr *clr, struct cp_layout_reader *reader,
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
        return (struct cp_holder){.is_free = true};
    /* There is no such id while the lock is being taken, or if a thin lock's holder had ended. */
    if (!tid && is_by_id)
        return (struct cp_holder){.managed_id = (uint32_t)holder};
    const struct cp_clr_thread *thread =
        tid ? cp_map_get(&clr->threads, tid) : cp_clr_living_thread_at(clr, holder);
    if (thread && holder == (is_by_id ? thread->managed_id : thread->address))
        return (struct cp_holder){.managed_id = thread->managed_id};
    return (struct cp_holder){.is_gone = !thread};
}

static struct cp_holder holder_of_thin_lock(struct cp_layout_reader *reader, uint64_t bits)
{
    uint32_t id = (uint32_t)(bits & layout_value(reader, CLR_HeaderThreadIdMask));
    return (struct cp_holder){id, .is_free = !id};
}

static uint64_t lock_in(struct cp_layout_reader *reader, uint64_t block)
{
    uint64_t handle = block ? layout_read(reader, block, CLR_SyncBlock_Lock) : 0;
    return handle ? layout_pointer(reader, handle) : 0;
}

static struct cp_holder holder_of_block(struct cp_clr *clr, struct cp_layout_reader *reader,
                                        uint64_t block)
{
    if (!clr_has(clr, CLR_SyncBlock_Lock))
        return holder_of_aware_lock(clr, reader, block);
    uint64_t lock = lock_in(reader, block), id;
    if (!lock)
        return holder_of_thin_lock(reader, layout_read(reader, block, CLR_SyncBlock_ThinLock));
    bool is_known =
        cp_datum_number(cp_object_at(&clr->runtime, lock), CP_FIELD_LOCK_HOLDER_ID, &id);
    return (struct cp_holder){(uint32_t)id, .is_free = is_known && !id};
}

/* An object's header has a thin lock, a hash code, or the index of a sync block. */
struct header {
    uint32_t thin_lock;
    uint64_t block;
};

static struct header read_header(struct cp_clr *clr, struct cp_layout_reader *reader,
                                 uint64_t object)
{
    if (clr_has(clr, CLR_SyncBlock_Lock))
        layout_require(reader, CLR_CONTRACT_SyncBlock);
    uint64_t address = object - layout_value(reader, CLR_SyncBlockValueToObjectOffset);
    uint32_t bits = cp_read_u32(&reader->bytes, address);
    if (!(bits & layout_value(reader, CLR_HeaderIsHashOrIndex)))
        return (struct header){.thin_lock = bits};
    if (bits & layout_value(reader, CLR_HeaderIsHash))
        return (struct header){0};
    uint64_t block = find_sync_block(clr, bits & layout_value(reader, CLR_HeaderIndexMask), object);
    if (!block)
        layout_reject(reader, address);
    return (struct header){.block = block};
}

struct cp_holder cp_clr_monitor_holder(struct cp_runtime *runtime, uint64_t object)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    struct header header = read_header(clr, &reader, object);
    struct cp_holder holder = header.block ? holder_of_block(clr, &reader, header.block)
                                           : holder_of_thin_lock(&reader, header.thin_lock);
    bool is_read = cp_runtime_check(runtime, &reader, CP_WAITS_UNKNOWN, "an object's lock");
    return is_read ? holder : (struct cp_holder){0};
}

uint64_t cp_clr_lock_of_monitor(struct cp_runtime *runtime, uint64_t object)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    return lock_in(&reader, read_header(clr, &reader, object).block);
}

void cp_clr_list_monitors(struct cp_runtime *runtime, cp_monitor_visitor *visit, void *context)
{
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    layout_require(&reader, CLR_CONTRACT_SyncBlock);
    uint64_t table = clr_global(&reader, CLR_SyncTableEntries);
    uint64_t cache = clr_global(&reader, CLR_SyncBlockCache);
    uint64_t end = layout_read(&reader, cache, CLR_SyncBlockCache_FreeSyncTableIndex);
    if (end > layout_value(&reader, CLR_HeaderIndexMask) + 1)
        layout_reject(&reader, cache);
    /* Entry 0 is unused. A free entry has the number of the next, with the lowest bit set. */
    for (uint64_t i = 1; i < end && layout_ok(&reader); i++) {
        uint64_t entry = table + i * layout_value(&reader, CLR_SIZEOF_SyncTableEntry);
        uint64_t object = layout_read(&reader, entry, CLR_SyncTableEntry_Object);
        bool is_used = object && !(object & 1);
        uint64_t block = is_used ? layout_read(&reader, entry, CLR_SyncTableEntry_SyncBlock) : 0;
        uint64_t lock = lock_in(&reader, block);
        if (lock && !visit(context, object, lock))
            break;
    }
    cp_runtime_check(runtime, &reader, CP_WAITS_UNKNOWN, "the table of sync blocks");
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
bool cp_clr_reenters(struct cp_runtime *runtime, const struct cp_os_thread *thread, uint64_t object)
{
    struct protection protection = {.object = object};
    struct clrpeek_error ignored;
    runtime->backend->roots->thread_roots(runtime, thread, count_protections, &protection,
                                          &ignored);
    return protection.count > 1;
}
