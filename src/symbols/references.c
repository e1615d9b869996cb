#include "symbols/references.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

/* Of forwarders and outer classes together. A cycle ends here too. */
enum {
    HOPS_MAX = 128
};

struct cp_reference_folder {
    const char *path;
    const struct cp_symbol_search *target;
};

/* One of those whose names share a hash. A search that failed is kept, without metadata. */
struct known_assembly {
    const char *name;
    const struct cp_metadata *metadata;
    struct clrpeek_error *failure;
    struct known_assembly *next;
};

struct type_key {
    uint32_t enclosing;
    const char *name_space, *name;
};

/* A TypeDef or ExportedType, among those whose keys share a hash. */
struct indexed_type {
    struct type_key key;
    uint32_t token;
    struct indexed_type *next;
};

void cp_references_deinit(struct cp_references *references)
{
    cp_vector_deinit(&references->assemblies);
    cp_vector_deinit(&references->folders);
    cp_map_deinit(&references->by_name);
    cp_map_deinit(&references->type_indexes);
    cp_arena_deinit(&references->arena);
}

/* Assemblies' names ignore case. */
static uint64_t hash_of_name(const char *name)
{
    char folded[NAME_MAX];
    size_t length = strnlen(name, sizeof(folded));
    for (size_t i = 0; i < length; i++)
        folded[i] = (char)tolower((unsigned char)name[i]);
    return cp_hash_bytes(folded, length);
}

static struct known_assembly *remember(struct cp_references *references, const char *name,
                                       const struct cp_metadata *metadata)
{
    uint64_t hash = hash_of_name(name);
    struct known_assembly entry = {name, metadata, NULL, cp_map_get(&references->by_name, hash)};
    struct known_assembly *known = cp_arena_copy(&references->arena, &entry, sizeof(entry));
    bool kept = known && cp_map_put(&references->by_name, hash, known) &&
                (!metadata || cp_vector_push(&references->assemblies, metadata));
    return kept ? known : NULL;
}

bool cp_references_add_assembly(struct cp_references *references,
                                const struct cp_metadata *metadata)
{
    return remember(references, cp_metadata_assembly_name(metadata), metadata);
}

bool cp_references_add_folder(struct cp_references *references, const char *folder,
                              const struct cp_symbol_search *target)
{
    CP_FOR_EACH(known, &references->folders) {
        if (known->target == target && strcmp(known->path, folder) == 0)
            return true;
    }
    const char *path = cp_arena_strdup(&references->arena, folder);
    return path && cp_vector_push(&references->folders, (struct cp_reference_folder){path, target});
}

static void close_assembly(void *assembly)
{
    cp_assembly_close(assembly);
}

static cp_status open_file(struct cp_references *references,
                           const struct cp_reference_folder *folder, const char *path,
                           const struct cp_metadata **metadata, struct clrpeek_error *error)
{
    CP_AUTO_CLOSE int fd = -1;
    const struct cp_symbol_search *target = folder->target;
    if (target ? target->open_target_path(target->context, path, &fd, NULL)
               : cp_file_open(AT_FDCWD, path, &fd, NULL))
        return CLRPEEK_NOT_FOUND;

    struct clrpeek_error cause;
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    struct cp_assembly *assembly;
    cp_status status = cp_file_copy_open(fd, path, references->watch, &file, &cause);
    if (!status)
        status = cp_assembly_open_file(file, 0, NULL, NULL, &assembly, &cause);
    if (status)
        return cp_fail(error, status, "cannot read %s: %s", path, cause.message);
    if (!cp_arena_defer(&references->arena, close_assembly, assembly)) {
        cp_assembly_close(assembly);
        return cp_fail_no_memory(error);
    }
    *metadata = cp_assembly_metadata(assembly);
    return CLRPEEK_OK;
}

