/* Types that can be unloaded. They live as long as a managed object of their load context. */
#pragma once

#include "coreclr/types.h"

static inline bool clr_type_is_collectible(struct cp_layout_reader *reader,
                                           const struct cp_clr_type *type)
{
    return type->flags & layout_value(reader, CLR_MethodTableIsCollectible);
}

/* The module that a MethodTable is filed under, and is unloaded with. */
static inline uint64_t clr_loader_module(struct cp_layout_reader *reader, uint64_t table)
{
    if (!layout_has(reader->layout, CLR_MethodTable_AuxiliaryData))
        return layout_read(reader, table, CLR_MethodTable_Module);
    return layout_read(reader, layout_read(reader, table, CLR_MethodTable_AuxiliaryData),
                       CLR_MethodTableAuxiliaryData_LoaderModule);
}

/* A module's System.Reflection.LoaderAllocator; 0 if the module stays for good, or it has died. */
static inline uint64_t clr_loader_object(struct cp_layout_reader *reader, uint64_t module)
{
    uint64_t allocator = layout_read(reader, module, CLR_Module_LoaderAllocator);
    uint64_t handle = layout_read(reader, allocator, CLR_LoaderAllocator_ObjectHandle);
    return handle ? layout_pointer(reader, handle) : 0;
}
