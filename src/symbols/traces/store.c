#include "symbols/traces/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include "base/allocation.h"
#include "base/file.h"

bool cp_has_extension(const char *name, const char *extension)
{
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool cp_is_assembly_name(const char *name)
{
    return cp_has_extension(name, ".dll") || cp_has_extension(name, ".exe");
}

bool cp_is_msym_of(const struct cp_stored_file *msym, const struct cp_stored_file *module)
{
    return msym->is_msym && cp_starts_with(msym->name, module->name) &&
           strcmp(msym->name + strlen(module->name), ".msym") == 0;
}

static bool is_id(const char *name)
{
    return strspn(name, "0123456789abcdef") == CP_GUID_DIGITS && !name[CP_GUID_DIGITS];
}

static cp_status open_beside(CP_UNUSED void *context, const char *path, int *fd,
                             struct clrpeek_error *error)
{
    return cp_file_open(AT_FDCWD, path, fd, error);
}

/* Zeroed for a file that is not there. */
static struct stat describe(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info : (struct stat){0};
}

void cp_store_init(struct cp_store *store, const char *path)
{
    *store = (struct cp_store){
        .path = path,
        .search = {.folders = &store->path,
                   .folder_count = 1,
                   .open_target_path = open_beside,
                   .watch = &store->watch},
        .info = describe(path),
    };
}

void cp_store_deinit(struct cp_store *store)
{
    cp_arena_deinit(&store->arena);
    cp_map_deinit(&store->folders);
    cp_vector_deinit(&store->all);
    cp_vector_deinit(&store->loaded);
    cp_file_watch_deinit(&store->watch);
}

static void free_folder(void *data)
{
    struct cp_store_folder *folder = data;
    CP_FOR_EACH(each, &folder->files) {
        struct cp_stored_file *file = *each;
        cp_type_index_deinit(&file->types);
        cp_assembly_close(file->assembly);
        cp_msym_deinit(&file->msym);
        cp_file_copy_close(&file->copy);
    }
    cp_vector_deinit(&folder->files);
    cp_vector_deinit(&folder->ids);
}

static bool add_entry(struct cp_store *store, struct cp_store_folder *folder, const char *path,
                      const char *name)
{
    if (is_id(name)) {
        const char *id = cp_arena_strdup(&store->arena, name);
        return id && cp_vector_push(&folder->ids, id);
    }
    bool is_msym = cp_has_extension(name, ".msym");
    if (!is_msym && !cp_is_assembly_name(name))
        return true;
    struct cp_stored_file *file = cp_arena_new(&store->arena, struct cp_stored_file, 1);
    if (!file || !(file->path = cp_arena_printf(&store->arena, "%s/%s", path, name)))
        return false;
    file->name = cp_path_file_name(file->path);
    file->folder = folder;
    file->is_msym = is_msym;
    return cp_vector_push(&folder->files, file);
}

const struct cp_store_folder *cp_store_folder(struct cp_store *store, const char *id)
{
    uint64_t key = cp_hash_bytes(id, strlen(id));
    struct cp_store_folder *folder = cp_map_get(&store->folders, key);
    if (folder)
        return folder;

    CP_WATCH_FOR_ENOMEM();
    CP_AUTO_TEXT struct cp_text path = {0};
    cp_text_printf(&path, "%s%s%s", store->path, *id ? "/" : "", id);
    CP_AUTO_FREE struct dirent **entries = NULL;
    int count = path.failed ? -1 : scandir(path.data, &entries, NULL, alphasort);
    if (count < 0)
        return NULL;

    folder = cp_arena_new(&store->arena, struct cp_store_folder, 1);
    bool kept = folder && cp_arena_defer(&store->arena, free_folder, folder) &&
                cp_map_put(&store->folders, key, folder);
    for (int i = 0; i < count; i++) {
        kept = kept && add_entry(store, folder, path.data, entries[i]->d_name);
        free(entries[i]);
    }
    store->out_of_memory |= !kept;
    errno = kept ? 0 : ENOMEM;
    return kept ? folder : NULL;
}

static void add_to_all(struct cp_store *store, const struct cp_store_folder *folder)
{
    for (size_t i = 0; folder && i < folder->files.count; i++)
        store->out_of_memory |= !cp_vector_push(&store->all, folder->files.items[i]);
}

const cp_stored_files *cp_store_all(struct cp_store *store)
{
    if (!store->all_listed) {
        const struct cp_store_folder *root = cp_store_folder(store, "");
        add_to_all(store, root);
        for (size_t i = 0; root && i < root->ids.count; i++)
            add_to_all(store, cp_store_folder(store, root->ids.items[i]));
    }
    store->all_listed = true;
    return &store->all;
}

static cp_status load(struct cp_store *store, struct cp_stored_file *file,
                      struct clrpeek_error *error)
{
    CP_AUTO_CLOSE int fd = -1;
    cp_status status = cp_file_open(AT_FDCWD, file->path, &fd, error);
    if (!status)
        status = cp_file_copy_open(fd, file->path, &store->watch, &file->copy, error);
    if (status)
        return status;
    if (file->is_msym)
        return cp_msym_init(&file->msym, cp_file_load(file->copy, file->copy->bytes), error);

    status =
        cp_assembly_open_file(file->copy, 0, file->path, &store->search, &file->assembly, error);
    if (status)
        return status;
    file->types.metadata = cp_assembly_metadata(file->assembly);
    struct cp_span mvid = cp_metadata_mvid(file->types.metadata);
    if (!mvid.data)
        return cp_fail(error, CLRPEEK_CORRUPT, "it has no module id");
    file->mvid = cp_guid_text(mvid.data);
    return CLRPEEK_OK;
}

bool cp_store_load(struct cp_store *store, struct cp_stored_file *file)
{
    if (file->tried)
        return !file->damage;
    file->tried = true;
    file->info = describe(file->path);
    store->out_of_memory |= !cp_vector_push(&store->loaded, file);
    struct clrpeek_error error;
    file->status = load(store, file, &error);
    if (file->status) {
        const char *message = cp_arena_strdup(&store->arena, error.message);
        file->damage = message ? message : "out of memory";
    }
    return !file->damage;
}

static struct cp_stored_file *find_build_in(struct cp_store *store, const char *id,
                                            const char *mvid)
{
    const struct cp_store_folder *folder = cp_store_folder(store, id);
    for (size_t i = 0; folder && i < folder->files.count; i++) {
        struct cp_stored_file *file = folder->files.items[i];
        if (!file->is_msym && cp_store_load(store, file) && strcmp(file->mvid.digits, mvid) == 0)
            return file;
    }
    return NULL;
}

struct cp_stored_file *cp_store_find_build(struct cp_store *store, const char *mvid)
{
    struct cp_stored_file *stored = find_build_in(store, mvid, mvid);
    return stored ? stored : find_build_in(store, "", mvid);
}

static bool has_changed(const char *path, const struct stat *then)
{
    struct stat now = describe(path);
    return now.st_ino != then->st_ino || now.st_size != then->st_size ||
           now.st_nlink != then->st_nlink || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

bool cp_store_listing_changed(const struct cp_store *store)
{
    return has_changed(store->path, &store->info);
}

bool cp_store_files_changed(const struct cp_store *store)
{
    CP_FOR_EACH(file, &store->loaded) {
        if (has_changed((*file)->path, &(*file)->info))
            return true;
    }
    return false;
}
