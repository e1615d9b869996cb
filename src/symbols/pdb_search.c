#include "symbols/pdb_search.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "format/guid.h"
#include "format/pdb.h"

struct hunt {
    struct cp_found_pdb *found;
    struct cp_pe_symbols wanted;
    struct cp_span mvid;
    bool wants_mdb;
    const struct cp_symbol_search *search;
};

enum machine {
    ON_TARGET,
    ON_HOST
};

void cp_found_pdb_deinit(struct cp_found_pdb *found)
{
    found->tables = (struct cp_metadata){0};
    found->mdb = (struct cp_mdb){0};
    cp_file_copy_close(&found->file);
    cp_arena_deinit(&found->arena);
}

static bool is_of_this_build(const struct hunt *hunt)
{
    if (hunt->wants_mdb)
        return memcmp(hunt->found->mdb.mvid.data, hunt->mvid.data, CP_GUID_SIZE) == 0;
    /* Only an embedded PDB gets here without an id to match. */
    return !hunt->wanted.path ||
           memcmp(hunt->found->tables.pdb_id.data, hunt->wanted.id, CP_PDB_ID_SIZE) == 0;
}

static cp_status load(struct hunt *hunt, struct cp_span bytes, struct clrpeek_error *error)
{
    struct cp_found_pdb *found = hunt->found;
    cp_status status = hunt->wants_mdb
                           ? cp_mdb_init(&found->mdb, cp_file_load(found->file, bytes), error)
                           : cp_pdb_init(&found->tables, bytes, found->file, &found->arena, error);
    if (cp_file_copy_has_failed(found->file))
        return cp_fail(error, CLRPEEK_CHANGED, "it changed while it was being read");
    if (status)
        return status;
    if (!is_of_this_build(hunt))
        return cp_fail(error, CLRPEEK_CORRUPT, "it belongs to another build of the assembly");
    found->state = CP_SYMBOLS_LOADED;
    return CLRPEEK_OK;
}

static void reject(struct cp_found_pdb *found, const char *what, const struct clrpeek_error *error)
{
    enum {
        PATH_SHOWN = 400
    };
    cp_found_pdb_deinit(found);
    if (found->state == CP_SYMBOLS_ABSENT)
        snprintf(found->reason, sizeof(found->reason), "%.*s was not used: %s", PATH_SHOWN, what,
                 error->message);
    found->state = CP_SYMBOLS_REJECTED;
}

static void try_embedded(struct hunt *hunt)
{
    struct clrpeek_error error;
    struct cp_span bytes;
    if (cp_pdb_inflate(hunt->wanted.embedded, &hunt->found->arena, &bytes, &error) ||
        load(hunt, bytes, &error))
        reject(hunt->found, "the embedded PDB", &error);
}

/* Leaves `path` empty, ready for the next one. */
static void try_file(struct hunt *hunt, enum machine machine, struct cp_text *path)
{
    struct cp_found_pdb *found = hunt->found;
    if (found->state != CP_SYMBOLS_LOADED && !path->failed) {
        struct clrpeek_error error = {0};
        int fd;
        cp_status status =
            machine == ON_HOST
                ? cp_file_open(AT_FDCWD, path->data, &fd, &error)
                : hunt->search->open_target_path(hunt->search->context, path->data, &fd, &error);
        if (!status) {
            CP_AUTO_CLOSE int opened = fd;
            status =
                cp_file_copy_open(opened, path->data, hunt->search->watch, &found->file, &error);
        }
        if (!status)
            status = load(hunt, found->file->bytes, &error);
        if (status && status != CLRPEEK_NOT_FOUND)
            reject(found, path->data, &error);
    }
    cp_text_deinit(path);
}

static void try_beside(struct hunt *hunt, const char *image_path, const char *name)
{
    struct cp_text path = {0};
    cp_text_append_bytes(&path, image_path, (size_t)(cp_path_file_name(image_path) - image_path));
    cp_text_append(&path, name);
    try_file(hunt, ON_TARGET, &path);
}

static void try_folder(struct hunt *hunt, const char *folder, const char *name)
{
    struct cp_text path = {0};
    cp_text_printf(&path, "%s/%s", folder, name);
    try_file(hunt, ON_HOST, &path);

    /* The layout of store-symbols. */
    if (hunt->mvid.data) {
        cp_text_printf(&path, "%s/%s/%s", folder, cp_guid_text(hunt->mvid.data).digits, name);
        try_file(hunt, ON_HOST, &path);
    }
    if (hunt->wants_mdb)
        return;
    struct cp_symbol_key key = cp_portable_pdb_key(name, hunt->wanted.id);
    if (!*key.id)
        return;
    cp_text_printf(&path, "%s/" CP_KEY_FORMAT, folder, CP_KEY_PARTS(&key));
    try_file(hunt, ON_HOST, &path);
}

