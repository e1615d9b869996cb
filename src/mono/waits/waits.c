/* Every wait in Mono ends in a condition variable, and a thread that sleeps on one has given the
 * kernel an address inside it. So the thread's registers prove which object it waits for. */
#include "mono/waits/waits.h"

#include "mono/names.h"
#include "mono/objects.h"
#include "mono/stacks.h"
#include "mono/threads.h"
#include "runtime/objects.h"

enum {
    WAITER_MAX = 200 * 1000,
    INITIALIZER_BUCKET_MAX = 10 * 1000,
};

struct initializer {
    uint64_t klass, lock;
};

struct cp_mono_waits {
    struct cp_map threads_by_small_id;
    struct cp_map monitors, monitors_by_condition; /* those whose wait lists have been read */
    bool has_initializers;
    CP_VECTOR(struct initializer) initializers;
};

static void free_waits(void *data)
{
    struct cp_mono_waits *waits = data;
    cp_map_deinit(&waits->threads_by_small_id);
    cp_map_deinit(&waits->monitors);
    cp_map_deinit(&waits->monitors_by_condition);
    cp_vector_deinit(&waits->initializers);
}

/* NULL, with a gap noted, if memory runs out. */
static struct cp_mono_waits *waits_of(struct cp_mono *mono)
{
    if (mono->learnt.waits)
        return mono->learnt.waits;
    struct cp_mono_waits *waits = cp_arena_new(mono->runtime.arena, struct cp_mono_waits, 1);
    bool is_whole = waits && cp_arena_defer(mono->runtime.arena, free_waits, waits);
    struct cp_layout_reader reader = mono_reader(mono);
    CP_FOR_EACH(thread, &mono->learnt.threads) {
        uint64_t id = layout_read(&reader, (*thread)->info, MONO_ThreadInfo_SmallId);
        is_whole = is_whole && cp_map_put(&waits->threads_by_small_id, id, *thread);
    }
    mono_check(mono, &reader, "a thread's record");
    return mono->learnt.waits = cp_runtime_require(&mono->runtime, is_whole ? waits : NULL);
}

static struct cp_holder holder_for(struct cp_mono *mono, const struct cp_mono_thread *thread)
{
    if (!thread || !thread->os)
        return (struct cp_holder){.is_gone = true};
    uint64_t object = cp_mono_internal_thread(mono, thread);
    struct cp_layout_reader reader = mono_reader(mono);
    return (struct cp_holder){
        .managed_id = (uint32_t)layout_read(&reader, object, MONO_InternalThread_ManagedId)};
}

/* The record of an inflated monitor, or 0. */
static uint64_t monitor_of(struct cp_layout_reader *reader, uint64_t object)
{
    uint64_t word = layout_read(reader, object, MONO_Object_LockWord);
    uint64_t inflated = layout_value(reader, MONO_LockWordIsInflated);
    return word & inflated ? word & ~(inflated | layout_value(reader, MONO_LockWordHasHash)) : 0;
}

static struct cp_holder monitor_holder(struct cp_runtime *runtime, uint64_t object)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t word = layout_read(&reader, object, MONO_Object_LockWord);
    uint64_t monitor = monitor_of(&reader, object), id = 0;
    if (monitor)
        id = layout_read(&reader, monitor, MONO_ThreadsSync_Owner);
    else if (!(word & layout_value(&reader, MONO_LockWordHasHash)))
        id = word >> layout_value(&reader, MONO_LockWordOwnerShift);
    const struct cp_mono_waits *waits = waits_of(mono);
    if (!mono_check(mono, &reader, "an object's lock") || !id || !waits)
        return (struct cp_holder){0};
    return holder_for(mono, cp_map_get(&waits->threads_by_small_id, id));
}

