#include "symbols/assembly.h"

#include "format/il.h"
#include "format/pdb.h"
#include "symbols/origins.h"
#include "symbols/pdb_search.h"

struct cp_assembly {
    struct cp_pe image; /* zeroed if there is only metadata */
    struct cp_metadata metadata;
    struct cp_origins origins;
    const char *path;
    const struct cp_symbol_search *search;
    bool searched;
    struct cp_found_pdb pdb;
    struct cp_map document_names; /* by row */
    struct cp_arena arena;
};

static cp_status read_image(struct cp_assembly *assembly, struct cp_span bytes,
                            enum cp_image_form form, struct clrpeek_error *error)
{
    if (form != CP_IMAGE_METADATA) {
        cp_status status = cp_pe_init(&assembly->image, bytes, form == CP_IMAGE_LOADED, error);
        if (status)
            return status;
        bytes = assembly->image.metadata;
    }
    return cp_metadata_init(&assembly->metadata, bytes, &assembly->arena, error);
}

cp_status cp_assembly_open(struct cp_span bytes, enum cp_image_form form, const char *path,
                           const struct cp_symbol_search *search, struct cp_assembly **assembly,
                           struct clrpeek_error *error)
{
    struct cp_assembly *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return cp_fail_no_memory(error);
    cp_status status = read_image(opened, bytes, form, error);
    if (!status && path) {
        opened->path = cp_arena_strdup(&opened->arena, path);
        status = opened->path ? CLRPEEK_OK : cp_fail_no_memory(error);
    }
    if (status) {
        cp_assembly_close(opened);
        return status;
    }
    opened->search = search;
    cp_origins_init(&opened->origins, &opened->metadata, &opened->image);
    *assembly = opened;
    return CLRPEEK_OK;
}

void cp_assembly_close(struct cp_assembly *assembly)
{
    if (!assembly)
        return;
    cp_origins_deinit(&assembly->origins);
    cp_found_pdb_deinit(&assembly->pdb);
    cp_map_deinit(&assembly->document_names);
    cp_arena_deinit(&assembly->arena);
    free(assembly);
}

const struct cp_metadata *cp_assembly_metadata(const struct cp_assembly *assembly)
{
    return &assembly->metadata;
}

struct cp_origins *cp_assembly_origins(const struct cp_metadata *metadata)
{
    return &CP_CONTAINER_OF(metadata, struct cp_assembly, metadata)->origins;
}

const char *cp_assembly_module_name(const struct cp_assembly *assembly)
{
    return cp_metadata_module_name(&assembly->metadata);
}

const struct cp_metadata *cp_assembly_pdb(struct cp_assembly *assembly)
{
    if (!assembly->searched)
        cp_pdb_search(&assembly->pdb, &assembly->image, assembly->path, assembly->search);
    assembly->searched = true;
    return &assembly->pdb.tables;
}

enum cp_symbol_state cp_assembly_symbol_state(struct cp_assembly *assembly, const char **reason)
{
    cp_assembly_pdb(assembly);
    if (reason)
        *reason = assembly->pdb.state == CP_SYMBOLS_REJECTED ? assembly->pdb.reason : NULL;
    return assembly->pdb.state;
}

static const char *document_name(struct cp_assembly *assembly, uint32_t document)
{
    const char *name = cp_map_get(&assembly->document_names, document);
    if (name)
        return name;
    CP_AUTO_TEXT struct cp_text text = {0};
    cp_pdb_document_name(&assembly->pdb.tables, document, &text);
    name = cp_text_keep(&text, &assembly->arena);
    return name && cp_map_put(&assembly->document_names, document, (void *)name) ? name : NULL;
}

bool cp_assembly_find_line(struct cp_assembly *assembly, uint32_t method_token, uint32_t il_offset,
                           struct cp_source_line *found)
{
    struct cp_sequence_point point;
    if (!cp_pdb_find_point(cp_assembly_pdb(assembly), method_token, il_offset, &point))
        return false;
    const char *file = document_name(assembly, point.document);
    if (file)
        *found = (struct cp_source_line){file, point.line};
    return file;
}

struct cp_span cp_assembly_local_signature(const struct cp_assembly *assembly,
                                           uint32_t method_token)
{
    uint32_t locals = cp_il_body(&assembly->image, &assembly->metadata, method_token).locals;
    return cp_metadata_cell_blob(&assembly->metadata, CP_COLUMN_SIGNATURE_BLOB,
                                 cp_token_row_in(locals, CP_TABLE_SIGNATURE));
}

const char *cp_assembly_local_name(struct cp_assembly *assembly, uint32_t method_token,
                                   uint32_t il_offset, uint32_t slot)
{
    return cp_pdb_local_name(cp_assembly_pdb(assembly), method_token, il_offset, slot);
}