static void try_name(struct hunt *hunt, const char *image_path, const char *name)
{
    if (!*name || strnlen(name, NAME_MAX + 1) > NAME_MAX)
        return;
    if (image_path && hunt->search->open_target_path)
        try_beside(hunt, image_path, name);
    for (size_t i = 0; i < hunt->search->folder_count; i++)
        try_folder(hunt, hunt->search->folders[i], name);
}

/* The compiler may have run on Windows. */
static const char *built_file_name(const char *path)
{
    const char *name = cp_path_file_name(path);
    const char *backslash = strrchr(name, '\\');
    return backslash ? backslash + 1 : name;
}

static void try_pdb_files(struct hunt *hunt, const char *image_path)
{
    const char *built_name = built_file_name(hunt->wanted.path);
    try_name(hunt, image_path, built_name);
    if (!image_path)
        return;

    /* The assembly and its PDB may have been renamed together. */
    const char *image_name = cp_path_file_name(image_path);
    const char *dot = strrchr(image_name, '.');
    /* Any other file is a single-file program, whose name says nothing of an assembly in it. */
    if (!dot || (strcasecmp(dot, ".dll") != 0 && strcasecmp(dot, ".exe") != 0))
        return;
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_text_append_bytes(&name, image_name, (size_t)(dot - image_name));
    cp_text_append(&name, ".pdb");
    if (!name.failed && strcmp(name.data, built_name) != 0)
        try_name(hunt, image_path, name.data);
}

static void try_mdb_files(struct hunt *hunt, const char *image_path, const char *image_name)
{
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_text_printf(&name, "%s.mdb", built_file_name(image_name));
    hunt->wants_mdb = true;
    if (!name.failed)
        try_name(hunt, image_path, name.data);
}

static const char *refuse_pdb(void *context, struct cp_file_copy *file,
                              CP_UNUSED bool is_of_runtime)
{
    const struct hunt *hunt = context;
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    struct cp_metadata tables;
    if (cp_pdb_init(&tables, file->bytes, file, &arena, NULL))
        return "is not a whole portable PDB";
    return memcmp(tables.pdb_id.data, hunt->wanted.id, CP_PDB_ID_SIZE) == 0 ? NULL
                                                                            : "is another build's";
}

static void try_stores(struct hunt *hunt, const char *image_path)
{
    struct cp_found_pdb *found = hunt->found;
    if (found->state == CP_SYMBOLS_LOADED || !hunt->search->find_in_stores)
        return;
    const char *name = built_file_name(hunt->wanted.path);
    struct cp_wanted_file wanted = {.name = name,
                                    .key = cp_portable_pdb_key(name, hunt->wanted.id),
                                    .is_pdb = true,
                                    .pdb_sha256 = hunt->wanted.sha256,
                                    .refuse = refuse_pdb,
                                    .context = hunt};
    found->file = hunt->search->find_in_stores(hunt->search->context, &wanted, image_path);
    if (!found->file)
        return;
    hunt->wants_mdb = false;
    found->is_from_store = true;
    struct clrpeek_error error;
    if (load(hunt, found->file->bytes, &error))
        reject(found, name, &error);
}

void cp_pdb_search(struct cp_found_pdb *found, const struct cp_pe *image,
                   const struct cp_metadata *metadata, const char *image_path,
                   const struct cp_symbol_search *search)
{
    struct hunt hunt = {.found = found,
                        .wanted = cp_pe_symbols(image),
                        .mvid = cp_metadata_mvid(metadata),
                        .search = search};
    found->state = CP_SYMBOLS_ABSENT;
    if (hunt.wanted.embedded.data)
        try_embedded(&hunt);
    /* With no id to match, no file could be trusted. */
    if (search && hunt.wanted.path)
        try_pdb_files(&hunt, image_path);
    if (search && hunt.mvid.data)
        try_mdb_files(&hunt, image_path,
                      image_path ? image_path : cp_metadata_module_name(metadata));
    if (search && hunt.wanted.is_portable)
        try_stores(&hunt, image_path);
}
