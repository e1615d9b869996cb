#include "coreclr/globals/storage.h"

#include "coreclr/collectible.h"
#include "coreclr/fields.h"
#include "format/metadata.h"

enum {
    IN_FLIGHT_MAX = 1024, /* types whose constructors are running on one thread */
    TLS_OFFSET_BITS = 24,
};

enum tls_kind {
    TLS_IN_ARRAY,
    TLS_IN_WEAK_HANDLE, /* for a collectible type */
    TLS_IN_THREAD,
};

static uint64_t follow(struct cp_layout_reader *reader, uint64_t slot)
{
    return slot ? layout_pointer(reader, slot) : 0;
}

static uint64_t elements_of(struct cp_layout_reader *reader, uint64_t array)
{
    return array ? layout_address(reader, array, CLR_SIZEOF_Array) : 0;
}

/* ---- .NET 9 and later ---- */

static uint64_t find_in_flight(struct cp_layout_reader *reader, uint64_t data, uint32_t index)
{
    uint64_t node = layout_read(reader, data, CLR_ThreadLocalData_InFlightData);
    for (unsigned count = 0; node && layout_ok(reader); count++) {
        if (layout_read(reader, node, CLR_InFlightTLSData_TlsIndex) == index)
            return follow(reader, layout_read(reader, node, CLR_InFlightTLSData_TLSData));
        if (count == IN_FLIGHT_MAX)
            layout_reject(reader, node);
        node = layout_read(reader, node, CLR_InFlightTLSData_Next);
    }
    return 0;
}

/* An array object, from whose very start the offsets of thread statics count. */
static uint64_t thread_base(struct cp_layout_reader *reader, uint64_t data, uint32_t index)
{
    uint32_t offset = index & ((1U << TLS_OFFSET_BITS) - 1);
    uint64_t base = 0;
    switch (index >> TLS_OFFSET_BITS) {
    case TLS_IN_ARRAY: {
        uint64_t first = layout_value(reader, CLR_NumberOfTlsOffsetsNotUsedInNoncollectibleArray);
        uint64_t array = layout_read(reader, data, CLR_ThreadLocalData_NonCollectibleTlsArrayData);
        if (offset >= first &&
            offset < layout_read(reader, data, CLR_ThreadLocalData_NonCollectibleTlsDataCount))
            base = layout_pointer_at(reader, elements_of(reader, array), offset - first);
        break;
    }
    case TLS_IN_WEAK_HANDLE: {
        uint64_t handles = layout_read(reader, data, CLR_ThreadLocalData_CollectibleTlsArrayData);
        if (offset < layout_read(reader, data, CLR_ThreadLocalData_CollectibleTlsDataCount))
            base = follow(reader, layout_pointer_at(reader, handles, offset));
        break;
    }
    case TLS_IN_THREAD:
        return data + offset;
    default:
        return 0; /* no thread has used the type yet */
    }
    return base ? base : find_in_flight(reader, data, index);
}

static struct cp_clr_storage storage_by_type(struct cp_layout_reader *reader,
                                             const struct cp_clr_type *type,
                                             const struct cp_clr_thread *thread)
{
    struct cp_clr_storage storage = {0};
    uint64_t auxiliary = layout_read(reader, type->handle, CLR_MethodTable_AuxiliaryData);
    uint64_t info = auxiliary - layout_value(reader, CLR_SIZEOF_DynamicStaticsInfo);
    if (layout_read(reader, info, CLR_DynamicStaticsInfo_MethodTable) != type->handle) {
        layout_reject(reader, info);
    } else if (thread) {
        uint64_t data = layout_read(reader, thread->address, CLR_Thread_ThreadLocalDataPtr);
        if (!data)
            return storage;
        info = auxiliary - layout_value(reader, CLR_SIZEOF_ThreadStaticsInfo);
        uint32_t references = (uint32_t)layout_read(reader, info, CLR_ThreadStaticsInfo_GCTlsIndex);
        uint32_t numbers = (uint32_t)layout_read(reader, info, CLR_ThreadStaticsInfo_NonGCTlsIndex);
        storage.holder = storage.references = thread_base(reader, data, references);
        storage.numbers = thread_base(reader, data, numbers);
    } else {
        uint64_t mask = layout_value(reader, CLR_StaticsPointerMask);
        storage.references = layout_read(reader, info, CLR_DynamicStaticsInfo_GCStatics) & mask;
        storage.numbers = layout_read(reader, info, CLR_DynamicStaticsInfo_NonGCStatics) & mask;
        if (storage.references && clr_type_is_collectible(reader, type))
            storage.holder = storage.references - layout_value(reader, CLR_SIZEOF_Array);
    }
    return storage;
}