static struct cp_holder mutex_holder(struct cp_runtime *runtime,
                                     CP_UNUSED const struct cp_sleeper *sleeper, uint64_t handle)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t mutex = layout_read(&reader, handle, MONO_W32Handle_Specific);
    uint64_t pthread = layout_read(&reader, mutex, MONO_W32HandleMutex_Tid);
    bool is_held = layout_read(&reader, mutex, MONO_W32HandleMutex_Recursion);
    const struct cp_mono_thread *thread = cp_map_get(&mono->learnt.threads_by_pthread, pthread);
    return mono_check(mono, &reader, "a mutex") && is_held && thread ? holder_for(mono, thread)
                                                                     : (struct cp_holder){0};
}

/* One question of which condition variable a thread sleeps on. */
struct probe {
    struct cp_layout_reader reader;
    const struct cp_registers *registers;
};

static bool is_on_condition(struct probe *probe, uint64_t condition)
{
    uint64_t size = layout_value(&probe->reader, MONO_SIZEOF_CoopCond);
    for (unsigned i = 0; condition && layout_ok(&probe->reader) && i < CP_REGISTER_MAX; i++) {
        /* Its start may be left over from a call that only signalled it. The futex is further in.
         */
        uint64_t offset = probe->registers->value[i] - condition;
        if (cp_register_known(probe->registers, i) && offset > 0 && offset < size)
            return true;
    }
    return false;
}

static bool is_on_handle(struct probe *probe, uint64_t handle)
{
    return handle &&
           is_on_condition(probe, layout_address(&probe->reader, handle, MONO_W32Handle_Condition));
}

/* Each thread in Monitor.Wait has an event of its own in the monitor's list. */
static const void *index_wait_list(struct cp_mono *mono, struct cp_mono_waits *waits,
                                   uint64_t monitor)
{
    void *mark = cp_map_get(&waits->monitors, monitor);
    if (mark)
        return mark;
    mark = mono_remember(mono, &waits->monitors, monitor, &monitor, sizeof(monitor));
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_list_guard guard = {0};
    for (uint64_t node = layout_read(&reader, monitor, MONO_ThreadsSync_WaitList);
         mark && layout_list_continues(&reader, &guard, node, WAITER_MAX);
         node = layout_read(&reader, node, MONO_WaitListNode_Next)) {
        uint64_t handle = layout_read(&reader, node, MONO_WaitListNode_Handle);
        uint64_t condition = layout_address(&reader, handle, MONO_W32Handle_Condition);
        if (!cp_map_put(&waits->monitors_by_condition, condition, mark))
            return cp_runtime_require(&mono->runtime, NULL);
    }
    return mark;
}

static bool is_in_wait_list(struct cp_mono *mono, struct probe *probe, uint64_t monitor)
{
    struct cp_mono_waits *waits = waits_of(mono);
    const void *mark = waits ? index_wait_list(mono, waits, monitor) : NULL;
    uint64_t size = layout_value(&probe->reader, MONO_SIZEOF_CoopCond);
    for (unsigned i = 0; mark && i < CP_REGISTER_MAX; i++) {
        uint64_t word = cp_align_down(probe->registers->value[i], CP_POINTER_SIZE);
        for (uint64_t back = 0; word && back < size; back += CP_POINTER_SIZE) {
            if (cp_map_get(&waits->monitors_by_condition, word - back) == mark &&
                is_on_condition(probe, word - back))
                return true;
        }
    }
    return false;
}

static bool is_among_joiners(struct probe *probe, uint64_t internal_thread)
{
    struct cp_layout_reader *reader = &probe->reader;
    uint64_t handle = layout_read(reader, internal_thread, MONO_InternalThread_Handle);
    uint64_t array = layout_read(reader, handle, MONO_ThreadHandle_Conditions);
    uint64_t items = layout_read(reader, array, MONO_ConditionArray_Items);
    uint64_t count = cp_min(layout_read(reader, array, MONO_ConditionArray_Count), WAITER_MAX);
    for (uint64_t i = 0; i < count && layout_ok(reader); i++) {
        if (is_on_condition(probe, layout_pointer_at(reader, items, i)))
            return true;
    }
    return false;
}

