#include "coreclr/named_types.h"

#include "coreclr/fields.h"
#include "coreclr/globals/storage.h"
#include "coreclr/loader/module_list.h"
#include "coreclr/modules.h"
#include "coreclr/values/lookup.h"
#include "runtime/class_library.h"

/* Whether the first `length` characters of `name` are all that C# puts before the type's own. */
static bool lies_in(const struct cp_metadata *metadata, uint32_t type, const char *name,
                    size_t length)
{
    const char *name_space = cp_metadata_type_namespace(metadata, type);
    while (!*name_space) {
        type = cp_metadata_enclosing_type(metadata, type);
        const char *outer = type ? cp_metadata_type_name(metadata, type) : "";
        size_t size = strlen(outer);
        if (!size || size >= length || strncmp(name + length - size, outer, size) != 0)
            return false;
        length -= size + 1;
        name_space = cp_metadata_type_namespace(metadata, type);
    }
    return strlen(name_space) == length && strncmp(name, name_space, length) == 0;
}

/* Its row among the TypeDefs, or 0. The type is not generic, and has a namespace. */
static uint32_t find_definition(const struct cp_metadata *metadata, const char *name)
{
    const char *dot = strrchr(name, '.');
    for (uint32_t row = 1; row <= cp_metadata_row_count(metadata, CP_TABLE_TYPE_DEF); row++) {
        uint32_t type = cp_token(CP_TABLE_TYPE_DEF, row);
        if (strcmp(cp_metadata_type_name(metadata, type), dot + 1) == 0 &&
            lies_in(metadata, type, name, (size_t)(dot - name)))
            return row;
    }
    return 0;
}

/* The search of the metadata is remembered, since a type may stay unloaded for good. */
static uint64_t find_loaded(struct cp_clr *clr, struct cp_layout_reader *reader,
                            const struct cp_clr_module *module, const char *name)
{
    uint64_t key = (uintptr_t)name ^ module->address;
    const uint32_t *known = cp_map_get(&clr->definitions, key);
    uint32_t row = known ? *known : find_definition(module->metadata, name);
    if (!known)
        clr_remember(clr, &clr->definitions, key, &row, sizeof(row));
    return row ? cp_clr_lookup(reader, module->address, CLR_Module_TypeDefToMethodTableMap, row)
               : 0;
}

static cp_status find_in_type(struct cp_clr *clr, uint64_t handle,
                              const struct cp_classlib_row *row, uint64_t *address,
                              struct clrpeek_error *error)
{
    struct cp_clr_type *type;
    struct cp_clr_field_list fields;
    cp_status status = cp_clr_type_get(clr, handle, &type, error);
    if (status || (status = cp_clr_fields_list(clr, type, &fields, error)))
        return status;
    const struct cp_metadata *metadata = cp_clr_module_get(clr, type->module)->metadata;
    struct cp_layout_reader reader = clr_reader(clr);
    for (uint32_t i = 0; metadata && i < fields.static_count && layout_ok(&reader); i++) {
        struct cp_clr_field field = cp_clr_field_at(&reader, &fields, fields.instance_count + i);
        if (!cp_classlib_row_matches(row, cp_metadata_field_name(metadata, field.token)))
            continue;
        struct cp_clr_storage storage = cp_clr_storage_of(clr, &reader, type, NULL);
        uint64_t base = field.element == CP_ELEMENT_CLASS ? storage.references : storage.numbers;
        *address = base ? base + field.offset : 0;
        return layout_check(&reader, "a type's statics", error);
    }
    return layout_check(&reader, "the fields of a type", error)
               ?: cp_fail(error, CLRPEEK_UNSUPPORTED, "the static field %s was not found",
                          row->names);
}

cp_status cp_clr_find_library_static(struct cp_runtime *runtime, const struct cp_classlib_row *row,
                                     uint64_t *address, struct clrpeek_error *error)
{
    struct cp_clr *clr = clr_of(runtime);
    const struct cp_clr_module *core = cp_clr_module_get(clr, cp_clr_core_library(clr));
    if (!core->metadata)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "the class library cannot be read");
    const char *name = cp_classlib_row(cp_classlib_of(runtime), CP_ROW_TYPE, row->owner)->names;
    struct cp_layout_reader reader = clr_reader(clr);
    uint64_t handle = find_loaded(clr, &reader, core, name);
    cp_status status = layout_check(&reader, "the class library's types", error);
    *address = 0;
    if (!status && handle)
        status = find_in_type(clr, handle, row, address, error);
    return status || *address ? status : cp_fail(error, CLRPEEK_NOT_FOUND, "%s is unused", name);
}

struct search {
    struct cp_clr *clr;
    const char *assembly;
    enum cp_type_id type;
};

static cp_status search_module(void *context, uint64_t address)
{
    const struct search *search = context;
    struct cp_clr *clr = search->clr;
    const char *name = cp_clr_module_simple_name(clr, address);
    if (!name || strcmp(name, search->assembly) != 0)
        return CLRPEEK_OK;
    const struct cp_clr_module *module = cp_clr_module_get(clr, address);
    const struct cp_classlib *library = cp_classlib_of(&clr->runtime);
    CP_FOR_EACH_ROW(row, library) {
        struct cp_layout_reader reader = clr_reader(clr);
        if (module->metadata && row->kind == CP_ROW_TYPE && row->id == search->type &&
            find_loaded(clr, &reader, module, row->names))
            return CLRPEEK_CANCELLED;
    }
    return CLRPEEK_OK;
}

bool cp_clr_has_loaded(struct cp_runtime *runtime, const char *assembly, enum cp_type_id type)
{
    struct search search = {clr_of(runtime), assembly, type};
    return cp_clr_modules_visit(search.clr, search_module, &search, NULL) == CLRPEEK_CANCELLED;
}
