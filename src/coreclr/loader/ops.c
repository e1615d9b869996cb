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
    return lister->visit(lister->context,
                         &(struct cp_loaded_module){address, module->name, module->image});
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

const struct cp_module_ops cp_clr_module_ops = {
    .list_modules = list_modules,
    .list_code = list_code,
    .name_code = name_code,
};
