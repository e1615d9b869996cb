#include "coreclr/loader/module_list.h"

#include "runtime/modules.h"

/* 0 for an assembly that was unloaded, or whose loading has only begun. */
static uint64_t module_of(struct cp_clr *clr, uint64_t entry)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t assembly = entry;
    if (entry && layout_value(&reader, CLR_AssemblyListHoldsDomainAssemblies))
        assembly = layout_read(&reader, entry, CLR_DomainAssembly_Assembly);
    uint64_t module = assembly ? layout_read(&reader, assembly, CLR_Assembly_Module) : 0;
    clr_check(clr, &reader, CP_METHODS_MISSING, "a loaded assembly");
    return module;
}

cp_status cp_clr_modules_visit(struct cp_clr *clr, cp_clr_module_visitor *visit, void *context,
                               struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    layout_require(&reader, CLR_CONTRACT_Loader);
    uint64_t list = layout_address(&reader, clr_global(&reader, CLR_AppDomain),
                                   CLR_AppDomain_DomainAssemblyList);
    uint64_t left = layout_read(&reader, list, CLR_ArrayListBase_Count);
    if (left > CP_MODULE_MAX)
        layout_reject(&reader, list);

    uint64_t block = layout_address(&reader, list, CLR_ArrayListBase_FirstBlock);
    while (left && layout_ok(&reader)) {
        uint64_t count = cp_min(left, layout_read(&reader, block, CLR_ArrayListBlock_Size));
        uint64_t entries = layout_address(&reader, block, CLR_ArrayListBlock_ArrayStart);
        if (!count)
            layout_reject(&reader, block);
        for (uint64_t i = 0; i < count && layout_ok(&reader); i++) {
            uint64_t module = module_of(clr, layout_pointer_at(&reader, entries, i));
            cp_status status = module ? visit(context, module) : CLRPEEK_OK;
            if (status)
                return status;
        }
        left -= count;
        block = layout_read(&reader, block, CLR_ArrayListBlock_Next);
    }
    return layout_check(&reader, "the list of loaded assemblies", error);
}
