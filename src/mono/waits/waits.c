/* Every wait in Mono ends in a condition variable, and a thread that sleeps on one has given the
 * kernel an address inside it. So that address proves which object it waits for. */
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

/* MonoW32Type, from w32handle.h. A named object starts with what an unnamed one has. */
enum {
    W32_SEMAPHORE = 1,
    W32_MUTEX = 2,
    W32_EVENT = 3,
    W32_PROCESS = 4,
    W32_NAMED_MUTEX = 5,
    W32_NAMED_SEMAPHORE = 6,
    W32_NAMED_EVENT = 7,
};

struct initializer {
    uint64_t klass, lock;
};

struct cp_mono_waits {
    struct cp_map threads_by_small_id;
    struct cp_map monitors, monitors_by_condition; /* those whose wait lists have been read */
    struct cp_once listing_threads, listing_initializers;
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

/* NULL if memory runs out. */
static struct cp_mono_waits *waits_of(struct cp_mono *mono)
{
    if (mono->learnt.waits &&
        cp_cache_is_done(&mono->runtime, &mono->learnt.waits->listing_threads))
        return mono->learnt.waits;
    struct cp_mono_waits *waits = cp_runtime_new_state(&mono->runtime, sizeof(*waits), free_waits);
    if (!waits)
        return NULL;
    CP_CACHE_ONCE(&mono->runtime, &waits->listing_threads);
    bool is_whole = true;
    struct cp_layout_reader reader = mono_reader(mono);
    CP_FOR_EACH(thread, &mono->learnt.threads) {
        uint64_t id = layout_read(&reader, (*thread)->info, MONO_ThreadInfo_SmallId);
        is_whole = is_whole && cp_map_put(&waits->threads_by_small_id, id, *thread);
    }
    mono_check(mono, &reader, CP_WAITS_UNKNOWN, "a thread's record");
    return mono->learnt.waits = is_whole ? waits : NULL;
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
    if (!mono_check(mono, &reader, CP_WAITS_UNKNOWN, "an object's lock") || !waits)
        return (struct cp_holder){0};
    if (!id)
        return (struct cp_holder){.is_free = true};
    return holder_for(mono, cp_map_get(&waits->threads_by_small_id, id));
}

static struct cp_holder mutex_holder(struct cp_mono *mono, struct cp_layout_reader *reader,
                                     uint64_t mutex)
{
    uint64_t pthread = layout_read(reader, mutex, MONO_W32HandleMutex_Tid);
    bool is_held = layout_read(reader, mutex, MONO_W32HandleMutex_Recursion);
    const struct cp_mono_thread *thread = cp_map_get(&mono->learnt.threads_by_pthread, pthread);
    return is_held && thread ? holder_for(mono, thread) : (struct cp_holder){.is_free = !is_held};
}

static struct cp_waitable waitable_of(struct cp_runtime *runtime, uint64_t handle)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_layout_reader reader = mono_reader(mono);
    const struct cp_waitable unknown = {CLRPEEK_WAIT_HANDLE, .id = handle};
    struct cp_waitable found = unknown;
    uint64_t kind = layout_read(&reader, handle, MONO_W32Handle_Kind);
    uint64_t specific = layout_read(&reader, handle, MONO_W32Handle_Specific);
    if (kind == W32_MUTEX || kind == W32_NAMED_MUTEX) {
        found.kind = CLRPEEK_WAIT_MUTEX;
        found.holder = mutex_holder(mono, &reader, specific);
    } else if (kind == W32_SEMAPHORE || kind == W32_NAMED_SEMAPHORE) {
        found.kind = CLRPEEK_WAIT_SEMAPHORE;
        found.places = (uint32_t)layout_read(&reader, specific, MONO_W32HandleSemaphore_Maximum);
    } else if (kind == W32_EVENT || kind == W32_NAMED_EVENT || kind == W32_PROCESS) {
        found.kind = CLRPEEK_WAIT_EVENT;
    }
    return mono_check(mono, &reader, CP_WAITS_UNKNOWN, "a wait handle") ? found : unknown;
}

/* One question of which condition variable a thread sleeps on. */
struct probe {
    struct cp_layout_reader reader;
    uint64_t futex;
};

