#include "coreclr/loader/code_list.h"
#include "coreclr/loader/module_list.h"
#include "coreclr/modules.h"
#include "coreclr/names.h"

struct module_lister {
    struct cp_clr *clr;
    cp_module_visitor *visit;
    void *context;
};

static cp_status visit_module(void *context, uint64_t address)
{
    const struct module_lister *lister = context;
    const struct cp_clr_module *module = cp_clr_module_get(lister->clr, address);
    return lister->visit(
        lister->context,
        &(struct cp_loaded_module){address, module->name, module->image, module->origin, module->path ? NULL : cp_clr_module_simple_name(lister->clr, address) ?: module->name});
}

static cp_status list_modules(struct cp_runtime *runtime, cp_module_visitor *visit, void *context,
                              struct clrpeek_error *error)
{
    struct module_lister lister = {clr_of(runtime), visit, context};
    return cp_clr_modules_visit(lister.clr, visit_module, &lister, error);
}

static cp_status list_code(struct cp_runtime *runtime, cp_code_visitor *visit, void *context,
                           struct clrpeek_error *error)
{
    return cp_clr_code_visit(clr_of(runtime), visit, context, error);
}

static const char *name_code(struct cp_runtime *runtime, const struct cp_code_range *code)
{
    struct cp_clr_method *method;
    if (cp_clr_method_get(clr_of(runtime), code->method, &method, NULL) != CLRPEEK_OK)
        return NULL;
    return cp_clr_method_name(clr_of(runtime), method);
}

/* Code, images and types go into two gigabytes that are reserved at the start, and handed out from
 * the bottom up, each address once (ExecutableMemoryAllocator in pal/src/map/virtual.cpp). Only
 * when those are used up does the runtime ask the kernel, which may give it what was freed. The
 * type of `object` lies near the bottom, and the part that is left can be neither read nor written.
 */
static bool may_reuse_memory(struct cp_runtime *runtime, CP_UNUSED bool for_precompiled)
{
    const uint64_t reserved = UINT64_C(2) << 30;
    const uint64_t plenty = 128 << 20; /* more than any request, and than an arena of malloc */
    struct cp_layout_reader reader = clr_reader(clr_of(runtime));
    uint64_t bottom = clr_global(&reader, CLR_ObjectMethodTable);
    CP_FOR_EACH(region, &runtime->source->regions) {
        if (region->range.start - bottom < reserved - plenty && !region->path &&
            !(region->flags & (CP_REGION_READ | CP_REGION_ACCESS_UNKNOWN)) &&
            cp_range_size(region->range) >= plenty)
            return !layout_ok(&reader);
    }
    return true;
}

const struct cp_module_ops cp_clr_module_ops = {
    .list_modules = list_modules,
    .list_code = list_code,
    .name_code = name_code,
    .may_reuse_memory = may_reuse_memory,
};
