#include "coreclr/values/resolve.h"

#include "coreclr/modules.h"
#include "coreclr/values/cache.h"
#include "coreclr/values/lookup.h"
#include "symbols/primitives.h"

enum {
    SEARCH_STEPS_MAX = 256, /* types looked at for the modules that may file an instantiation */
};

/* The handle of a primitive, class or struct; 0 for the rest, and if it is not loaded. Where an
 * exact instantiation is not loaded, it is the shared one, which has the same layout. */
static uint64_t resolve(struct cp_clr *clr, struct cp_clr_scope scope,
                        const struct cp_sig_type *signature);

/* ---- Tokens ---- */

struct definition {
    uint64_t module;
    uint32_t token;
};

static uint64_t loaded_definition(struct cp_clr *clr, struct definition definition)
{
    struct cp_layout_reader reader = clr_reader(clr);
    uint32_t row = cp_token_row(definition.token);
    return row ? cp_clr_lookup(&reader, definition.module, CLR_Module_TypeDefToMethodTableMap, row)
               : 0;
}

static struct definition find_by_name(struct cp_clr *clr, uint64_t module, uint32_t enclosing,
                                      const char *name_space, const char *name)
{
    const struct cp_metadata *metadata = module ? cp_clr_module_get(clr, module)->metadata : NULL;
    if (!metadata)
        return (struct definition){0};
    if (!enclosing)
        return (struct definition){module, cp_metadata_find_type(metadata, name_space, name)};
    for (uint32_t row = 1; row <= cp_metadata_row_count(metadata, CP_TABLE_TYPE_DEF); row++) {
        uint32_t token = cp_token(CP_TABLE_TYPE_DEF, row);
        if (strcmp(cp_metadata_type_name(metadata, token), name) == 0 &&
            cp_metadata_enclosing_type(metadata, token) == enclosing)
            return (struct definition){module, token};
    }
    return (struct definition){0};
}

/* For a reference that only precompiled code has used, which the runtime has had no need to note.
 * The framework's reference assemblies forward most of their types to the core library. */
static struct definition follow_reference(struct cp_clr *clr, uint64_t module, uint32_t reference,
                                          unsigned depth)
{
    const struct cp_metadata *metadata = cp_clr_module_get(clr, module)->metadata;
    if (!metadata || depth > CP_SIGNATURE_MAX_DEPTH)
        return (struct definition){0};
    const char *name = cp_metadata_type_name(metadata, reference);
    const char *name_space = cp_metadata_type_namespace(metadata, reference);
    uint32_t scope =
        cp_metadata_cell_token(metadata, CP_COLUMN_TYPE_REF_SCOPE, cp_token_row(reference));
    if (cp_token_row_in(scope, CP_TABLE_TYPE_REF)) {
        struct definition outer = follow_reference(clr, module, scope, depth + 1);
        return outer.token ? find_by_name(clr, outer.module, outer.token, name_space, name) : outer;
    }

    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t named = cp_clr_lookup(&reader, module, CLR_Module_ManifestModuleReferencesMap,
                                   cp_token_row_in(scope, CP_TABLE_ASSEMBLY_REF));
    struct definition found = find_by_name(clr, named, 0, name_space, name);
    return found.token ? found : find_by_name(clr, cp_clr_core_library(clr), 0, name_space, name);
}

static uint64_t resolve_token(struct cp_clr *clr, uint64_t module, uint32_t token)
{
    if (cp_token_table(token) == CP_TABLE_TYPE_DEF)
        return loaded_definition(clr, (struct definition){module, token});
    if (cp_token_table(token) != CP_TABLE_TYPE_REF)
        return 0;
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t noted =
        cp_clr_lookup(&reader, module, CLR_Module_TypeRefToMethodTableMap, cp_token_row(token));
    return noted ? noted : loaded_definition(clr, follow_reference(clr, module, token, 0));
}

static uint64_t resolve_primitive(struct cp_clr *clr, enum cp_element_type element)
{
    const struct cp_primitive *primitive = cp_primitive_of(element);
    struct cp_clr_values *values = cp_clr_values_of(clr);
    if (!values || !primitive || element == CP_ELEMENT_VOID)
        return 0;
    if (!cp_cache_is_done(&clr->runtime, &values->finding_primitives[element])) {
        CP_CACHE_ONCE(&clr->runtime, &values->finding_primitives[element]);
        values->primitives[element] = loaded_definition(
            clr, find_by_name(clr, cp_clr_core_library(clr), 0, "System", primitive->system_name));
    }
    return values->primitives[element];
}

/* ---- Instantiations ---- */

/* Which of its parts' modules files an instantiation differs between versions, so each is tried. */
static uint64_t find_instantiation(struct cp_clr *clr, const struct cp_clr_instantiation *wanted)
{
    uint64_t parts[SEARCH_STEPS_MAX] = {wanted->generic->handle};
    memcpy(&parts[1], wanted->arguments, wanted->count * sizeof(*parts));
    size_t count = 1 + wanted->count;
    struct cp_layout_reader reader = clr_reader(clr);
    for (size_t i = 0; i < count; i++) {
        struct cp_clr_type *part;
        if (cp_clr_type_get(clr, parts[i], &part, NULL) != CLRPEEK_OK)
            return 0;
        uint64_t found = part->module ? cp_clr_instantiation_in(clr, part->module, wanted) : 0;
        if (found)
            return found;
        if (part->inner && count < SEARCH_STEPS_MAX)
            parts[count++] = part->inner;
        for (uint32_t k = 0; i > 0 && k < part->argument_count && count < SEARCH_STEPS_MAX; k++)
            parts[count++] = layout_pointer_at(&reader, part->arguments, k);
    }
    return cp_clr_instantiation_in(clr, cp_clr_core_library(clr), wanted);
}

