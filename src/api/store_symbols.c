#include <clrpeek/traces.h>
#include <libgen.h>

#include "api/options.h"
#include "base/file.h"
#include "symbols/traces/store_writer.h"

struct listing {
    struct clrpeek_stored_assemblies public;
    CP_VECTOR(const struct clrpeek_stored_assembly *) assemblies;
    struct cp_arena arena;
};

/* Native libraries are named .dll too, and not all of them are PE images. */
static bool is_no_assembly(const struct cp_stored_file *file)
{
    return file->status == CLRPEEK_UNSUPPORTED || (file->copy && file->copy->bytes.size >= 2 &&
                                                   memcmp(file->copy->bytes.data, "MZ", 2) != 0);
}

/* What is checked and stored is our copy, so all of it is loaded first. */
static bool load_whole(struct cp_stored_file *file)
{
    bool is_mdb;
    cp_assembly_symbol_file(file->assembly, &is_mdb);
    return cp_file_load(file->copy, file->copy->bytes).data;
}

/* Gives why the file may not be stored, or NULL. */
static const char *judge(struct cp_store *source, struct cp_stored_file *file, uint32_t *outcome)
{
    *outcome = CLRPEEK_STORE_DAMAGED;
    if (!cp_store_load(source, file)) {
        if (is_no_assembly(file))
            *outcome = CLRPEEK_STORE_NO_SYMBOLS;
        return file->damage;
    }
    const char *problem;
    if (cp_assembly_symbol_state(file->assembly, &problem) == CP_SYMBOLS_ABSENT) {
        *outcome = CLRPEEK_STORE_NO_SYMBOLS;
        return "no PDB or mdb is beside it";
    }
    if (!problem && !load_whole(file))
        problem = "it changed while it was being read";
    if (!problem)
        problem = cp_assembly_find_damage(file->assembly);
    if (!problem)
        *outcome = CLRPEEK_STORE_STORED;
    return problem;
}

/* Versions of Mono that print no MVID write an assembly's msym beside it. */
static const struct cp_stored_file *sound_msym_beside(struct cp_store *source,
                                                      const struct cp_stored_file *module)
{
    CP_FOR_EACH(file, &module->folder->files) {
        if (cp_is_msym_of(*file, module) && cp_store_load(source, *file))
            return *file;
    }
    return NULL;
}

static cp_status add(struct listing *list, const char *store, struct cp_store *source,
                     struct cp_stored_file *file, struct clrpeek_error *error)
{
    struct clrpeek_stored_assembly *record =
        cp_arena_new(&list->arena, struct clrpeek_stored_assembly, 1);
    if (!record || !cp_vector_push(&list->assemblies, record))
        return cp_fail_no_memory(error);
    const char *problem = judge(source, file, &record->outcome);
    const struct cp_stored_file *msym = problem ? NULL : sound_msym_beside(source, file);
    cp_status status = cp_file_watch_check(&source->watch, error);
    if (status)
        return status;
    if (!(record->path = cp_arena_strdup(&list->arena, file->path)) ||
        (problem && !(record->problem = cp_arena_strdup(&list->arena, problem))) ||
        (!file->damage && !(record->mvid = cp_arena_strdup(&list->arena, file->mvid.digits))))
        return cp_fail_no_memory(error);
    return problem ? CLRPEEK_OK : cp_store_add(store, file, msym, error);
}

/* `only` is the name of one assembly in the folder, or NULL for all. */
static cp_status add_folder(struct listing *list, const char *store, const char *path,
                            const char *only, struct clrpeek_error *error)
{
    CP_CLEANUP(cp_store_deinit) struct cp_store source;
    cp_store_init(&source, path);
    const struct cp_store_folder *folder = cp_store_folder(&source, "");
    if (!folder)
        return cp_fail_errno(error, "cannot read %s", path);
    CP_FOR_EACH(file, &folder->files) {
        if ((*file)->is_msym || (only && strcmp((*file)->name, only) != 0))
            continue;
        cp_status status = add(list, store, &source, *file, error);
        if (status)
            return status;
    }
    return CLRPEEK_OK;
}

static cp_status add_source(struct listing *list, const char *store, const char *source,
                            struct clrpeek_error *error)
{
    struct stat info;
    if (stat(source, &info) != 0)
        return cp_fail_errno(error, "cannot read %s", source);
    if (S_ISDIR(info.st_mode))
        return add_folder(list, store, source, NULL, error);
    if (!cp_is_assembly_name(source))
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "%s is not a folder, a .dll or an .exe", source);
    char *copy = cp_arena_strdup(&list->arena, source);
    return copy ? add_folder(list, store, dirname(copy), cp_path_file_name(source), error)
                : cp_fail_no_memory(error);
}

enum clrpeek_status clrpeek_store_add(const char *store, const char *source,
                                      const struct clrpeek_store_options *options,
                                      const struct clrpeek_stored_assemblies **assemblies,
                                      struct clrpeek_error *error)
{
    struct clrpeek_store_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    struct listing *list = calloc(1, sizeof(*list));
    if (!list)
        return cp_fail_no_memory(error);
    status = add_source(list, *store ? store : ".", source, error);
    if (status) {
        clrpeek_stored_assemblies_free(&list->public);
        return status;
    }
    list->public =
        (struct clrpeek_stored_assemblies){list->assemblies.items, list->assemblies.count};
    *assemblies = &list->public;
    return CLRPEEK_OK;
}

void clrpeek_stored_assemblies_free(const struct clrpeek_stored_assemblies *assemblies)
{
    if (!assemblies)
        return;
    struct listing *list = CP_CONTAINER_OF(assemblies, struct listing, public);
    cp_vector_deinit(&list->assemblies);
    cp_arena_deinit(&list->arena);
    free(list);
}
