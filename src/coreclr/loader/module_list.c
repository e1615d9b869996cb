#include "coreclr/loader/module_list.h"

#include "runtime/modules.h"

/* 0 for an assembly that was unloaded, or whose loading has only begun. */
static uint64_t module_of(struct cp_clr *clr, uint64_t entry)
{
    struct cp_clr_reader reader = clr_reader(clr);
    uint64_t assembly = entry ? clr_read(&reader, entry, CLR_DomainAssembly_Assembly) : 0;
    uint64_t module = assembly ? clr_read(&reader, assembly, CLR_Assembly_Module) : 0;
    struct clrpeek_error error;
    if (clr_check(&reader, "a loaded assembly", &error) != CLRPEEK_OK)
        cp_note_gap(clr->runtime.notes, "%s", error.message);
    return module;
}

cp_status cp_clr_modules_visit(struct cp_clr *clr, cp_clr_module_visitor *visit, void *context,
                               struct clrpeek_error *error)
{
    struct cp_clr_reader reader = clr_reader(clr);
    uint64_t list =
        clr_address(&reader, clr_global(&reader, CLR_AppDomain), CLR_AppDomain_DomainAssemblyList);
    uint64_t left = clr_read(&reader, list, CLR_ArrayListBase_Count);
    if (left > CP_MODULE_MAX)
        clr_reject(&reader, list);

    uint64_t block = clr_address(&reader, list, CLR_ArrayListBase_FirstBlock);
    while (left && clr_ok(&reader)) {
        uint64_t count = cp_min(left, clr_read(&reader, block, CLR_ArrayListBlock_Size));
        uint64_t entries = clr_address(&reader, block, CLR_ArrayListBlock_ArrayStart);
        if (!count)
            clr_reject(&reader, block);
        for (uint64_t i = 0; i < count && clr_ok(&reader); i++) {
            uint64_t module = module_of(clr, clr_pointer_at(&reader, entries, i));
            cp_status status = module ? visit(context, module) : CLRPEEK_OK;
            if (status)
                return status;
        }
        left -= count;
        block = clr_read(&reader, block, CLR_ArrayListBlock_Next);
    }
    return clr_check(&reader, "the list of loaded assemblies", error);
}
