#include "mono/values/shapes.h"

#include "format/signature.h"
#include "mono/heap/vtables.h"
#include "mono/modules.h"
#include "mono/names.h"
#include "mono/values/fields.h"
#include "mono/values/plain_structs.h"

struct cp_mono_values {
    struct cp_map shapes; /* by type id */
};

static cp_status shape_of(struct cp_mono *mono, uint64_t type, unsigned depth,
                          const struct cp_shape **shape, struct clrpeek_error *error);

static void release(void *data)
{
    cp_map_deinit(&((struct cp_mono_values *)data)->shapes);
}

static struct cp_map *shapes_of(struct cp_mono *mono)
{
    if (!mono->learnt.values)
        mono->learnt.values =
            cp_runtime_new_state(&mono->runtime, sizeof(struct cp_mono_values), release);
    return mono->learnt.values ? &mono->learnt.values->shapes : NULL;
}

static struct cp_slot slot_of_class(struct cp_mono *mono, uint64_t klass)
{
    return cp_mono_slot_of_type(mono, klass + mono->layout.value[MONO_Class_Type]);
}

static void describe_array(struct cp_mono *mono, struct cp_layout_reader *reader, uint64_t klass,
                           struct cp_shape *shape)
{
    shape->kind = CP_SHAPE_ARRAY;
    shape->length_offset = (uint32_t)layout_value(reader, MONO_Array_Length);
    shape->base_size = shape->data_offset = (uint32_t)layout_value(reader, MONO_Array_Elements);
    shape->element = slot_of_class(mono, layout_read(reader, klass, MONO_Class_ElementClass));
    shape->element.size = (uint32_t)layout_read(reader, klass, MONO_Class_ElementSize);
    uint64_t kind =
        layout_read(reader, layout_address(reader, klass, MONO_Class_Type), MONO_Type_Element);
    /* The bounds follow the elements. */
    if (kind == CP_ELEMENT_ARRAY)
        shape->base_size += shape->rank * (uint32_t)layout_value(reader, MONO_SIZEOF_ArrayBounds);
    if (shape->rank > CP_RANK_MAX || (kind != CP_ELEMENT_ARRAY && kind != CP_ELEMENT_SZARRAY))
        layout_reject(reader, klass);
}

static void describe_string(struct cp_layout_reader *reader, struct cp_shape *shape)
{
    shape->kind = CP_SHAPE_STRING;
    shape->element = cp_slot_of_element(CP_ELEMENT_CHAR);
    shape->length_offset = (uint32_t)layout_value(reader, MONO_String_Length);
    shape->data_offset = (uint32_t)layout_value(reader, MONO_String_Characters);
    shape->base_size = shape->data_offset + shape->element.size;
}

static bool add_fields(struct cp_mono *mono, struct cp_layout_reader *reader, uint64_t klass,
                       const struct cp_shape *base, struct cp_shape *shape)
{
    size_t count = base ? base->field_count : 0;
    uint32_t declared = cp_mono_field_count(reader, klass);
    struct cp_field *fields = cp_shape_inherit_fields(base, declared, mono->runtime.arena);
    if (!fields)
        return false;
    uint32_t origin = shape->kind == CP_SHAPE_STRUCT ? shape->data_offset : 0;
    for (uint32_t i = 0; i < declared && layout_ok(reader); i++) {
        struct cp_mono_field field = cp_mono_field_at(reader, klass, i);
        if (field.storage != CP_MONO_FIELD_INSTANCE)
            continue;
        const char *name = cp_mono_field_name(mono, &field);
        if (field.offset < shape->data_offset || field.offset > shape->base_size)
            layout_reject(reader, klass);
        fields[count++] = (struct cp_field){.name = name ? name : "?",
                                            .offset = field.offset - origin,
                                            .slot = cp_mono_slot_of_type(mono, field.type)};
    }
    shape->fields = fields;
    shape->field_count = count;
    cp_shape_classify(&mono->runtime, shape, base, fields);
    return true;
}

static cp_status finish_struct(struct cp_mono *mono, uint64_t klass, struct cp_shape *shape,
                               struct clrpeek_error *error)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t image = layout_read(&reader, klass, MONO_Class_Image);
    uint32_t token = (uint32_t)layout_read(&reader, klass, MONO_Class_Token);
    shape->is_enum = layout_read(&reader, klass, MONO_Class_IsEnum);
    if (!shape->is_enum && !layout_read(&reader, klass, MONO_Class_HasFields)) {
        if (!cp_mono_lay_out_struct(mono, shapes_of(mono), image, token, shape))
            return cp_fail(error, CLRPEEK_NOT_FOUND, "Mono has not laid out the fields of %s",
                           shape->definition);
        /* It had no fields when it was first looked up in the class library's table. */
        memset(shape->known_types, 0, sizeof(shape->known_types));
        memset(shape->missing_fields, 0, sizeof(shape->missing_fields));
        cp_shape_classify(&mono->runtime, shape, NULL, (struct cp_field *)shape->fields);
    }

    /* A type that Reflection.Emit made has no metadata, and does without. */
    const struct cp_metadata *metadata = cp_mono_module_get(mono, image)->metadata;
    if (metadata)
        cp_shape_find_repeats(shape, metadata, token);
    if (metadata && shape->is_enum &&
        !cp_shape_add_enumerators(shape, metadata, token, mono->runtime.arena))
        return cp_fail_no_memory(error);
    return layout_check(&reader, "a class", error);
}

