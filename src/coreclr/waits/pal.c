/* Until .NET 10, every wait on handles is made by the synchronization manager of the PAL. Its table
 * of handles is not exported, but the record of a thread's wait follows the condition variable that
 * the thread sleeps on. This mirrors pal/synchobjects.hpp and synchmgr/synchmanager.hpp. */
#include "base/holes.h"
#include "coreclr/waits/waits.h"

/* From WaitType and PalObjectTypeId, in pal/corunix.hpp. */
enum {
    WAIT_FOR_ALL = 2,
    OBJECT_MUTEX = 2,
    OBJECT_SEMAPHORE = 4,
};

enum {
    WAIT_FRAMES_SIZE = 1024, /* more than InternalWaitForMultipleObjectsEx and its callees take */
};

/* What the thread waits for in that place, if `info` is the record of its wait; else 0. */
static uint64_t awaited_through(struct cp_clr *clr, const struct cp_native_state *native,
                                uint64_t info, uint64_t index)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t nodes = layout_address(&reader, info, CLR_PalWaitInfo_FirstNode);
    uint64_t node = layout_pointer_at(&reader, nodes, index);
    bool is_its_own = cp_source_find_region(clr->runtime.source, node) &&
                      layout_read(&reader, node, CLR_PalWaitNode_WaitInfo) == info &&
                      layout_read(&reader, node, CLR_PalWaitNode_OSThreadId) ==
                          (uint64_t)native->thread->namespace_tid;
    return is_its_own ? layout_read(&reader, node, CLR_PalWaitNode_Object) : 0;
}

uint64_t cp_clr_find_pal_wait(struct cp_clr *clr, const struct cp_native_state *native)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t farthest = layout_value(&reader, CLR_PalWaitInfoAfterCondition);
    uint64_t word = cp_align_down(native->futex.in_condition, CP_POINTER_SIZE);
    for (uint64_t ahead = 0; word && ahead <= farthest; ahead += CP_POINTER_SIZE) {
        if (awaited_through(clr, native, word + ahead, 0))
            return word + ahead;
    }
    return 0;
}

static struct cp_holder mutex_holder(struct cp_clr *clr, struct cp_layout_reader *reader,
                                     uint64_t mutex)
{
    if (!layout_read(reader, mutex, CLR_PalWaitObject_OwnershipCount))
        return (struct cp_holder){.is_free = true};
    const struct cp_clr_thread *owner =
        cp_map_get(&clr->threads, layout_read(reader, mutex, CLR_PalWaitObject_OwnerOSThreadId));
    return (struct cp_holder){.managed_id = owner ? owner->managed_id : 0};
}

/* 0 unless `object` is the PAL's object that has `semaphore` as its waitable part. */
static uint32_t places_through(struct cp_clr *clr, uint64_t object, uint64_t semaphore)
{
    CP_IGNORE_HOLES();
    struct cp_layout_reader reader = clr_reader(clr);
    if (object % CP_POINTER_SIZE || !cp_source_find_region(clr->runtime.source, object) ||
        layout_read(&reader, object, CLR_PalObject_WaitObject) != semaphore)
        return 0;
    uint64_t type = layout_read(&reader, object, CLR_PalObject_Type);
    if (layout_read(&reader, type, CLR_PalObjectType_Kind) != OBJECT_SEMAPHORE)
        return 0;
    return cp_read_u32(&reader.bytes, layout_read(&reader, object, CLR_PalObject_ImmutableData));
}

/* The waitable part has no link back to its object, but the waiting function keeps that on the
 * stack, unless it has more than 16. */
static uint32_t find_places(struct cp_clr *clr, const struct cp_native_state *native,
                            uint64_t semaphore)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t sp = native->registers.value[clr->runtime.source->cpu->sp];
    uint32_t places = 0;
    for (uint64_t i = 0; i < WAIT_FRAMES_SIZE / CP_POINTER_SIZE && !places; i++) {
        uint64_t word = layout_pointer_at(&reader, cp_align_down(sp, CP_POINTER_SIZE), i);
        if (word - sp >= WAIT_FRAMES_SIZE)
            places = places_through(clr, word, semaphore);
    }
    return places;
}

bool cp_clr_read_pal_wait(struct cp_runtime *runtime, const struct cp_native_state *native,
                          struct cp_handle_wait *wait)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t info = cp_clr_find_pal_wait(clr, native);
    uint64_t count = info ? layout_read(&reader, info, CLR_PalWaitInfo_Count) : 0;
    if (!count || count > CP_WAITABLE_MAX)
        return false;
    wait->count = count;
    wait->needs_all = layout_read(&reader, info, CLR_PalWaitInfo_Kind) == WAIT_FOR_ALL;
    for (size_t i = 0; i < count; i++) {
        uint64_t object = awaited_through(clr, native, info, i);
        uint64_t kind = layout_read(&reader, object, CLR_PalWaitObject_Kind);
        struct cp_waitable found = {CLRPEEK_WAIT_EVENT, .id = object};
        if (kind == OBJECT_MUTEX) {
            found.kind = CLRPEEK_WAIT_MUTEX;
            found.holder = mutex_holder(clr, &reader, object);
        } else if (kind == OBJECT_SEMAPHORE) {
            found.kind = CLRPEEK_WAIT_SEMAPHORE;
            found.places = find_places(clr, native, object);
        }
        wait->waitables[i] = found;
    }
    return layout_ok(&reader);
}