/* ---- .NET 8 ---- */

/* A tagged address of a slot, or else a place in the array of the module's managed allocator. */
static uint64_t follow_loader_handle(struct cp_clr *clr, struct cp_layout_reader *reader,
                                     uint64_t module, uint64_t handle)
{
    if (handle % 2)
        return layout_pointer(reader, handle - 1);
    uint64_t allocator = handle ? clr_loader_object(reader, module) : 0, slots;
    if (!allocator)
        return 0;
    if (cp_clr_field_offset(clr, cp_clr_object_type(reader, allocator), CP_FIELD_LOADER_SLOTS,
                            &slots, NULL)) {
        layout_reject(reader, allocator);
        return 0;
    }
    uint64_t array = layout_pointer(reader, allocator + slots);
    return layout_pointer_at(reader, elements_of(reader, array), handle / 2 - 1);
}

/* The module's array is pinned, so it is known by its elements. A thread's has a handle. */
static struct cp_clr_storage plain_storage(struct cp_layout_reader *reader, uint64_t block,
                                           enum cp_clr_item references, bool per_thread)
{
    struct cp_clr_storage storage = {layout_read(reader, block, references), block, 0};
    if (per_thread) {
        storage.holder = follow(reader, storage.references);
        storage.references = elements_of(reader, storage.holder);
    }
    return storage;
}

/* They follow the vtable's chunks, and the optional slots that did not fit in the structure. */
static uint64_t optional_members_of(struct cp_layout_reader *reader, uint64_t table)
{
    enum {
        VIRTUALS_PER_CHUNK = 8,
        INNER_SLOTS = 2
    };
    uint64_t virtuals = layout_read(reader, table, CLR_MethodTable_NumVirtuals);
    uint64_t slots = layout_read(reader, table, CLR_MethodTable_MTFlags2) &
                     layout_value(reader, CLR_MethodTableOptionalSlotsMask);
    uint64_t words = cp_align_up(virtuals, VIRTUALS_PER_CHUNK) / VIRTUALS_PER_CHUNK +
                     cp_max((uint64_t)__builtin_popcountll(slots), INNER_SLOTS) - INNER_SLOTS;
    return layout_address(reader, table, CLR_SIZEOF_MethodTable) + words * CP_POINTER_SIZE;
}

static uint64_t dynamic_id_of(struct cp_layout_reader *reader, const struct cp_clr_type *type)
{
    if (type->flags & layout_value(reader, CLR_MethodTableHasGenericStatics))
        return layout_read(reader, optional_members_of(reader, type->handle),
                           CLR_GenericsStaticsInfo_DynamicId);
    uint64_t optional = layout_read(reader, type->ee_class, CLR_EEClass_OptionalFields);
    return optional ? layout_read(reader, optional, CLR_EEClassOptionalFields_DynamicId)
                    : UINT64_MAX;
}

/* The table has a flag for collectible entries too, but gets it only after they are filled in. */
static struct cp_clr_storage dynamic_storage(struct cp_clr *clr, struct cp_layout_reader *reader,
                                             const struct cp_clr_type *type, uint64_t info,
                                             bool per_thread)
{
    uint64_t entry = layout_read(reader, info, CLR_DynamicClassInfo_Entry);
    if (!entry)
        return (struct cp_clr_storage){0};
    if (!clr_type_is_collectible(reader, type))
        return plain_storage(reader, entry, CLR_DynamicEntry_GCStatics, per_thread);

    uint64_t module = clr_loader_module(reader, type->handle);
    uint64_t references = follow_loader_handle(
        clr, reader, module, layout_read(reader, entry, CLR_DynamicEntry_GCStatics));
    uint64_t numbers = follow_loader_handle(
        clr, reader, module, layout_read(reader, entry, CLR_DynamicEntry_NonGCStatics));
    if (numbers)
        numbers = elements_of(reader, numbers) - layout_value(reader, CLR_DynamicEntryDataOffset);
    return (struct cp_clr_storage){elements_of(reader, references), numbers, references};
}

static uint64_t thread_block_of(struct cp_layout_reader *reader, const struct cp_clr_thread *thread,
                                uint64_t module_block)
{
    uint64_t index = layout_read(reader, module_block, CLR_DomainLocalModule_Index);
    if (index >= layout_read(reader, thread->address, CLR_Thread_LocalModuleCount))
        return 0;
    return layout_pointer_at(reader, layout_read(reader, thread->address, CLR_Thread_LocalModules),
                             index);
}

