/* The roots that lie neither on a stack nor in the heap, and that change while a program runs. They
 * are read once in a stop, for nothing but to have them remembered. */
#include "coreclr/globals/retain.h"

#include "base/allocation.h"
#include "coreclr/globals/handles.h"
#include "coreclr/stack_roots/trackers.h"

enum {
    /* Far more than ThreadLocalData with the statics that lie in it, or a tail call's arguments. */
    RECORD_SIZE = 1024,
    TABLE_MAX = 1 << 14, /* modules, or generic types with thread statics in one of them */
};

static void read_record(struct cp_clr *clr, uint64_t address)
{
    uint8_t bytes[RECORD_SIZE];
    struct cp_reader reader = cp_reader_over(&clr->runtime.snapshot->memory);
    if (address)
        cp_read_some(&reader, address, bytes, sizeof(bytes));
}

static uint64_t read_field(struct cp_clr *clr, uint64_t thread, enum cp_clr_item field)
{
    struct cp_layout_reader reader = clr_reader(clr);
    return clr_has(clr, field) ? layout_read(&reader, thread, field) : 0;
}

/* On .NET 8 a thread's statics hang from a block for each module, which is freed when it ends. */
static void retain_module_blocks(struct cp_clr *clr, uint64_t thread)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t blocks = read_field(clr, thread, CLR_Thread_LocalModules);
    uint64_t count = cp_min(read_field(clr, thread, CLR_Thread_LocalModuleCount), TABLE_MAX);
    for (uint64_t i = 0, room = TABLE_MAX; i < count && layout_ok(&reader); i++) {
        uint64_t block = layout_pointer_at(&reader, blocks, i);
        if (!block)
            continue;
        layout_read(&reader, block, CLR_ThreadLocalModule_GCStatics);
        uint64_t info = layout_read(&reader, block, CLR_ThreadLocalModule_DynamicClasses);
        uint64_t left = layout_read(&reader, block, CLR_ThreadLocalModule_DynamicClassCount);
        for (; left && room && layout_ok(&reader); left--, room--) {
            uint64_t entry = layout_read(&reader, info, CLR_DynamicClassInfo_Entry);
            if (entry)
                layout_read(&reader, entry, CLR_DynamicEntry_GCStatics);
            info += layout_value(&reader, CLR_SIZEOF_DynamicClassInfo);
        }
    }
}

/* From .NET 9 they hang from this, and from two lists for types that are collectible or new. */
static void retain_local_data(struct cp_clr *clr, uint64_t data)
{
    if (!data)
        return;
    read_record(clr, data);
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t handles = layout_read(&reader, data, CLR_ThreadLocalData_CollectibleTlsArrayData);
    uint64_t count = layout_read(&reader, data, CLR_ThreadLocalData_CollectibleTlsDataCount);
    for (uint64_t i = 0; i < cp_min(count, TABLE_MAX); i++)
        layout_pointer_at(&reader, handles, i);
    uint64_t node = layout_read(&reader, data, CLR_ThreadLocalData_InFlightData);
    for (unsigned i = 0; node && i < TABLE_MAX; i++) {
        layout_read(&reader, node, CLR_InFlightTLSData_TlsIndex);
        layout_read(&reader, node, CLR_InFlightTLSData_TLSData);
        node = layout_read(&reader, node, CLR_InFlightTLSData_Next);
    }
}

static void retain_thread(struct cp_clr *clr, const struct cp_clr_thread *thread)
{
    read_field(clr, thread->address, CLR_Thread_GCFrame);
    read_field(clr, thread->address, CLR_Thread_HijackReturnKind);
    read_record(clr, read_field(clr, thread->address, CLR_Thread_TailCallArgBuffer));
    retain_local_data(clr, read_field(clr, thread->address, CLR_Thread_ThreadLocalDataPtr));
    retain_module_blocks(clr, thread->address);
    cp_clr_trackers trackers = {0};
    if (cp_clr_trackers_read(clr, thread, &trackers, NULL) == CLRPEEK_NO_MEMORY)
        cp_allocation_failed();
    cp_vector_deinit(&trackers);
}

/* The statics of a collectible type lie in an object that moves. Such a handle has the collector
 * keep the type's pointer to them up to date. */
static cp_status follow_interior_pointer(void *clr, const struct cp_root *root)
{
    struct cp_layout_reader reader = clr_reader(clr);
    if (root->interior_slot)
        layout_pointer(&reader, root->interior_slot);
    return CLRPEEK_OK;
}

void cp_clr_roots_retain(struct cp_runtime *runtime, CP_UNUSED cp_range_set *holders)
{
    struct cp_clr *clr = clr_of(runtime);
    /* Whoever asks for the roots will meet the same damage, and note it. */
    CP_NOTES_SCOPE(scope, runtime);
    for (size_t i = 0; i < clr->threads.capacity; i++) {
        if (clr->threads.entries[i].value)
            retain_thread(clr, clr->threads.entries[i].value);
    }
    if (cp_clr_handles_visit(clr, follow_interior_pointer, clr) ||
        cp_clr_finalizer_queue_visit(clr, follow_interior_pointer, clr))
        cp_allocation_failed();
    cp_notes_deinit(&scope.notes);
}