static cp_status search_folders(struct cp_references *references, const char *name,
                                const struct cp_metadata **metadata, struct clrpeek_error *error)
{
    static const char *const extensions[] = {"dll", "exe"};
    CP_FOR_EACH(folder, &references->folders) {
        for (size_t i = 0; i < CP_COUNT_OF(extensions) && !strchr(name, '/'); i++) {
            char path[PATH_MAX];
            if (snprintf(path, sizeof(path), "%s/%s.%s", folder->path, name, extensions[i]) >=
                (int)sizeof(path))
                continue;
            cp_status status = open_file(references, folder, path, metadata, error);
            if (status != CLRPEEK_NOT_FOUND)
                return status;
        }
    }
    return cp_fail(error, CLRPEEK_NOT_FOUND, "the assembly %s was not found%s", name,
                   references->advice ? references->advice : "");
}

static bool has_version(const struct cp_metadata *assembly, const struct cp_metadata *from,
                        uint32_t row)
{
    for (int part = 0; part <= CP_COLUMN_ASSEMBLY_REVISION - CP_COLUMN_ASSEMBLY_MAJOR; part++) {
        if (cp_metadata_cell(assembly, CP_COLUMN_ASSEMBLY_MAJOR + part, 1) !=
            cp_metadata_cell(from, CP_COLUMN_ASSEMBLY_REF_MAJOR + part, row))
            return false;
    }
    return true;
}

/* Builds and revisions keep an assembly's API. */
static cp_status check_age(struct cp_references *references, const struct cp_metadata *assembly,
                           const struct cp_metadata *from, uint32_t row,
                           struct clrpeek_error *error)
{
    uint32_t major = cp_metadata_cell(assembly, CP_COLUMN_ASSEMBLY_MAJOR, 1);
    uint32_t minor = cp_metadata_cell(assembly, CP_COLUMN_ASSEMBLY_MINOR, 1);
    uint32_t wanted_major = cp_metadata_cell(from, CP_COLUMN_ASSEMBLY_REF_MAJOR, row);
    uint32_t wanted_minor = cp_metadata_cell(from, CP_COLUMN_ASSEMBLY_REF_MINOR, row);
    if (major > wanted_major || (major == wanted_major && minor >= wanted_minor))
        return CLRPEEK_OK;
    references->has_refused = true;
    return cp_fail(error, CLRPEEK_NOT_FOUND,
                   "version %u.%u of the assembly %s was not found, only %u.%u", wanted_major,
                   wanted_minor, cp_metadata_assembly_name(assembly), major, minor);
}

static const struct known_assembly *find_known(const struct cp_references *references,
                                               const char *name, const struct cp_metadata *from,
                                               uint32_t row)
{
    const struct known_assembly *first = NULL, *exact = NULL;
    for (const struct known_assembly *known = cp_map_get(&references->by_name, hash_of_name(name));
         known; known = known->next) {
        if (strcasecmp(known->name, name) != 0)
            continue;
        first = known;
        if (known->metadata && has_version(known->metadata, from, row))
            exact = known;
    }
    return exact ? exact : first;
}

static const struct known_assembly *load(struct cp_references *references, const char *name)
{
    const struct cp_metadata *metadata = NULL;
    struct clrpeek_error failure;
    cp_status status = search_folders(references, name, &metadata, &failure);
    struct clrpeek_error *kept =
        status ? cp_arena_copy(&references->arena, &failure, sizeof(failure)) : NULL;
    struct known_assembly *known = status && !kept ? NULL : remember(references, name, metadata);
    if (known)
        known->failure = kept;
    return known;
}

/* `reference` is an AssemblyRef of `from`. */
static cp_status resolve_assembly(struct cp_references *references, const struct cp_metadata *from,
                                  uint32_t reference, const struct cp_metadata **assembly,
                                  struct clrpeek_error *error)
{
    if (cp_token_table(reference) != CP_TABLE_ASSEMBLY_REF)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "assemblies of several modules are not read");
    uint32_t row = cp_token_row(reference);
    const char *name = cp_metadata_cell_string(from, CP_COLUMN_ASSEMBLY_REF_NAME, row);
    const struct known_assembly *known = find_known(references, name, from, row);
    if (!known)
        known = load(references, name);
    if (!known)
        return cp_fail_no_memory(error);
    if (known->failure)
        return cp_fail(error, known->failure->status, "%s", known->failure->message);
    *assembly = known->metadata;
    return references->refuses_older ? check_age(references, *assembly, from, row, error)
                                     : CLRPEEK_OK;
}