/* The MethodTable that an instantiation shares its code and layout with; often itself. */
static uint64_t canonical_type(struct cp_clr *clr, const struct cp_clr_type *type)
{
    struct cp_layout_reader reader = clr_reader(clr);
    return layout_read(&reader, type->ee_class, CLR_EEClass_MethodTable);
}

static bool names_reference(const struct cp_sig_type *signature)
{
    if (signature->element == CP_ELEMENT_GENERICINST)
        signature = signature->inner;
    return cp_slot_of_element(signature->element).kind == CP_SLOT_REFERENCE;
}

/* What stands for an argument in shared code. `handle` is 0 if the argument is not loaded. */
static uint64_t shared_argument(struct cp_clr *clr, const struct cp_sig_type *signature,
                                uint64_t handle)
{
    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_clr_type *type = NULL;
    if (!names_reference(signature) && cp_clr_type_get(clr, handle, &type, NULL) != CLRPEEK_OK)
        return 0;
    if (type && type->element == CP_ELEMENT_VALUETYPE)
        return canonical_type(clr, type);
    return clr_global(&reader, CLR_CanonMethodTable);
}

static uint64_t resolve_instantiation(struct cp_clr *clr, struct cp_clr_scope scope,
                                      const struct cp_sig_type *signature)
{
    struct cp_clr_type *generic;
    if (signature->argument_count > CLR_TYPE_ARGUMENTS_MAX ||
        cp_clr_type_get(clr, resolve(clr, scope, signature->inner), &generic, NULL))
        return 0;
    struct cp_clr_instantiation wanted = {.generic = generic, .count = signature->argument_count};
    for (uint32_t i = 0; i < wanted.count; i++)
        wanted.arguments[i] = resolve(clr, scope, &signature->arguments[i]);
    uint64_t exact = find_instantiation(clr, &wanted);
    if (exact)
        return exact;
    for (uint32_t i = 0; i < wanted.count; i++)
        wanted.arguments[i] = shared_argument(clr, &signature->arguments[i], wanted.arguments[i]);
    return find_instantiation(clr, &wanted);
}

static uint64_t argument_at(struct cp_clr *clr, uint64_t arguments, uint32_t count, uint32_t index)
{
    struct cp_layout_reader reader = clr_reader(clr);
    return index < count ? layout_pointer_at(&reader, arguments, index) : 0;
}

static uint64_t resolve(struct cp_clr *clr, struct cp_clr_scope scope,
                        const struct cp_sig_type *signature)
{
    switch (signature->element) {
    case CP_ELEMENT_CLASS:
    case CP_ELEMENT_VALUETYPE:
        return resolve_token(clr, scope.type->module, signature->token);
    case CP_ELEMENT_GENERICINST:
        return resolve_instantiation(clr, scope, signature);
    case CP_ELEMENT_VAR:
        /* The methods that the runtime gives an array speak so of its elements. */
        if (scope.type->rank)
            return scope.type->inner;
        return argument_at(clr, scope.type->arguments, scope.type->argument_count,
                           signature->number);
    case CP_ELEMENT_MVAR:
        return scope.method ? argument_at(clr, scope.method->arguments,
                                          scope.method->argument_count, signature->number)
                            : 0;
    case CP_ELEMENT_INTERNAL:
        return signature->handle;
    default:
        return resolve_primitive(clr, signature->element);
    }
}

/* ---- Slots ---- */

struct cp_slot cp_clr_slot_of_handle(struct cp_clr *clr, uint64_t handle)
{
    struct cp_clr_type *type;
    if (cp_clr_type_get(clr, handle, &type, NULL) != CLRPEEK_OK)
        return (struct cp_slot){0};
    if (type->element != CP_ELEMENT_VALUETYPE || !type->ee_class)
        return cp_slot_of_element(type->element);

    struct cp_layout_reader reader = clr_reader(clr);
    struct cp_slot slot = cp_slot_of_element(
        (unsigned)layout_read(&reader, type->ee_class, CLR_EEClass_InternalCorElementType));
    uint32_t padding = (uint32_t)layout_read(&reader, type->ee_class, CLR_EEClass_BaseSizePadding);
    if (!layout_ok(&reader) || padding > type->base_size)
        return (struct cp_slot){0};
    if (slot.kind == CP_SLOT_UNKNOWN)
        slot = (struct cp_slot){.kind = CP_SLOT_STRUCT, .size = type->base_size - padding};
    slot.type = handle;
    return slot;
}

struct cp_slot cp_clr_slot_of_signature(struct cp_clr *clr, struct cp_clr_scope scope,
                                        const struct cp_sig_type *signature)
{
    if (names_reference(signature))
        return cp_slot_of_element(CP_ELEMENT_CLASS);
    struct cp_slot slot = cp_slot_of_element(signature->element);
    if (slot.kind == CP_SLOT_UNKNOWN)
        slot = cp_clr_slot_of_handle(clr, resolve(clr, scope, signature));
    bool is_struct =
        signature->element == CP_ELEMENT_VALUETYPE || signature->element == CP_ELEMENT_GENERICINST;
    if (slot.kind == CP_SLOT_UNKNOWN && is_struct)
        slot.kind = CP_SLOT_STRUCT;
    return slot;
}