static struct cp_clr_storage storage_by_module(struct cp_clr *clr, struct cp_layout_reader *reader,
                                               const struct cp_clr_type *type,
                                               const struct cp_clr_thread *thread)
{
    uint64_t module = clr_loader_module(reader, type->handle);
    uint64_t block = layout_read(reader, module, CLR_Module_DomainLocalModule);
    if (block && thread)
        block = thread_block_of(reader, thread, block);
    if (!block)
        return (struct cp_clr_storage){0};
    if (!(type->flags & layout_value(reader, CLR_MethodTableHasDynamicStatics)))
        return plain_storage(
            reader, block,
            thread ? CLR_ThreadLocalModule_GCStatics : CLR_DomainLocalModule_GCStatics, thread);

    uint64_t id = dynamic_id_of(reader, type);
    if (id >= layout_read(reader, block,
                          thread ? CLR_ThreadLocalModule_DynamicClassCount
                                 : CLR_DomainLocalModule_DynamicClassCount))
        return (struct cp_clr_storage){0};
    uint64_t table = layout_read(reader, block,
                                 thread ? CLR_ThreadLocalModule_DynamicClasses
                                        : CLR_DomainLocalModule_DynamicClasses);
    uint64_t info = table + id * layout_value(reader, CLR_SIZEOF_DynamicClassInfo);
    return dynamic_storage(clr, reader, type, info, thread);
}

/* ---- Either ---- */

static bool is_kept_by_module(const struct cp_layout_reader *reader)
{
    return layout_has(reader->layout, CLR_DomainLocalModule_GCStatics);
}

struct cp_clr_storage cp_clr_storage_of(struct cp_clr *clr, struct cp_layout_reader *reader,
                                        const struct cp_clr_type *type,
                                        const struct cp_clr_thread *thread)
{
    struct cp_clr_storage storage = is_kept_by_module(reader)
                                        ? storage_by_module(clr, reader, type, thread)
                                        : storage_by_type(reader, type, thread);
    return layout_ok(reader) ? storage : (struct cp_clr_storage){0};
}

uint64_t cp_clr_thread_storage_slot(struct cp_layout_reader *reader,
                                    const struct cp_clr_thread *thread)
{
    if (is_kept_by_module(reader))
        return 0;
    uint64_t data = layout_read(reader, thread->address, CLR_Thread_ThreadLocalDataPtr);
    return data ? layout_address(reader, data, CLR_ThreadLocalData_NonCollectibleTlsArrayData) : 0;
}

/* See DomainLocalModule::GetClassFlags in vm/appdomain.cpp of .NET 8. */
static uint64_t class_flags_by_module(struct cp_layout_reader *reader,
                                      const struct cp_clr_type *type)
{
    uint64_t module = clr_loader_module(reader, type->handle);
    uint64_t block = layout_read(reader, module, CLR_Module_DomainLocalModule);
    if (!block)
        return 0;
    if (!(type->flags & layout_value(reader, CLR_MethodTableHasDynamicStatics))) {
        uint64_t flags = layout_address(reader, block, CLR_DomainLocalModule_ClassFlags);
        return cp_read_u8(&reader->bytes, flags + cp_token_row(type->token) - 1);
    }
    uint64_t id = dynamic_id_of(reader, type);
    if (id >= layout_read(reader, block, CLR_DomainLocalModule_DynamicClassCount))
        return 0;
    uint64_t table = layout_read(reader, block, CLR_DomainLocalModule_DynamicClasses);
    return layout_read(reader, table + id * layout_value(reader, CLR_SIZEOF_DynamicClassInfo),
                       CLR_DynamicClassInfo_Flags);
}

enum clrpeek_static_state cp_clr_class_state(struct cp_layout_reader *reader,
                                             const struct cp_clr_type *type)
{
    uint64_t flags;
    if (is_kept_by_module(reader)) {
        flags = class_flags_by_module(reader, type);
    } else {
        uint64_t auxiliary = layout_read(reader, type->handle, CLR_MethodTable_AuxiliaryData);
        flags = layout_read(reader, auxiliary, CLR_MethodTableAuxiliaryData_Flags);
    }
    if (flags & layout_value(reader, CLR_ClassHasInitError))
        return CLRPEEK_STATIC_FAILED;
    return flags & layout_value(reader, CLR_ClassIsInitialized) ? CLRPEEK_STATIC_INITIALISED
                                                                : CLRPEEK_STATIC_UNINITIALISED;
}