static uint64_t hash_of_type(struct type_key key)
{
    uint64_t parts[] = {key.enclosing,
                        cp_hash_bytes(key.name_space, strnlen(key.name_space, NAME_MAX)),
                        cp_hash_bytes(key.name, strnlen(key.name, NAME_MAX))};
    return cp_hash_bytes(parts, sizeof(parts));
}

static bool index_type(struct cp_references *references, struct cp_map *index, struct type_key key,
                       uint32_t token)
{
    uint64_t hash = hash_of_type(key);
    struct indexed_type entry = {key, token, cp_map_get(index, hash)};
    void *kept = cp_arena_copy(&references->arena, &entry, sizeof(entry));
    return kept && cp_map_put(index, hash, kept);
}

static void free_index(void *index)
{
    cp_map_deinit(index);
}

/* Definitions go in last, so that they are found before forwarders. */
static struct cp_map *make_index(struct cp_references *references,
                                 const struct cp_metadata *metadata)
{
    struct cp_map *index = cp_arena_new(&references->arena, struct cp_map, 1);
    bool whole = index && cp_arena_defer(&references->arena, free_index, index);
    for (uint32_t row = cp_metadata_row_count(metadata, CP_TABLE_EXPORTED_TYPE); row && whole;
         row--) {
        struct type_key key = {
            0, cp_metadata_cell_string(metadata, CP_COLUMN_EXPORTED_TYPE_NAMESPACE, row),
            cp_metadata_cell_string(metadata, CP_COLUMN_EXPORTED_TYPE_NAME, row)};
        uint32_t home =
            cp_metadata_cell_token(metadata, CP_COLUMN_EXPORTED_TYPE_IMPLEMENTATION, row);
        if (cp_token_table(home) != CP_TABLE_EXPORTED_TYPE)
            whole = index_type(references, index, key, cp_token(CP_TABLE_EXPORTED_TYPE, row));
    }
    for (uint32_t row = cp_metadata_row_count(metadata, CP_TABLE_TYPE_DEF); row && whole; row--) {
        uint32_t type = cp_token(CP_TABLE_TYPE_DEF, row);
        struct type_key key = {cp_metadata_enclosing_type(metadata, type),
                               cp_metadata_type_namespace(metadata, type),
                               cp_metadata_type_name(metadata, type)};
        whole = index_type(references, index, key, type);
    }
    return whole && cp_map_put(&references->type_indexes, (uintptr_t)metadata, index) ? index
                                                                                      : NULL;
}

static cp_status look_up(struct cp_references *references, const struct cp_metadata *metadata,
                         struct type_key key, uint32_t *token, struct clrpeek_error *error)
{
    const struct cp_map *index = cp_map_get(&references->type_indexes, (uintptr_t)metadata);
    if (!index)
        index = make_index(references, metadata);
    if (!index)
        return cp_fail_no_memory(error);
    for (const struct indexed_type *type = cp_map_get(index, hash_of_type(key)); type;
         type = type->next) {
        *token = type->token;
        if (type->key.enclosing == key.enclosing && strcmp(type->key.name, key.name) == 0 &&
            strcmp(type->key.name_space, key.name_space) == 0)
            return CLRPEEK_OK;
    }
    return cp_fail(error, CLRPEEK_NOT_FOUND, "%s has no type %s%s%s",
                   cp_metadata_module_name(metadata), key.name_space, *key.name_space ? "." : "",
                   key.name);
}

