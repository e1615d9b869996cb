#include "mono/values/plain_structs.h"

#include "mono/modules.h"
#include "symbols/csharp_names.h"

enum {
    ROW_BITS = 19,
    SIZE_MAX_OF_STRUCT = 1 << 20,
};

struct laid_out {
    struct cp_shape shape;
    uint32_t alignment; /* 0 until it is done, and if it failed */
};

struct setting {
    struct cp_mono *mono;
    struct cp_map *shapes;
    uint64_t image;
    const struct cp_metadata *metadata;
    unsigned depth;
};

static bool lay_out(struct setting setting, uint32_t token, struct laid_out *made);

/* No address has the top bit. */
static uint64_t invent_id(uint64_t image, uint32_t row)
{
    return UINT64_C(1) << 63 | image / CP_POINTER_SIZE << ROW_BITS | row;
}

static const struct laid_out *inner_struct(struct setting setting, uint32_t token)
{
    struct cp_mono *mono = setting.mono;
    if (cp_token_table(token) != CP_TABLE_TYPE_DEF || cp_token_row(token) >> ROW_BITS ||
        ++setting.depth > CP_NESTING_MAX)
        return NULL;
    uint64_t id = invent_id(setting.image, cp_token_row(token));
    struct laid_out *inner = cp_cache_get(&mono->runtime, setting.shapes, id);
    if (inner)
        return inner;

    CP_CACHE_SCOPE(scope, &mono->runtime);
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_name_type_def(&name, &(struct cp_name_scope){.metadata = setting.metadata}, token);
    struct cp_shape shape = {
        .kind = CP_SHAPE_STRUCT,
        .type = id,
        .name = cp_text_keep(&name, mono->runtime.arena),
        .name_space = cp_metadata_type_namespace(setting.metadata, token),
        .definition = cp_metadata_type_name(setting.metadata, token),
        .data_offset = (uint32_t)mono->layout.value[MONO_SIZEOF_Object],
    };
    inner = cp_cache_put(&scope, setting.shapes, id, &(struct laid_out){shape, 0}, sizeof(*inner));
    if (!inner || !lay_out(setting, token, inner))
        return NULL;
    if (inner->shape.field_count == 1 && strcmp(inner->shape.fields[0].name, "value__") == 0 &&
        cp_shape_add_enumerators(&inner->shape, setting.metadata, token, mono->runtime.arena))
        inner->shape.element.kind = inner->shape.fields[0].slot.kind;
    cp_shape_find_repeats(&inner->shape, setting.metadata, token);
    return inner;
}

/* The field's alignment, or 0 if its type is out of reach. */
static uint32_t read_slot(struct setting setting, uint32_t field, struct cp_slot *slot)
{
    struct cp_arena *arena = setting.mono->runtime.arena;
    struct cp_sig_type type;
    if (cp_sig_decode_field(cp_metadata_field_signature(setting.metadata, field), arena, &type))
        return 0;
    if (type.element == CP_ELEMENT_VALUETYPE) {
        const struct laid_out *inner = inner_struct(setting, type.token);
        if (inner)
            *slot = inner->shape.element;
        return inner ? inner->alignment : 0;
    }
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_name_sig_type(&name, &(struct cp_name_scope){.metadata = setting.metadata}, &type);
    *slot = cp_slot_of_element(type.element);
    slot->type_name = cp_text_keep(&name, arena);
    return slot->kind == CP_SLOT_REFERENCE ? 0 : slot->size;
}

/* A cell of the row that belongs to `owner`, or `otherwise` if there is none. */
static uint32_t cell_of(const struct cp_metadata *metadata, enum cp_column key, uint32_t owner,
                        enum cp_column column, uint32_t otherwise)
{
    struct cp_rows rows = cp_metadata_find(metadata, key, owner);
    return rows.count ? cp_metadata_cell(metadata, column, cp_token_row(cp_rows_token(&rows, 0)))
                      : otherwise;
}

/* Mono reorders only the fields of a type that has references. */
static bool lay_out(struct setting setting, uint32_t token, struct laid_out *made)
{
    const struct cp_metadata *metadata = setting.metadata;
    struct cp_shape *shape = &made->shape;
    struct cp_rows rows = cp_metadata_type_fields(metadata, token);
    struct cp_field *fields =
        cp_arena_new(setting.mono->runtime.arena, struct cp_field, rows.count);
    uint32_t packing =
        cell_of(metadata, CP_COLUMN_CLASS_LAYOUT_PARENT, token, CP_COLUMN_CLASS_LAYOUT_PACKING, 0);
    uint64_t end = 0, widest = 1;
    size_t count = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t row = cp_rows_token(&rows, i);
        if (cp_metadata_field_flags(metadata, row) & CP_FIELD_STATIC)
            continue;
        struct cp_field field = {.name = cp_metadata_field_name(metadata, row)};
        uint64_t alignment = read_slot(setting, row, &field.slot);
        if (!alignment || !fields || end > SIZE_MAX_OF_STRUCT)
            return false;
        alignment = packing ? cp_min(alignment, packing) : alignment;
        field.offset =
            cell_of(metadata, CP_COLUMN_FIELD_LAYOUT_FIELD, row, CP_COLUMN_FIELD_LAYOUT_OFFSET,
                    (uint32_t)cp_align_up(end, alignment));
        end = cp_max(end, (uint64_t)field.offset + field.slot.size);
        widest = cp_max(widest, alignment);
        fields[count++] = field;
    }
    uint32_t stated =
        cell_of(metadata, CP_COLUMN_CLASS_LAYOUT_PARENT, token, CP_COLUMN_CLASS_LAYOUT_SIZE, 0);
    uint64_t size = cp_max(cp_max(cp_align_up(end, widest), stated), 1);
    if (size > SIZE_MAX_OF_STRUCT)
        return false;
    shape->fields = fields;
    shape->field_count = count;
    shape->element =
        (struct cp_slot){CP_SLOT_STRUCT, (uint32_t)size, shape->type, shape->name, NULL};
    shape->base_size = shape->data_offset + (uint32_t)size;
    made->alignment = (uint32_t)widest;
    return true;
}

bool cp_mono_lay_out_struct(struct cp_mono *mono, struct cp_map *shapes, uint64_t image,
                            uint32_t token, struct cp_shape *shape)
{
    struct setting setting = {mono, shapes, image, cp_mono_module_get(mono, image)->metadata, 0};
    struct laid_out made = {*shape, 0};
    if (!setting.metadata || !lay_out(setting, token, &made) ||
        made.shape.base_size != shape->base_size)
        return false;
    shape->fields = made.shape.fields;
    shape->field_count = made.shape.field_count;
    return true;
}