static bool is_on_condition(struct probe *probe, uint64_t condition)
{
    uint64_t size = layout_value(&probe->reader, MONO_SIZEOF_CoopCond);
    return condition && layout_ok(&probe->reader) && probe->futex - condition < size;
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
    struct cp_once *mark = cp_map_get(&waits->monitors, monitor);
    if (mark && cp_cache_is_done(&mono->runtime, mark))
        return mark;
    mark = mono_remember(mono, &waits->monitors, monitor, &(struct cp_once){0}, sizeof(*mark));
    if (!mark)
        return NULL;
    CP_CACHE_ONCE(&mono->runtime, mark);
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_list_guard guard = {0};
    for (uint64_t node = layout_read(&reader, monitor, MONO_ThreadsSync_WaitList);
         layout_list_continues(&reader, &guard, node, WAITER_MAX);
         node = layout_read(&reader, node, MONO_WaitListNode_Next)) {
        uint64_t handle = layout_read(&reader, node, MONO_WaitListNode_Handle);
        uint64_t condition = layout_address(&reader, handle, MONO_W32Handle_Condition);
        if (!cp_map_put(&waits->monitors_by_condition, condition, mark))
            return NULL;
    }
    return mark;
}

static bool is_in_wait_list(struct cp_mono *mono, struct probe *probe, uint64_t monitor)
{
    struct cp_mono_waits *waits = waits_of(mono);
    const void *mark = waits ? index_wait_list(mono, waits, monitor) : NULL;
    uint64_t size = layout_value(&probe->reader, MONO_SIZEOF_CoopCond);
    uint64_t word = cp_align_down(probe->futex, CP_POINTER_SIZE);
    for (uint64_t back = 0; mark && word && back < size; back += CP_POINTER_SIZE) {
        if (cp_map_get(&waits->monitors_by_condition, word - back) == mark)
            return true;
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

static bool sleeps_on(struct cp_runtime *runtime, const struct cp_native_state *native,
                      enum cp_primitive primitive, uint64_t subject)
{
    struct probe probe = {mono_reader(mono_of(runtime)), native->futex.in_condition};
    if (!native->is_asleep || !subject)
        return false;
    if (primitive == CP_PRIMITIVE_HANDLE)
        return is_on_handle(&probe, subject);
    if (primitive == CP_PRIMITIVE_THREAD)
        return is_among_joiners(&probe, cp_datum_bits(cp_datum_field(cp_object_at(runtime, subject),
                                                                     CP_FIELD_THREAD_INTERNAL)));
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

static bool add_candidate(void *context, uint64_t variable)
{
    struct cp_mono *mono = context;
    if (!cp_vector_push(&mono->initializer_tables, variable))
        cp_allocation_failed();
    return false;
}

/* An empty table cannot be told from other variables. So all that the runtime's code leads to are
 * kept, which spares the next snapshot that search. */
static void list_initializers(struct cp_mono *mono)
{
    struct cp_mono_clues clues = {"type_initialization_hash", "mono_runtime_class_init", .depth = 2,
                                  .test = read_initializers, .context = mono};
    if (!mono->runtime.source->live) {
        cp_mono_find_global(mono, &clues);
        return;
    }
    clues.test = add_candidate;
    if (!mono->initializer_tables.count)
        cp_mono_find_global(mono, &clues);
    CP_FOR_EACH(variable, &mono->initializer_tables) {
        if (read_initializers(mono, *variable))
            break;
    }
}

static bool awaits_initializer(struct cp_runtime *runtime, const struct cp_native_state *native,
                               struct cp_holder *holder, const char **type)
{
    struct cp_mono *mono = mono_of(runtime);
    struct cp_mono_waits *waits = native->is_asleep ? waits_of(mono) : NULL;
    if (!waits)
        return false;
    if (!cp_cache_is_done(runtime, &waits->listing_initializers)) {
        CP_CACHE_ONCE(runtime, &waits->listing_initializers);
        list_initializers(mono);
    }

    CP_FOR_EACH(each, &waits->initializers) {
        struct probe probe = {mono_reader(mono), native->futex.in_condition};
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
    .waitable_of = waitable_of,
    .awaits_initializer = awaits_initializer,
    .sleeps_on = sleeps_on,
    .audit = cp_mono_audit_threads,
};
