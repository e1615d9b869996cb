/* The statics of the loaded types, as values. globals/ knows which types have them and where they
 * are kept. The runtime keeps no storage for a field whose bytes are in the assembly, so those are
 * not listed here. */
#include "coreclr/values/statics.h"

#include "coreclr/globals/owners.h"
#include "coreclr/globals/statics.h"
#include "coreclr/globals/storage.h"
#include "coreclr/modules.h"
#include "coreclr/names.h"
#include "coreclr/values/shapes.h"

static cp_status visit_owner(struct cp_clr *clr, const struct cp_clr_static_owner *owner,
                             cp_static_visitor *visit, void *context)
{
    const struct cp_clr_module *module = cp_clr_module_get(clr, owner->type->module);
    struct cp_static field = {.owner = cp_clr_type_name(clr, owner->type->handle),
                              .origin = module->origin,
                              .holder = owner->type->handle};
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; field.owner && module->metadata && i < owner->count && !status; i++) {
        const struct cp_clr_field *each = &owner->statics[i].field;
        field.name = cp_metadata_field_name(module->metadata, each->token);
        field.is_per_thread = each->is_thread_static;
        field.detail = each;
        status = visit(context, &field);
    }
    return status;
}

cp_status cp_clr_list_statics(struct cp_runtime *runtime, cp_static_visitor *visit, void *context)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_globals *globals = cp_clr_globals_get(clr);
    if (!globals)
        return CLRPEEK_NO_MEMORY;
    cp_status status = CLRPEEK_OK;
    for (size_t i = 0; i < globals->plain.count && !status; i++)
        status = visit_owner(clr, &globals->plain.items[i], visit, context);
    for (size_t i = 0; i < globals->per_thread.count && !status; i++)
        status = visit_owner(clr, &globals->per_thread.items[i], visit, context);
    return status;
}

struct cp_slot cp_clr_static_slot(struct cp_runtime *runtime, const struct cp_static *field)
{
    struct cp_clr *clr = clr_of(runtime);
    struct cp_clr_type *type;
    if (cp_clr_type_get(clr, field->holder, &type, NULL) != CLRPEEK_OK)
        return (struct cp_slot){0};
    const struct cp_metadata *metadata = cp_clr_module_get(clr, type->module)->metadata;
    return metadata ? cp_clr_slot_of_field(clr, type, metadata, field->detail)
                    : (struct cp_slot){0};
}

/* The runtime need not ever mark a class that has no static constructor as initialised. */
static bool has_constructor(struct cp_clr *clr, const struct cp_clr_type *type)
{
    const struct cp_metadata *metadata = cp_clr_module_get(clr, type->module)->metadata;
    return !metadata || cp_metadata_find_method(metadata, type->token, ".cctor");
}

cp_status cp_clr_locate_static(struct cp_runtime *runtime, const struct cp_static *field,
                               const struct cp_os_thread *thread, struct cp_static_place *place,
                               struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_thread *managed = thread ? clr_thread_of(clr, thread) : NULL;
    struct cp_clr_type *type;
    cp_status status = cp_clr_type_get(clr, field->holder, &type, error);
    if (status || (thread && !managed))
        return status;
    struct cp_layout_reader reader = clr_reader(clr);
    place->address = cp_clr_static_address(clr, &reader, type, field->detail, managed);
    if (!thread && has_constructor(clr, type))
        place->state = cp_clr_class_state(&reader, type);
    return layout_check(&reader, "a type's statics", error);
}
