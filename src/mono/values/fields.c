#include "mono/values/fields.h"

#include "format/signature.h"
#include "mono/modules.h"
#include "mono/names.h"

enum {
    FIELD_MAX = 1 << 20
};

uint32_t cp_mono_field_count(struct cp_layout_reader *reader, uint64_t klass)
{
    if (!layout_read(reader, klass, MONO_Class_HasFields) ||
        !layout_read(reader, klass, MONO_Class_Fields))
        return 0;
    uint64_t definition = klass;
    if (cp_mono_class_arguments(reader, klass))
        definition = layout_read(reader, layout_read(reader, klass, MONO_Class_GenericClass),
                                 MONO_GenericClass_Definition);
    if (layout_read(reader, definition, MONO_Class_Kind) >
        layout_value(reader, MONO_ClassKindLastDefinition))
        return 0;
    uint64_t count = layout_read(reader, definition, MONO_Class_FieldCount);
    if (count > FIELD_MAX)
        layout_reject(reader, definition);
    return layout_ok(reader) ? (uint32_t)count : 0;
}

struct cp_mono_field cp_mono_field_read(struct cp_layout_reader *reader, uint64_t address)
{
    struct cp_mono_field field = {
        .owner = layout_read(reader, address, MONO_ClassField_Parent),
        .type = layout_read(reader, address, MONO_ClassField_Type),
        .name = layout_read(reader, address, MONO_ClassField_Name),
        .offset = (uint32_t)layout_read(reader, address, MONO_ClassField_Offset),
        .storage = CP_MONO_FIELD_ELSEWHERE,
    };
    /* A field whose type failed to load has none. */
    uint64_t attributes =
        field.type ? layout_read(reader, field.type, MONO_Type_Attributes) : CP_FIELD_LITERAL;
    if (layout_ok(reader) && !(attributes & CP_FIELD_LITERAL) && field.offset != UINT32_MAX)
        field.storage =
            attributes & CP_FIELD_STATIC ? CP_MONO_FIELD_STATIC : CP_MONO_FIELD_INSTANCE;
    return field;
}

struct cp_mono_field cp_mono_field_at(struct cp_layout_reader *reader, uint64_t klass,
                                      uint32_t index)
{
    uint64_t address = layout_read(reader, klass, MONO_Class_Fields) +
                       index * layout_value(reader, MONO_SIZEOF_ClassField);
    if (layout_read(reader, address, MONO_ClassField_Parent) != klass)
        layout_reject(reader, address);
    return cp_mono_field_read(reader, address);
}

const char *cp_mono_field_name(struct cp_mono *mono, const struct cp_mono_field *field)
{
    struct cp_layout_reader reader = mono_reader(mono);
    const char *name = cp_mono_text_read(mono, &reader, field->name);
    mono_check(mono, &reader, CP_NAMES_MISSING, "the name of a field");
    return name;
}

static struct cp_slot slot_of_value_class(struct cp_layout_reader *reader, uint64_t klass)
{
    struct cp_slot slot = {.kind = CP_SLOT_STRUCT};
    if (!klass)
        return slot;
    if (layout_read(reader, klass, MONO_Class_IsEnum)) {
        uint64_t integer = layout_read(reader, klass, MONO_Class_ElementClass);
        slot = cp_slot_of_element((unsigned)layout_read(
            reader, layout_address(reader, integer, MONO_Class_Type), MONO_Type_Element));
    } else {
        uint64_t boxed = layout_read(reader, klass, MONO_Class_InstanceSize);
        slot.size = (uint32_t)(boxed - cp_min(boxed, layout_value(reader, MONO_SIZEOF_Object)));
    }
    slot.type = klass | CP_MONO_TYPE_IS_CLASS;
    return slot;
}

/* It ignores that the type may be a byref. */
static struct cp_slot slot_of_value(struct cp_layout_reader *reader, uint64_t type)
{
    unsigned element = (unsigned)layout_read(reader, type, MONO_Type_Element);
    uint64_t data = layout_read(reader, type, MONO_Type_Data);
    if (element == CP_ELEMENT_VAR || element == CP_ELEMENT_MVAR) {
        /* In shared code, which runs for any class or for the enums of one size. */
        uint64_t constraint = layout_read(reader, data, MONO_GenericParam_SharedConstraint);
        return cp_slot_of_element(
            constraint ? (unsigned)layout_read(reader, constraint, MONO_Type_Element) : 0);
    }
    if (element == CP_ELEMENT_VALUETYPE)
        return slot_of_value_class(reader, data);
    if (element != CP_ELEMENT_GENERICINST)
        return cp_slot_of_element(element);
    if (!layout_read(reader, layout_read(reader, data, MONO_GenericClass_Definition),
                     MONO_Class_IsValueType))
        return cp_slot_of_element(CP_ELEMENT_CLASS);
    return slot_of_value_class(reader, layout_read(reader, data, MONO_GenericClass_CachedClass));
}

struct cp_slot cp_mono_storage_of_type(struct cp_mono *mono, uint64_t type)
{
    struct cp_layout_reader reader = mono_reader(mono);
    struct cp_slot slot = layout_read(&reader, type, MONO_Type_IsByRef)
                              ? cp_slot_of_element(CP_ELEMENT_BYREF)
                              : slot_of_value(&reader, type);
    return mono_check(mono, &reader, CP_VALUES_MISSING, "the type of a field")
               ? slot
               : (struct cp_slot){0};
}

struct cp_slot cp_mono_slot_of_type(struct cp_mono *mono, uint64_t type)
{
    struct cp_slot slot = cp_mono_storage_of_type(mono, type);
    slot.type_name = cp_mono_type_name(mono, type);
    if (slot.kind == CP_SLOT_BYREF) {
        struct cp_layout_reader reader = mono_reader(mono);
        struct cp_slot target = slot_of_value(&reader, type);
        if (slot.type_name && cp_starts_with(slot.type_name, "ref "))
            target.type_name = slot.type_name + strlen("ref ");
        if (layout_ok(&reader))
            slot.target = cp_arena_copy(mono->runtime.arena, &target, sizeof(target));
    }
    return slot;
}

/* The field of a struct that covers `*offset`, which then counts from that field. */
static struct cp_slot inner_slot(struct cp_mono *mono, uint64_t klass, uint64_t *offset)
{
    struct cp_layout_reader reader = mono_reader(mono);
    uint64_t boxed = *offset + layout_value(&reader, MONO_SIZEOF_Object);
    for (uint32_t i = 0, count = cp_mono_field_count(&reader, klass); i < count; i++) {
        struct cp_mono_field field = cp_mono_field_at(&reader, klass, i);
        if (field.storage != CP_MONO_FIELD_INSTANCE || field.offset > boxed)
            continue;
        struct cp_slot slot = cp_mono_storage_of_type(mono, field.type);
        if (boxed - field.offset < slot.size) {
            *offset = boxed - field.offset;
            return slot;
        }
    }
    mono_check(mono, &reader, CP_VALUES_MISSING, "the fields of a struct");
    return (struct cp_slot){0};
}

bool cp_mono_holds_reference(struct cp_mono *mono, struct cp_slot slot, uint64_t offset)
{
    for (unsigned depth = 0; slot.kind == CP_SLOT_STRUCT && slot.type && depth < CP_NESTING_MAX;
         depth++)
        slot = inner_slot(mono, slot.type - CP_MONO_TYPE_IS_CLASS, &offset);
    return slot.kind == CP_SLOT_REFERENCE && !offset;
}
