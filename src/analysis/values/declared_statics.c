#include "analysis/values/declared_statics.h"

#include "format/pe.h"
#include "runtime/modules.h"
#include "symbols/assembly.h"
#include "symbols/csharp_names.h"

struct declaration {
    const struct cp_assembly *assembly;
    uint32_t type, field;
};

struct listing {
    struct cp_runtime *runtime;
    bool of_all;
    cp_static_visitor *visit;
    void *context;
};

static const char *type_name(struct cp_runtime *runtime, const struct cp_metadata *metadata,
                             uint32_t type)
{
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_name_type_def(&text, &(struct cp_name_scope){.metadata = metadata}, type);
    return cp_text_keep(&text, runtime->arena);
}

static cp_status visit_type(const struct listing *listing, const struct cp_loaded_module *module,
                            uint32_t type)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(module->image->assembly);
    struct cp_rows fields = cp_metadata_type_fields(metadata, type);
    struct cp_static record = {.origin = module->origin};
    cp_status status = CLRPEEK_OK;
    for (uint32_t i = 0; i < fields.count && !status; i++) {
        struct declaration found = {module->image->assembly, type, cp_rows_token(&fields, i)};
        uint32_t flags = cp_metadata_field_flags(metadata, found.field);
        if ((flags & (CP_FIELD_STATIC | CP_FIELD_LITERAL)) != CP_FIELD_STATIC)
            continue;
        if (!record.owner && !(record.owner = type_name(listing->runtime, metadata, type)))
            break;
        record.name = cp_metadata_field_name(metadata, found.field);
        record.is_in_image = flags & CP_FIELD_HAS_RVA;
        record.is_per_thread =
            cp_metadata_find_attribute(metadata, found.field, "System", "ThreadStaticAttribute")
                .data;
        record.detail = cp_arena_copy(listing->runtime->arena, &found, sizeof(found));
        status = record.detail ? listing->visit(listing->context, &record) : CLRPEEK_NO_MEMORY;
    }
    return status;
}

static cp_status visit_module(void *context, const struct cp_loaded_module *module)
{
    const struct listing *listing = context;
    if (!module->image || (!listing->of_all && module->origin != CLRPEEK_ORIGIN_USER))
        return CLRPEEK_OK;
    const struct cp_metadata *metadata = cp_assembly_metadata(module->image->assembly);
    cp_status status = CLRPEEK_OK;
    for (uint32_t row = 1; row <= cp_metadata_row_count(metadata, CP_TABLE_TYPE_DEF) && !status;
         row++) {
        uint32_t type = cp_token(CP_TABLE_TYPE_DEF, row);
        if (listing->of_all || !cp_metadata_generic_count(metadata, type))
            status = visit_type(listing, module, type);
    }
    return status;
}

cp_status cp_declared_statics_visit(struct cp_runtime *runtime, bool of_all,
                                    cp_static_visitor *visit, void *context,
                                    struct clrpeek_error *error)
{
    struct listing listing = {runtime, of_all, visit, context};
    return runtime->backend->modules->list_modules(runtime, visit_module, &listing, error);
}

static bool decode_type(struct cp_runtime *runtime, const struct declaration *declared,
                        struct cp_sig_type *type)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(declared->assembly);
    return cp_sig_decode_field(cp_metadata_field_signature(metadata, declared->field),
                               runtime->arena, type) == CLRPEEK_OK;
}

const char *cp_declared_static_type(struct cp_runtime *runtime, const struct cp_static *field)
{
    const struct declaration *declared = field->detail;
    struct cp_sig_type type;
    if (!decode_type(runtime, declared, &type))
        return NULL;
    struct cp_name_scope scope = {.metadata = cp_assembly_metadata(declared->assembly),
                                  .type = declared->type};
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_name_sig_type(&text, &scope, &type);
    return cp_text_keep(&text, runtime->arena);
}

/* ---- Fields with an RVA; ECMA-335 II.22.18 ---- */

static struct cp_place holding(const uint8_t *bytes, size_t size)
{
    struct cp_place place = {.kind = CP_PLACE_REGISTER};
    memcpy(&place.bits, bytes, size);
    return place;
}

struct clrpeek_value *cp_value_of_bytes(struct cp_value_reader *reader, uint64_t address,
                                        const uint8_t *bytes, uint32_t size)
{
    const struct cp_slot slot = cp_slot_of_element(CP_ELEMENT_U1);
    struct clrpeek_value *value = cp_value_new(reader, CLRPEEK_VALUE_SEQUENCE);
    struct cp_value_list items = {0};
    value->length = size;
    for (uint32_t i = 0; i < size && cp_value_list_has_room(reader, &items); i++) {
        struct cp_place place = bytes ? holding(bytes + i, 1)
                                      : (struct cp_place){CP_PLACE_MEMORY, .address = address + i};
        cp_value_list_add(reader, &items, cp_value_at(reader, &slot, place));
    }
    cp_value_set_items(reader, value, &items);
    return value;
}

/* From the table that `key` sorts. 0 if it has no row for `token`. */
static uint32_t cell_for(const struct cp_metadata *metadata, enum cp_column key, uint32_t token,
                         enum cp_column column)
{
    struct cp_rows rows = cp_metadata_find(metadata, key, token);
    return rows.count ? cp_metadata_cell(metadata, column, cp_token_row(cp_rows_token(&rows, 0)))
                      : 0;
}

static bool is_writable(const struct cp_pe *image, uint32_t address)
{
    static const uint32_t IMAGE_SCN_MEM_WRITE = 0x80000000;
    struct cp_pe_section section;
    for (size_t at = 0; at + sizeof(section) <= image->sections.size; at += sizeof(section)) {
        memcpy(&section, image->sections.data + at, sizeof(section));
        if (address - section.address < section.loaded_size)
            return section.characteristics & IMAGE_SCN_MEM_WRITE;
    }
    return false;
}

struct clrpeek_value *cp_declared_static_value(struct cp_value_reader *reader,
                                               const struct cp_static *field)
{
    const struct declaration *declared = field->detail;
    const struct cp_metadata *metadata = cp_assembly_metadata(declared->assembly);
    const struct cp_pe *image = cp_assembly_image(declared->assembly);
    uint32_t address =
        cell_for(metadata, CP_COLUMN_FIELD_RVA_FIELD, declared->field, CP_COLUMN_FIELD_RVA_ADDRESS);
    struct cp_sig_type type;
    if (!image || !address || !decode_type(reader->runtime, declared, &type))
        return cp_value_unreadable(reader, "its place in the assembly is not known");
    if (is_writable(image, address))
        return cp_value_unreadable(reader, "a field in an assembly's writable data is not read");

    struct cp_slot slot = cp_slot_of_element(type.element);
    bool is_number = slot.size && slot.kind != CP_SLOT_REFERENCE;
    uint32_t size = is_number ? slot.size
                              : cell_for(metadata, CP_COLUMN_CLASS_LAYOUT_PARENT, type.token,
                                         CP_COLUMN_CLASS_LAYOUT_SIZE);
    struct cp_span bytes = cp_file_load_start(image->file, cp_pe_from(image, address), size);
    if (!size || !bytes.data || bytes.size < size)
        return cp_value_unreadable(reader, "its bytes in the assembly cannot be read");
    return is_number ? cp_value_at(reader, &slot, holding(bytes.data, size))
                     : cp_value_of_bytes(reader, 0, bytes.data, size);
}
