#include "coreclr/values/shapes.h"

#include "coreclr/continuations/variants.h"
#include "coreclr/fields.h"
#include "coreclr/modules.h"
#include "coreclr/names.h"
#include "coreclr/values/cache.h"
#include "coreclr/values/lookup.h"
#include "coreclr/values/resolve.h"

static cp_status shape_of(struct cp_clr *clr, uint64_t handle, unsigned depth,
                          const struct cp_shape **shape, struct clrpeek_error *error);

static struct cp_slot named_slot(struct cp_clr *clr, uint64_t handle)
{
    struct cp_slot slot = cp_clr_slot_of_handle(clr, handle);
    slot.type_name = cp_clr_type_name(clr, handle);
    return slot;
}

static cp_status describe_array(struct cp_clr *clr, const struct cp_clr_type *type,
                                struct cp_shape *shape, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader(clr);
    shape->kind = CP_SHAPE_ARRAY;
    shape->rank = type->rank;
    shape->length_offset = (uint32_t)layout_value(&reader, CLR_Array_m_NumComponents);
    shape->data_offset = type->base_size - (uint32_t)layout_value(&reader, CLR_ObjectHeaderSize);
    shape->element = named_slot(clr, type->inner);
    shape->element.size = type->component_size;
    if (type->rank > CP_RANK_MAX || !type->component_size)
        layout_reject(&reader, type->handle);
    return layout_check(&reader, "an array type", error);
}

/* The runtime's own record decides how the field is stored. The signature adds what it is. */
struct cp_slot cp_clr_slot_of_field(struct cp_clr *clr, const struct cp_clr_type *type,
                                    const struct cp_metadata *metadata,
                                    const struct cp_clr_field *field)
{
    struct cp_slot slot = cp_slot_of_element(field->element);
    if (slot.kind == CP_SLOT_UNKNOWN)
        slot.kind = CP_SLOT_STRUCT;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
    struct cp_sig_type signature;
    if (cp_sig_decode_field(cp_metadata_field_signature(metadata, field->token), &scratch,
                            &signature) != CLRPEEK_OK)
        return slot;

    struct cp_slot declared =
        cp_clr_slot_of_signature(clr, (struct cp_clr_scope){type, NULL}, &signature);
    if (declared.kind == slot.kind || (slot.kind == CP_SLOT_STRUCT && declared.type))
        slot = declared;
    slot.type_name = cp_clr_signature_name(clr, type, NULL, &signature);
    return slot;
}

static cp_status add_fields(struct cp_clr *clr, const struct cp_clr_type *type,
                            const struct cp_metadata *metadata, const struct cp_shape *base,
                            struct cp_shape *shape, struct clrpeek_error *error)
{
    struct cp_clr_field_list list;
    cp_status status = cp_clr_fields_list(clr, type, &list, error);
    if (status)
        return status;
    size_t inherited = base ? base->field_count : 0;
    struct cp_field *fields =
        cp_shape_inherit_fields(base, list.instance_count, clr->runtime.arena);
    if (!fields)
        return cp_fail_no_memory(error);

    struct cp_layout_reader reader = clr_reader(clr);
    uint32_t origin = shape->kind == CP_SHAPE_STRUCT ? 0 : shape->data_offset;
    for (uint32_t i = 0; i < list.instance_count; i++) {
        struct cp_clr_field field = cp_clr_field_at(&reader, &list, i);
        if (!layout_ok(&reader))
            break;
        fields[inherited + i] = (struct cp_field){
            .name = cp_metadata_field_name(metadata, field.token),
            .offset = origin + field.offset,
            .slot = cp_clr_slot_of_field(clr, type, metadata, &field),
        };
    }
    shape->fields = fields;
    shape->field_count = inherited + list.instance_count;
    if (layout_ok(&reader))
        cp_shape_classify(&clr->runtime, shape, base, fields);
    return layout_check(&reader, "the fields of a type", error);
}

static bool is_enum(struct cp_clr *clr, const struct cp_shape *base)
{
    struct cp_clr_type *type;
    return base && strcmp(base->definition, "Enum") == 0 &&
           cp_clr_type_get(clr, base->type, &type, NULL) == CLRPEEK_OK &&
           type->module == cp_clr_core_library(clr);
}

