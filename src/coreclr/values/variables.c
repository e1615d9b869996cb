#include "coreclr/values/variables.h"

#include "coreclr/il_origin.h"
#include "coreclr/modules.h"
#include "coreclr/values/declarations.h"
#include "coreclr/values/generic_context.h"
#include "coreclr/values/places.h"

/* It is the compiler's own local, but it holds the user's. */
static bool is_closure(struct cp_clr *clr, const struct cp_variable *local)
{
    const char *type = local->slot.type_name;
    if (!type || !strstr(type, ".<>c__DisplayClass") || local->place.kind == CP_PLACE_NONE)
        return false;
    return local->slot.kind == CP_SLOT_STRUCT ||
           (!local->place.references_are_stale && cp_clr_place_read(clr, local->place));
}

cp_status cp_clr_frame_variables(struct cp_runtime *runtime, const struct cp_frame *frame,
                                 const struct clrpeek_frame *record CP_UNUSED,
                                 cp_variable_visitor *visit, void *context,
                                 struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_frame *found = frame->detail;
    struct cp_clr_method *method;
    cp_status status = cp_clr_method_get(clr, frame->method, &method, error);
    if (status || !method->token || method->is_async_thunk)
        return status;
    const struct cp_clr_module *module = cp_clr_module_get(clr, method->type->module);
    if (!module->image)
        return CLRPEEK_OK;

    struct cp_clr_il_origin origin = cp_clr_il_origin_of(clr, method, found->code);
    if (cp_token_row(method->token) > cp_metadata_row_count(module->metadata, CP_TABLE_METHOD))
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "the method is not in the file of %s",
                       module->name);

    const struct cp_clr_site *site;
    const struct cp_clr_declarations *all;
    status = cp_clr_site_of(clr, found, &site, error);
    if (!status)
        status = cp_clr_declarations_of(clr, module, cp_clr_actual_method(clr, found, method), &all,
                                        error);
    if (status)
        return status;

    /* With symbols, a local that has no name here is out of scope, or is the compiler's. */
    struct cp_assembly *assembly = module->image->assembly;
    const char *reason;
    uint32_t il_offset = cp_clr_il_offset_in_file(clr, &origin, site->il_offset);
    bool has_names = il_offset != CLRPEEK_NO_OFFSET &&
                     cp_assembly_symbol_state(assembly, &reason) == CP_SYMBOLS_LOADED;
    for (size_t i = 0; i < all->count && !status; i++) {
        struct cp_variable variable = all->variables[i];
        if (variable.role == CLRPEEK_VARIABLE_LOCAL && origin.locals_problem)
            break;
        variable.place = cp_clr_place_of(clr, found, site, (int32_t)i, &variable.slot);
        if (variable.role == CLRPEEK_VARIABLE_LOCAL && has_names) {
            variable.name =
                cp_assembly_local_name(assembly, method->token, il_offset, variable.index);
            if (!variable.name && !is_closure(clr, &variable))
                continue;
        }
        status = visit(context, &variable);
    }
    if (status || !origin.locals_problem)
        return status;
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "%s, so its locals are left out and its arguments are named as in the file",
                   origin.locals_problem);
}