static bool sleeps_on(struct cp_runtime *runtime, const struct cp_sleeper *sleeper,
                      enum cp_primitive primitive, uint64_t subject)
{
    struct probe probe = {mono_reader(mono_of(runtime)), &sleeper->registers};
    if (!sleeper->is_asleep || !subject)
        return false;
    if (primitive == CP_PRIMITIVE_HANDLE)
        return is_on_handle(&probe, subject);
    if (primitive == CP_PRIMITIVE_THREAD)
        return is_among_joiners(&probe, cp_datum_bits(cp_datum_field(cp_object_at(runtime, subject),
                                                                     "internal_thread")));
    uint64_t monitor = monitor_of(&probe.reader, subject);
    if (!monitor)
        return false;
    return primitive == CP_PRIMITIVE_PULSE
               ? is_in_wait_list(mono_of(runtime), &probe, monitor)
               : is_on_condition(
                     &probe, layout_read(&probe.reader, monitor, MONO_ThreadsSync_EntryCondition));
}

/* The table of running static constructors maps each vtable to a lock that names a thread. This
 * fills `initializers` from what may be that table, and says whether it is. */
static bool read_initializers(void *context, uint64_t variable)
{
    struct cp_mono *mono = context;
    struct cp_mono_waits *waits = mono->learnt.waits;
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t table = layout_pointer(&reader, variable);
    uint64_t buckets = layout_read(&reader, table, MONO_HashTable_Buckets);
    uint64_t count = layout_read(&reader, table, MONO_HashTable_BucketCount);
    struct cp_list_guard guard = {0};
    for (uint64_t i = 0; count <= INITIALIZER_BUCKET_MAX && i < count && layout_ok(&reader); i++) {
        for (uint64_t slot = layout_pointer_at(&reader, buckets, i);
             layout_list_continues(&reader, &guard, slot, WAITER_MAX);
             slot = layout_read(&reader, slot, MONO_HashSlot_Next)) {
            struct initializer found = {
                cp_mono_class_of_vtable(mono, layout_read(&reader, slot, MONO_HashSlot_Key)),
                layout_read(&reader, slot, MONO_HashSlot_Value)};
            if (!found.klass || !cp_vector_push(&waits->initializers, found))
                layout_reject(&reader, slot);
        }
    }
    if (!layout_ok(&reader))
        waits->initializers.count = 0;
    return waits->initializers.count;
}

static bool awaits_initializer(struct cp_runtime *runtime, const struct cp_sleeper *sleeper,
                               struct cp_holder *holder, const char **type)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_mono_waits *waits = sleeper->is_asleep ? waits_of(mono) : NULL;
    if (!waits)
        return false;
    if (!waits->has_initializers)
        cp_mono_find_global(
            mono, &(struct cp_mono_clues){"type_initialization_hash", "mono_runtime_class_init",
                                          .depth = 2, .test = read_initializers, .context = mono});
    waits->has_initializers = true;

    CP_FOR_EACH(each, &waits->initializers) {
        struct probe probe = {mono_reader(mono), &sleeper->registers};
        struct cp_layout_reader *reader = &probe.reader;
        uint64_t pthread = layout_read(reader, each->lock, MONO_TypeInitializationLock_Tid);
        if (layout_read(reader, each->lock, MONO_TypeInitializationLock_Done) ||
            !is_on_condition(
                &probe, layout_address(reader, each->lock, MONO_TypeInitializationLock_Condition)))
            continue;
        *holder = holder_for(mono, cp_map_get(&mono->learnt.threads_by_pthread, pthread));
        *type = cp_mono_class_name(mono, each->klass);
        return true;
    }
    return false;
}

const struct cp_wait_ops cp_mono_wait_ops = {
    .identify = cp_mono_describe_thread,
    .mode = cp_mono_thread_mode,
    .monitor_holder = monitor_holder,
    .mutex_holder = mutex_holder,
    .awaits_initializer = awaits_initializer,
    .sleeps_on = sleeps_on,
    .audit = cp_mono_audit_threads,
};
