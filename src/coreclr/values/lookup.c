#include "coreclr/values/lookup.h"

enum {
    MAP_BLOCKS_MAX = 4096,
    HASH_STEPS_MAX = 8 * 1000 * 1000, /* over the buckets and entries of one table */
    END_OF_CHAIN = 1,                 /* the tag of a link that leads to no entry */
};

uint64_t cp_clr_lookup(struct cp_clr_reader *reader, uint64_t module, enum cp_clr_item map,
                       uint32_t row)
{
    uint64_t block = clr_address(reader, module, map);
    uint64_t flags = clr_read(reader, block, CLR_ModuleLookupMap_SupportedFlagsMask);
    for (unsigned seen = 0; block && seen < MAP_BLOCKS_MAX; seen++) {
        uint32_t count = (uint32_t)clr_read(reader, block, CLR_ModuleLookupMap_Count);
        if (row < count) {
            uint64_t table = clr_read(reader, block, CLR_ModuleLookupMap_TableData);
            return clr_pointer_at(reader, table, row) & ~flags;
        }
        row -= count;
        block = clr_read(reader, block, CLR_ModuleLookupMap_Next);
    }
    return 0;
}

cp_status cp_clr_constructed_types(struct cp_clr *clr, uint64_t module,
                                   cp_clr_handle_visitor *visit, void *context,
                                   struct clrpeek_error *error)
{
    struct cp_clr_reader reader = clr_reader(clr);
    uint64_t table = clr_read(&reader, module, CLR_Module_AvailableTypeParams);
    uint64_t buckets = table ? clr_read(&reader, table, CLR_EETypeHashTable_Buckets) : 0;
    uint64_t steps = 0;

    /* While a table grows, some of its entries are in the successor of its buckets. */
    for (; buckets; buckets = clr_read(&reader, buckets, CLR_HashBuckets_Successor)) {
        uint64_t count = cp_min(clr_read(&reader, buckets, CLR_HashBuckets_Count), HASH_STEPS_MAX);
        uint64_t chains = clr_address(&reader, buckets, CLR_HashBuckets_Chains);
        steps += count + 1;
        for (uint64_t i = 0; i < count && steps <= HASH_STEPS_MAX && clr_ok(&reader); i++) {
            uint64_t entry = clr_pointer_at(&reader, chains, i);
            while (entry && !(entry & END_OF_CHAIN) && ++steps <= HASH_STEPS_MAX) {
                uint64_t handle = clr_read(&reader, entry, CLR_EETypeHashTable_VolatileEntryValue);
                cp_status status = handle ? visit(context, handle) : CLRPEEK_OK;
                if (status)
                    return status;
                entry = clr_read(&reader, entry, CLR_EETypeHashTable_VolatileEntryNextEntry);
            }
        }
        if (steps > HASH_STEPS_MAX)
            clr_reject(&reader, table);
    }
    return clr_check(&reader, "a module's table of generic types", error);
}

uint64_t cp_clr_core_library(struct cp_clr *clr)
{
    struct cp_clr_reader reader = clr_reader(clr);
    struct cp_clr_type *object;
    if (cp_clr_type_get(clr, clr_global(&reader, CLR_ObjectMethodTable), &object, NULL))
        return 0;
    return object->module;
}