static cp_status describe_definition(struct cp_clr *clr, const struct cp_clr_type *type,
                                     unsigned depth, struct cp_shape *shape,
                                     struct clrpeek_error *error)
{
    const struct cp_clr_module *module = cp_clr_module_get(clr, type->module);
    if (!module->metadata)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "the metadata of %s is missing", module->name);
    const struct cp_shape *base = NULL;
    cp_status status = type->parent ? shape_of(clr, type->parent, depth + 1, &base, error) : 0;
    if (status)
        return status;

    struct cp_layout_reader reader = clr_reader(clr);
    shape->origin = module->origin;
    shape->name_space = cp_metadata_type_namespace(module->metadata, type->token);
    shape->definition = cp_metadata_type_name(module->metadata, type->token);
    shape->data_offset = (uint32_t)layout_value(&reader, CLR_Object_Data);
    if (type->element == CP_ELEMENT_VALUETYPE) {
        shape->kind = CP_SHAPE_STRUCT;
        shape->element = named_slot(clr, type->handle);
    }
    status = add_fields(clr, type, module->metadata, base, shape, error);
    if (status)
        return status;

    if (type->handle == clr_global(&reader, CLR_StringMethodTable)) {
        shape->kind = CP_SHAPE_STRING;
        shape->length_offset = (uint32_t)layout_value(&reader, CLR_String_m_StringLength);
        shape->data_offset = (uint32_t)layout_value(&reader, CLR_String_m_FirstChar);
        shape->element = cp_slot_of_element(CP_ELEMENT_CHAR);
    }
    cp_shape_find_repeats(shape, module->metadata, type->token);
    if (is_enum(clr, base) &&
        !cp_shape_add_enumerators(shape, module->metadata, type->token, clr->runtime.arena))
        return cp_fail_no_memory(error);
    return layout_check(&reader, "a type", error);
}

/* It declares no fields. After those of its base class come the variables of a variant. */
static cp_status describe_continuation(struct cp_clr *clr, const struct cp_clr_type *type,
                                       unsigned depth, struct cp_shape *shape,
                                       struct clrpeek_error *error)
{
    const struct cp_shape *base;
    cp_status status = shape_of(clr, type->parent, depth + 1, &base, error);
    if (status)
        return status;
    cp_clr_saved_fields saved = {0};
    struct cp_field *fields = NULL;
    if (cp_clr_variant_fields(clr, type, &saved, &shape->unknown_variables) == CLRPEEK_OK)
        fields = cp_shape_inherit_fields(base, saved.count, clr->runtime.arena);
    shape->field_count = base->field_count;
    for (size_t i = 0; fields && i < saved.count; i++)
        fields[shape->field_count++] = saved.items[i];
    cp_vector_deinit(&saved);
    if (!fields)
        return cp_fail_no_memory(error);
    shape->data_offset = base->data_offset;
    shape->fields = fields;
    cp_shape_classify(&clr->runtime, shape, base, fields);
    return CLRPEEK_OK;
}

static cp_status shape_of(struct cp_clr *clr, uint64_t handle, unsigned depth,
                          const struct cp_shape **shape, struct clrpeek_error *error)
{
    struct cp_clr_values *values = cp_clr_values_of(clr);
    if (!values)
        return cp_fail_no_memory(error);
    *shape = cp_cache_get(&clr->runtime, &values->shapes, handle);
    if (*shape)
        return CLRPEEK_OK;

    struct cp_clr_type *type;
    cp_status status = cp_clr_type_get(clr, handle, &type, error);
    if (status)
        return status;
    if (!type->ee_class || depth > CP_ANCESTOR_MAX)
        return cp_fail(error, CLRPEEK_CORRUPT, "0x%" PRIx64 " is not the type of an object",
                       handle);

    CP_CACHE_SCOPE(scope, &clr->runtime);
    struct cp_shape made = {
        .type = handle,
        .parent = type->parent,
        .name = cp_clr_type_name(clr, handle),
        .name_space = "",
        .definition = "",
        .base_size = type->base_size,
    };
    if (type->is_continuation)
        status = describe_continuation(clr, type, depth, &made, error);
    else if (type->rank)
        status = describe_array(clr, type, &made, error);
    else
        status = describe_definition(clr, type, depth, &made, error);
    if (status)
        return cp_cache_abandon(&scope, status);
    *shape = cp_cache_put(&scope, &values->shapes, handle, &made, sizeof(made));
    return *shape ? CLRPEEK_OK : cp_fail_no_memory(error);
}

cp_status cp_clr_shape(struct cp_runtime *runtime, uint64_t handle, const struct cp_shape **shape,
                       struct clrpeek_error *error)
{
    return shape_of(clr_of(runtime), handle, 0, shape, error);
}
