#include "coreclr/values/declarations.h"

#include "coreclr/names.h"
#include "coreclr/values/cache.h"
#include "coreclr/values/resolve.h"

static const struct cp_slot *keep_slot(struct cp_clr *clr, struct cp_slot slot)
{
    return cp_arena_copy(clr->runtime.arena, &slot, sizeof(slot));
}

static struct cp_slot slot_of(struct cp_clr *clr, const struct cp_clr_method *method,
                              const struct cp_sig_type *signature)
{
    struct cp_slot slot =
        cp_clr_slot_of_signature(clr, (struct cp_clr_scope){method->type, method}, signature);
    slot.type_name = cp_clr_signature_name(clr, method->type, method, signature);
    if (signature->element == CP_ELEMENT_BYREF)
        slot.target = keep_slot(clr, slot_of(clr, method, signature->inner));
    return slot;
}

static struct cp_slot slot_of_this(struct cp_clr *clr, const struct cp_clr_type *type)
{
    struct cp_slot slot = cp_clr_slot_of_handle(clr, type->handle);
    slot.type_name = cp_clr_type_name(clr, type->handle);
    if (type->element != CP_ELEMENT_VALUETYPE)
        return slot;
    struct cp_slot byref = cp_slot_of_element(CP_ELEMENT_BYREF);
    byref.type_name = slot.type_name;
    byref.target = keep_slot(clr, slot);
    return byref;
}

static cp_status declare(struct cp_clr *clr, const struct cp_clr_module *module,
                         struct cp_clr_declarations *all, struct clrpeek_error *error)
{
    const struct cp_clr_method *method = all->method;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    struct cp_sig_method signature;
    struct cp_sig_locals locals = {0};
    struct cp_span local_blob = cp_assembly_local_signature(module->image->assembly, method->token);
    if (cp_sig_decode_method(cp_metadata_method_signature(module->metadata, method->token),
                             &scratch, &signature) != CLRPEEK_OK ||
        (local_blob.data && cp_sig_decode_locals(local_blob, &scratch, &locals) != CLRPEEK_OK))
        return cp_fail(error, CLRPEEK_CORRUPT, "a signature in %s is damaged", module->name);

    struct cp_variable *next = cp_arena_new(clr->runtime.arena, struct cp_variable,
                                            (size_t)1 + signature.parameter_count + locals.count);
    if (!next)
        return cp_fail_no_memory(error);
    all->variables = next;
    if (signature.has_this)
        *next++ = (struct cp_variable){.role = CLRPEEK_VARIABLE_THIS,
                                       .slot = slot_of_this(clr, method->type)};
    for (uint32_t i = 0; i < signature.parameter_count; i++) {
        const char *name = cp_metadata_parameter_name(module->metadata, method->token, i);
        *next++ = (struct cp_variable){name && *name ? name : NULL, CLRPEEK_VARIABLE_ARGUMENT, i,
                                       .slot = slot_of(clr, method, &signature.parameters[i])};
    }
    for (uint32_t i = 0; i < locals.count; i++)
        *next++ = (struct cp_variable){NULL, CLRPEEK_VARIABLE_LOCAL, i,
                                       .slot = slot_of(clr, method, &locals.types[i])};
    all->count = (size_t)(next - all->variables);
    return CLRPEEK_OK;
}

cp_status cp_clr_declarations_of(struct cp_clr *clr, const struct cp_clr_module *module,
                                 const struct cp_clr_method *method,
                                 const struct cp_clr_declarations **all,
                                 struct clrpeek_error *error)
{
    struct cp_clr_values *values = cp_clr_values_of(clr);
    if (!values)
        return cp_fail_no_memory(error);
    *all = cp_cache_get(&clr->runtime, &values->declarations, (uintptr_t)method);
    if (*all)
        return CLRPEEK_OK;
    CP_CACHE_SCOPE(scope, &clr->runtime);
    struct cp_clr_declarations made = {.method = method};
    cp_status status = declare(clr, module, &made, error);
    if (status)
        return status;
    *all = cp_cache_put(&scope, &values->declarations, (uintptr_t)method, &made, sizeof(made));
    return *all ? CLRPEEK_OK : cp_fail_no_memory(error);
}
