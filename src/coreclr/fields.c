#include "coreclr/fields.h"

#include "coreclr/modules.h"
#include "runtime/objects.h"

/* The two words of a FieldDesc. */
enum {
    IS_THREAD_STATIC = 1 << 25,
    IS_IN_IMAGE = 1 << 26,
    OFFSET_BITS = 27,
};

static uint32_t read_count(struct cp_layout_reader *reader, uint64_t ee_class,
                           enum cp_clr_item count)
{
    if (layout_has(reader->layout, CLR_EEClass_CountsOffset))
        ee_class += layout_read(reader, ee_class, CLR_EEClass_CountsOffset);
    return (uint32_t)layout_read(reader, ee_class, count);
}

cp_status cp_clr_fields_list(struct cp_clr *clr, const struct cp_clr_type *type,
                             struct cp_clr_field_list *list, struct clrpeek_error *error)
{
    *list = (struct cp_clr_field_list){0};
    if (!type->ee_class)
        return CLRPEEK_OK;

    /* The runtime's count of instance fields includes inherited ones. Its list does not. */
    struct cp_layout_reader reader = clr_reader(clr);
    uint32_t inherited = 0;
    if (type->parent) {
        struct cp_clr_type *parent;
        cp_status status = cp_clr_type_get(clr, type->parent, &parent, error);
        if (status)
            return status;
        inherited = read_count(&reader, parent->ee_class, CLR_EEClass_NumInstanceFields);
    }
    uint32_t all = read_count(&reader, type->ee_class, CLR_EEClass_NumInstanceFields);
    if (all < inherited)
        layout_reject(&reader, type->ee_class);
    struct cp_clr_field_list found = {
        layout_read(&reader, type->ee_class, CLR_EEClass_FieldDescList), all - inherited,
        read_count(&reader, type->ee_class, CLR_EEClass_NumStaticFields)};
    if (layout_ok(&reader))
        *list = found;
    return layout_check(&reader, "the fields of a type", error);
}

struct cp_clr_field cp_clr_field_at(struct cp_layout_reader *reader,
                                    const struct cp_clr_field_list *list, uint32_t index)
{
    uint64_t field = list->descriptions + index * layout_value(reader, CLR_SIZEOF_FieldDesc);
    uint32_t first = (uint32_t)layout_read(reader, field, CLR_FieldDesc_DWord1);
    uint32_t second = (uint32_t)layout_read(reader, field, CLR_FieldDesc_DWord2);
    return (struct cp_clr_field){
        .token = cp_token(CP_TABLE_FIELD, first),
        .element = second >> OFFSET_BITS,
        .offset = second & ((1U << OFFSET_BITS) - 1),
        .is_thread_static = first & IS_THREAD_STATIC,
        .is_in_image = first & IS_IN_IMAGE,
    };
}

cp_status cp_clr_field_offset(struct cp_clr *clr, uint64_t handle, enum cp_field_id id,
                              uint64_t *offset, struct clrpeek_error *error)
{
    struct cp_clr_type *type;
    struct cp_clr_field_list list;
    cp_status status = cp_clr_type_get(clr, handle, &type, error);
    if (!status)
        status = cp_clr_fields_list(clr, type, &list, error);
    if (status)
        return status;

    const struct cp_classlib_row *row =
        cp_classlib_row(cp_classlib_of(&clr->runtime), CP_ROW_FIELD, id);
    if (!row)
        return cp_fail(error, CLRPEEK_NOT_FOUND, "the class library is unknown");
    const struct cp_metadata *metadata = cp_clr_module_get(clr, type->module)->metadata;
    struct cp_layout_reader reader = clr_reader(clr);
    for (uint32_t i = 0; metadata && i < list.instance_count && layout_ok(&reader); i++) {
        struct cp_clr_field field = cp_clr_field_at(&reader, &list, i);
        if (cp_classlib_row_matches(row, cp_metadata_field_name(metadata, field.token))) {
            *offset = layout_address(&reader, field.offset, CLR_Object_Data);
            return CLRPEEK_OK;
        }
    }
    status = layout_check(&reader, "the fields of a type", error);
    if (!status && metadata)
        cp_note_missing_row(&clr->runtime, row);
    return status ? status : cp_fail(error, CLRPEEK_NOT_FOUND, "no field is named %s", row->names);
}