static cp_status describe_class(struct cp_mono *mono, uint64_t klass, unsigned depth,
                                struct cp_shape *shape, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = mono_reader(mono);
    const struct cp_shape *base = NULL;
    uint64_t parent = layout_read(&reader, klass, MONO_Class_Parent);
    shape->parent = parent ? parent | CP_MONO_TYPE_IS_CLASS : 0;
    cp_status status = parent ? shape_of(mono, shape->parent, depth + 1, &base, error) : CLRPEEK_OK;
    if (status)
        return status;

    shape->name = cp_mono_class_name(mono, klass);
    shape->rank = (uint32_t)layout_read(&reader, klass, MONO_Class_Rank);
    if (shape->rank) {
        describe_array(mono, &reader, klass, shape);
        return layout_check(&reader, "an array class", error);
    }
    const char *space =
        cp_mono_text_read(mono, &reader, layout_read(&reader, klass, MONO_Class_Namespace));
    const char *name =
        cp_mono_text_read(mono, &reader, layout_read(&reader, klass, MONO_Class_Name));
    shape->origin = cp_mono_module_get(mono, layout_read(&reader, klass, MONO_Class_Image))->origin;
    shape->name_space = space ? space : "";
    shape->definition = name ? name : "";
    shape->base_size = (uint32_t)layout_read(&reader, klass, MONO_Class_InstanceSize);
    shape->data_offset = (uint32_t)layout_value(&reader, MONO_SIZEOF_Object);
    if (layout_read(&reader, klass, MONO_Class_IsValueType)) {
        shape->kind = CP_SHAPE_STRUCT;
        shape->element = slot_of_class(mono, klass);
    }
    if (!add_fields(mono, &reader, klass, base, shape))
        return cp_fail_no_memory(error);
    if (shape->kind == CP_SHAPE_STRUCT && (status = finish_struct(mono, klass, shape, error)))
        return status;
    uint64_t type = layout_address(&reader, klass, MONO_Class_Type);
    if (layout_read(&reader, type, MONO_Type_Element) == CP_ELEMENT_STRING)
        describe_string(&reader, shape);
    return layout_check(&reader, "a class", error);
}

/* The type of a field need not have been initialised. Its MonoType still leads back to it. */
static bool is_unused_class(struct cp_mono *mono, uint64_t klass)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t type = layout_address(&reader, klass, MONO_Class_Type);
    uint64_t data = layout_read(&reader, type, MONO_Type_Data);
    if (layout_read(&reader, type, MONO_Type_Element) == CP_ELEMENT_GENERICINST)
        data = layout_read(&reader, data, MONO_GenericClass_CachedClass);
    return data == klass && layout_ok(&reader);
}

static cp_status shape_of(struct cp_mono *mono, uint64_t type, unsigned depth,
                          const struct cp_shape **shape, struct clrpeek_error *error)
{
    struct cp_map *shapes = shapes_of(mono);
    if (!shapes)
        return cp_fail_no_memory(error);
    *shape = cp_cache_get(&mono->runtime, shapes, type);
    if (*shape)
        return CLRPEEK_OK;
    CP_CACHE_SCOPE(scope, &mono->runtime);
    uint64_t klass = type & CP_MONO_TYPE_IS_CLASS ? type - CP_MONO_TYPE_IS_CLASS
                                                  : cp_mono_class_of_vtable(mono, type);
    if (depth > CP_ANCESTOR_MAX || !(cp_mono_is_class(mono, klass) || is_unused_class(mono, klass)))
        return cp_fail(error, CLRPEEK_CORRUPT, "0x%" PRIx64 " is not a type", type);

    struct cp_shape made = {.type = type, .name_space = "", .definition = ""};
    cp_status status = describe_class(mono, klass, depth, &made, error);
    if (status)
        return cp_cache_abandon(&scope, status);
    *shape = cp_cache_put(&scope, shapes, type, &made, sizeof(made));
    return *shape ? CLRPEEK_OK : cp_fail_no_memory(error);
}

cp_status cp_mono_shape(struct cp_runtime *runtime, uint64_t type, const struct cp_shape **shape,
                        struct clrpeek_error *error)
{
    return shape_of(mono_of(runtime), type, 0, shape, error);
}

struct sieve {
    struct cp_mono *mono;
    struct cp_map ancestors;
};

static bool may_last(void *context, uint64_t type, const void *record)
{
    struct sieve *sieve = context;
    if (cp_cache_has_notes(record))
        return false;
    if (type & CP_MONO_TYPE_IS_CLASS)
        return true;
    if (!cp_mono_vtable_lasts(sieve->mono, type))
        return false;
    const struct cp_shape *shape = record;
    while (shape && shape->parent && !cp_map_get(&sieve->ancestors, shape->parent) &&
           cp_map_put(&sieve->ancestors, shape->parent, sieve))
        shape = cp_map_get(shapes_of(sieve->mono), shape->parent);
    return true;
}

static bool is_proven(void *context, uint64_t type, CP_UNUSED const void *record)
{
    const struct sieve *sieve = context;
    return !(type & CP_MONO_TYPE_IS_CLASS) || cp_map_get(&sieve->ancestors, type);
}

void cp_mono_shapes_sift(struct cp_mono *mono)
{
    struct sieve sieve = {.mono = mono};
    if (!mono->learnt.values)
        return;
    cp_map_retain(shapes_of(mono), may_last, &sieve);
    cp_map_retain(shapes_of(mono), is_proven, &sieve);
    cp_map_deinit(&sieve.ancestors);
}
