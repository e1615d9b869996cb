#include "coreclr/values/generic_context.h"

#include "coreclr/frame_slots.h"
#include "coreclr/modules.h"
#include "coreclr/values/cache.h"
#include "coreclr/values/places.h"

/* The copy that the JIT keeps for the runtime, if the method needs one. */
static uint64_t read_reported(struct cp_clr *clr, const struct cp_clr_frame *frame,
                              enum cp_gcinfo_context *kind)
{
    uint64_t caller_sp = frame->caller ? frame->caller->value[clr->runtime.source->cpu->sp] : 0;
    CP_CLEANUP(cp_clr_gcinfo_close) struct cp_clr_gcinfo info;
    if (cp_clr_gcinfo_open(clr, frame->code, &info, NULL) != CLRPEEK_OK)
        return 0;
    struct cp_gcinfo_frame bases = cp_clr_gcinfo_frame(&info, frame->registers, caller_sp);
    uint64_t address = cp_clr_generic_context_slot(&info, &bases);
    *kind = info.decoded.header.context;
    if (!address || (*kind == CP_GCINFO_CONTEXT_THIS && !cp_clr_slot_is_live(clr, frame, address)))
        return 0;
    struct cp_layout_reader reader = clr_reader(clr);
    return layout_pointer(&reader, address);
}

/* The hidden argument or `this`, for as long as the code has a use for it. */
static uint64_t read_variable(struct cp_clr *clr, const struct cp_clr_frame *frame,
                              const struct cp_clr_site *site, const struct cp_clr_method *method,
                              enum cp_gcinfo_context *kind)
{
    struct cp_slot word = cp_slot_of_element(CP_ELEMENT_PTR);
    uint64_t hidden = cp_clr_place_read(
        clr, cp_clr_place_of(clr, frame, site, CLR_VARIABLE_GENERIC_CONTEXT, &word));
    *kind = method->argument_count ? CP_GCINFO_CONTEXT_METHOD_DESC : CP_GCINFO_CONTEXT_METHOD_TABLE;
    if (hidden || method->argument_count || method->type->element != CP_ELEMENT_CLASS)
        return hidden;

    const struct cp_metadata *metadata = cp_clr_module_get(clr, method->type->module)->metadata;
    if (!metadata || (cp_metadata_method_flags(metadata, method->token) & CP_METHOD_STATIC))
        return 0;
    *kind = CP_GCINFO_CONTEXT_THIS;
    struct cp_place self = cp_clr_place_of(clr, frame, site, 0, &word);
    return self.references_are_stale ? 0 : cp_clr_place_read(clr, self);
}

/* The type, among `handle` and its ancestors, that shares its code with `shared`. */
static const struct cp_clr_type *instance_of(struct cp_clr *clr, uint64_t handle,
                                             const struct cp_clr_type *shared)
{
    struct cp_clr_type *type;
    for (unsigned depth = 0; depth < CP_ANCESTOR_MAX; depth++, handle = type->parent) {
        if (cp_clr_type_get(clr, handle, &type, NULL) != CLRPEEK_OK)
            break;
        if (type->ee_class == shared->ee_class)
            return type;
    }
    return NULL;
}

static struct cp_clr_method *on_type(struct cp_clr *clr, struct cp_clr_method *method,
                                     const struct cp_clr_type *type)
{
    struct cp_clr_values *values = cp_clr_values_of(clr);
    if (!values || !type || type == method->type)
        return method;
    uint64_t pair[] = {method->address, type->handle}, key = cp_hash_bytes(pair, sizeof(pair));
    struct cp_clr_method *known = cp_map_get(&values->actual_methods, key);
    if (known && known->address == method->address && known->type == type)
        return known;
    struct cp_clr_method made = *method;
    made.type = type;
    made.name = NULL;
    known = clr_remember(clr, &values->actual_methods, key, &made, sizeof(made));
    return known ? known : method;
}

struct cp_clr_method *cp_clr_actual_method(struct cp_clr *clr, const struct cp_clr_frame *frame,
                                           struct cp_clr_method *method)
{
    const struct cp_clr_site *site;
    if ((!method->argument_count && !method->type->argument_count) || !method->token ||
        cp_clr_site_of(clr, frame, &site, NULL) != CLRPEEK_OK)
        return method;
    enum cp_gcinfo_context kind = CP_GCINFO_CONTEXT_NONE;
    uint64_t context = site->is_unsettled ? 0 : read_reported(clr, frame, &kind);
    if (!context)
        context = read_variable(clr, frame, site, method, &kind);
    if (!context)
        return method;

    if (kind == CP_GCINFO_CONTEXT_METHOD_DESC) {
        struct cp_clr_method *actual;
        bool fits = cp_clr_method_get(clr, context, &actual, NULL) == CLRPEEK_OK &&
                    actual->token == method->token &&
                    actual->type->ee_class == method->type->ee_class;
        return fits ? actual : method;
    }
    struct cp_layout_reader reader = clr_reader(clr);
    if (kind == CP_GCINFO_CONTEXT_THIS)
        context = cp_clr_object_type(&reader, context);
    return on_type(clr, method, instance_of(clr, context, method->type));
}