static cp_status follow(struct cp_references *references, const struct cp_metadata *assembly,
                        struct type_key key, struct cp_definition *definition,
                        struct clrpeek_error *error)
{
    for (unsigned hops = 0; hops < HOPS_MAX; hops++) {
        uint32_t token = 0;
        cp_status status = look_up(references, assembly, key, &token, error);
        if (status)
            return status;
        if (cp_token_table(token) == CP_TABLE_TYPE_DEF) {
            *definition = (struct cp_definition){assembly, token};
            return CLRPEEK_OK;
        }
        uint32_t home = cp_metadata_cell_token(assembly, CP_COLUMN_EXPORTED_TYPE_IMPLEMENTATION,
                                               cp_token_row(token));
        status = resolve_assembly(references, assembly, home, &assembly, error);
        if (status)
            return status;
    }
    return cp_fail(error, CLRPEEK_CORRUPT, "the type %s is forwarded in a circle", key.name);
}

cp_status cp_references_find_type(struct cp_references *references,
                                  const struct cp_metadata *assembly, const char *name_space,
                                  const char *name, struct cp_definition *definition,
                                  struct clrpeek_error *error)
{
    return follow(references, assembly, (struct type_key){0, name_space, name}, definition, error);
}

static cp_status resolve_type(struct cp_references *references, const struct cp_metadata *from,
                              uint32_t type, unsigned depth, struct cp_definition *definition,
                              struct clrpeek_error *error)
{
    enum cp_table table = cp_token_table(type);
    if (depth == HOPS_MAX || !cp_metadata_has(from, type) ||
        (table != CP_TABLE_TYPE_DEF && table != CP_TABLE_TYPE_REF))
        return cp_fail(error, CLRPEEK_CORRUPT, "%s has a damaged reference to a type",
                       cp_metadata_module_name(from));
    if (table == CP_TABLE_TYPE_DEF) {
        *definition = (struct cp_definition){from, type};
        return CLRPEEK_OK;
    }

    uint32_t scope = cp_metadata_cell_token(from, CP_COLUMN_TYPE_REF_SCOPE, cp_token_row(type));
    struct cp_definition outer = {from, 0};
    cp_status status = CLRPEEK_OK;
    if (cp_token_table(scope) == CP_TABLE_TYPE_REF)
        status = resolve_type(references, from, scope, depth + 1, &outer, error);
    else if (cp_token_table(scope) != CP_TABLE_MODULE)
        status = resolve_assembly(references, from, scope, &outer.metadata, error);
    struct type_key key = {outer.token, cp_metadata_type_namespace(from, type),
                           cp_metadata_type_name(from, type)};
    return status ? status : follow(references, outer.metadata, key, definition, error);
}

cp_status cp_references_resolve_type(struct cp_references *references,
                                     const struct cp_metadata *from, uint32_t type,
                                     struct cp_definition *definition, struct clrpeek_error *error)
{
    return resolve_type(references, from, type, 0, definition, error);
}

uint32_t cp_core_reference(const struct cp_metadata *from)
{
    static const char *const names[] = {"System.Private.CoreLib", "System.Runtime", "netstandard",
                                        "mscorlib"};
    uint32_t count = cp_metadata_row_count(from, CP_TABLE_ASSEMBLY_REF);
    for (size_t i = 0; i < CP_COUNT_OF(names); i++) {
        for (uint32_t row = 1; row <= count; row++) {
            if (!strcmp(cp_metadata_cell_string(from, CP_COLUMN_ASSEMBLY_REF_NAME, row), names[i]))
                return cp_token(CP_TABLE_ASSEMBLY_REF, row);
        }
    }
    return 0;
}

cp_status cp_references_core_library(struct cp_references *references,
                                     const struct cp_metadata *from,
                                     const struct cp_metadata **core, struct clrpeek_error *error)
{
    uint32_t reference = cp_core_reference(from);
    cp_status status =
        reference ? resolve_assembly(references, from, reference, &from, error) : CLRPEEK_OK;
    struct cp_definition object;
    if (!status)
        status = cp_references_find_type(references, from, "System", "Object", &object, error);
    if (!status)
        *core = object.metadata;
    return status;
}
