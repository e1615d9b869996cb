#include "symbols/assembly.h"

#include "format/il.h"
#include "format/pdb.h"
#include "symbols/origins.h"
#include "symbols/pdb_search.h"

struct cp_assembly {
    struct cp_file_copy *file; /* NULL if the bytes are borrowed */
    struct cp_pe image;        /* zeroed if there is only metadata */
    struct cp_metadata metadata;
    struct cp_origins origins;
    const char *path;
    const struct cp_symbol_search *search;
    bool searched;
    struct cp_found_pdb pdb;
    struct cp_map document_names;  /* by row */
    struct cp_map mdb_local_names; /* by their place in the file */
    struct cp_arena arena;
};

static cp_status read_image(struct cp_assembly *assembly, struct cp_span bytes,
                            enum cp_image_form form, struct clrpeek_error *error)
{
    if (form != CP_IMAGE_METADATA) {
        cp_status status =
            cp_pe_init(&assembly->image, bytes, assembly->file, form == CP_IMAGE_LOADED, error);
        if (status)
            return status;
        bytes = assembly->image.metadata;
    }
    return cp_metadata_init(&assembly->metadata, bytes, assembly->file, &assembly->arena, error);
}

static cp_status open_image(struct cp_span bytes, struct cp_file_copy *file,
                            enum cp_image_form form, const char *path,
                            const struct cp_symbol_search *search, struct cp_assembly **assembly,
                            struct clrpeek_error *error)
{
    struct cp_assembly *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return cp_fail_no_memory(error);
    opened->file = file ? cp_file_copy_share(file) : NULL;
    cp_status status = read_image(opened, bytes, form, error);
    if (cp_file_copy_has_failed(file))
        status = cp_fail(error, CLRPEEK_CHANGED, "it changed while it was being read");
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

cp_status cp_assembly_open(struct cp_span bytes, enum cp_image_form form, const char *path,
                           const struct cp_symbol_search *search, struct cp_assembly **assembly,
                           struct clrpeek_error *error)
{
    return open_image(bytes, NULL, form, path, search, assembly, error);
}

cp_status cp_assembly_open_file(struct cp_file_copy *file, uint64_t offset, const char *path,
                                const struct cp_symbol_search *search,
                                struct cp_assembly **assembly, struct clrpeek_error *error)
{
    return open_image(cp_span_from(file->bytes, offset), file, CP_IMAGE_FILE, path, search,
                      assembly, error);
}

void cp_assembly_close(struct cp_assembly *assembly)
{
    if (!assembly)
        return;
    cp_origins_deinit(&assembly->origins);
    cp_found_pdb_deinit(&assembly->pdb);
    cp_map_deinit(&assembly->document_names);
    cp_map_deinit(&assembly->mdb_local_names);
    cp_arena_deinit(&assembly->arena);
    cp_file_copy_close(&assembly->file);
    free(assembly);
}

const struct cp_metadata *cp_assembly_metadata(const struct cp_assembly *assembly)
{
    return &assembly->metadata;
}

const struct cp_pe *cp_assembly_image(const struct cp_assembly *assembly)
{
    return &assembly->image;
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
        cp_pdb_search(&assembly->pdb, &assembly->image, &assembly->metadata, assembly->path,
                      assembly->search);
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

bool cp_assembly_has_pdb_from_store(struct cp_assembly *assembly)
{
    cp_assembly_pdb(assembly);
    return assembly->pdb.is_from_store;
}

static bool has_mdb(struct cp_assembly *assembly)
{
    cp_assembly_pdb(assembly);
    return assembly->pdb.mdb.bytes.data;
}

struct cp_span cp_assembly_symbol_file(struct cp_assembly *assembly, bool *is_mdb)
{
    *is_mdb = has_mdb(assembly);
    struct cp_file_copy *file = assembly->pdb.file;
    return file ? cp_file_load(file, file->bytes) : (struct cp_span){0};
}

static const char *document_name(struct cp_assembly *assembly, uint32_t document)
{
    const char *name = cp_map_get(&assembly->document_names, document);
    if (name)
        return name;
    CP_AUTO_TEXT struct cp_text text = {0};
    if (has_mdb(assembly)) {
        struct cp_span path = cp_mdb_source_name(&assembly->pdb.mdb, document);
        text.failed = !path.data;
        cp_text_append_bytes(&text, (const char *)path.data, path.size);
    } else {
        cp_pdb_document_name(&assembly->pdb.tables, document, &text);
    }
    name = cp_text_keep(&text, &assembly->arena);
    return name && cp_map_put(&assembly->document_names, document, (void *)name) ? name : NULL;
}

static bool name_line(struct cp_assembly *assembly, uint32_t document, uint32_t line,
                      struct cp_source_line *found)
{
    const char *file = document_name(assembly, document);
    if (file)
        *found = (struct cp_source_line){file, line};
    return file;
}

bool cp_assembly_find_line(struct cp_assembly *assembly, uint32_t method_token, uint32_t il_offset,
                           struct cp_source_line *found)
{
    if (has_mdb(assembly)) {
        struct cp_mdb_line row;
        return cp_mdb_find_line(&assembly->pdb.mdb, method_token, il_offset, &row) &&
               name_line(assembly, row.source, row.line, found);
    }
    struct cp_sequence_point point;
    return cp_pdb_find_point(&assembly->pdb.tables, method_token, il_offset, &point) &&
           name_line(assembly, point.document, point.line, found);
}

bool cp_assembly_first_line(struct cp_assembly *assembly, uint32_t method_token,
                            struct cp_source_line *found)
{
    if (has_mdb(assembly)) {
        struct cp_mdb_lines lines = cp_mdb_lines(&assembly->pdb.mdb, method_token);
        while (cp_mdb_lines_next(&lines)) {
            if (!lines.row.hidden)
                return name_line(assembly, lines.row.source, lines.row.line, found);
        }
        return false;
    }
    struct cp_sequence_points points = cp_pdb_sequence_points(&assembly->pdb.tables, method_token);
    while (cp_sequence_points_next(&points)) {
        if (!points.point.hidden)
            return name_line(assembly, points.point.document, points.point.line, found);
    }
    return false;
}

/* `budget` counts bytes. */
static bool lines_are_sound(struct cp_assembly *assembly, uint32_t method, int64_t *budget)
{
    if (has_mdb(assembly)) {
        struct cp_mdb_lines lines = cp_mdb_lines(&assembly->pdb.mdb, method);
        size_t start = lines.cursor.position;
        while (cp_mdb_lines_next(&lines)) {
            if (!lines.row.hidden && !document_name(assembly, lines.row.source))
                return false;
        }
        *budget -= (int64_t)(lines.cursor.position - start);
        return !lines.cursor.failed;
    }
    struct cp_sequence_points points = cp_pdb_sequence_points(&assembly->pdb.tables, method);
    while (cp_sequence_points_next(&points)) {
        if (!document_name(assembly, points.point.document))
            return false;
    }
    *budget -= (int64_t)points.cursor.position;
    return !points.cursor.failed;
}

const char *cp_assembly_find_damage(struct cp_assembly *assembly)
{
    enum {
        SHARING_MAX = 64 /* methods with equal lines may share their bytes */
    };
    if (!cp_pe_is_whole(&assembly->image))
        return "it is cut short";
    size_t size = cp_assembly_pdb(assembly)->blobs.size + assembly->pdb.mdb.bytes.size;
    int64_t budget = (int64_t)(size + assembly->image.bytes.size) * SHARING_MAX;
    for (uint32_t row = cp_metadata_row_count(&assembly->metadata, CP_TABLE_METHOD); row; row--) {
        if (!lines_are_sound(assembly, cp_token(CP_TABLE_METHOD, row), &budget) || budget < 0)
            return "the line tables of its symbols are damaged";
    }
    return NULL;
}

struct cp_span cp_assembly_il(const struct cp_assembly *assembly, uint32_t method_token)
{
    return cp_il_body(&assembly->image, &assembly->metadata, method_token).code;
}

bool cp_assembly_il_clause(const struct cp_assembly *assembly, uint32_t method_token,
                           uint32_t index, struct cp_il_clause *clause)
{
    return cp_il_clause(cp_il_body(&assembly->image, &assembly->metadata, method_token), index,
                        clause);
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
    if (!has_mdb(assembly))
        return cp_pdb_local_name(&assembly->pdb.tables, method_token, il_offset, slot);

    struct cp_span stored = cp_mdb_local_name(&assembly->pdb.mdb, method_token, il_offset, slot);
    if (!stored.data)
        return NULL;
    uint64_t place = (uint64_t)(stored.data - assembly->pdb.mdb.bytes.data);
    char *name = cp_map_get(&assembly->mdb_local_names, place);
    if (name)
        return name;
    name = cp_arena_strndup(&assembly->arena, (const char *)stored.data,
                            cp_min(stored.size, CP_NAME_MAX));
    return name && cp_map_put(&assembly->mdb_local_names, place, name) ? name : NULL;
}
