/* Types that can be unloaded. They live as long as a managed object of their load context. */
#pragma once

#include "coreclr/types.h"

static inline bool clr_type_is_collectible(struct cp_clr_reader *reader,
                                           const struct cp_clr_type *type)
{
    return type->flags & clr_value(reader, CLR_MethodTableIsCollectible);
}

/* The module that a MethodTable is filed under, and is unloaded with. */
static inline uint64_t clr_loader_module(struct cp_clr_reader *reader, uint64_t table)
{
    if (!cp_clr_layout_has(reader->layout, CLR_MethodTable_AuxiliaryData))
        return clr_read(reader, table, CLR_MethodTable_Module);
    return clr_read(reader, clr_read(reader, table, CLR_MethodTable_AuxiliaryData),
                    CLR_MethodTableAuxiliaryData_LoaderModule);
}

/* A module's System.Reflection.LoaderAllocator; 0 if the module stays for good, or it has died. */
static inline uint64_t clr_loader_object(struct cp_clr_reader *reader, uint64_t module)
{
    uint64_t allocator = clr_read(reader, module, CLR_Module_LoaderAllocator);
    uint64_t handle = clr_read(reader, allocator, CLR_LoaderAllocator_ObjectHandle);
    return handle ? clr_pointer(reader, handle) : 0;
}
