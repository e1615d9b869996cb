#include "target/stores/stores.h"

#include <fcntl.h>

#include "base/allocation.h"
#include "base/file.h"
#include "base/text.h"
#include "target/file_identity.h"
#include "target/stores/folders.h"
#include "target/stores/servers.h"

struct cp_stores {
    struct cp_stores_options options;
    struct cp_file_watch *watch;
    pthread_mutex_t lock;
    struct cp_folders folders;
    bool knows_runtime; /* each folder's `is_of_runtime` is set */
    char runtime_id[];
};

struct search {
    struct cp_stores *stores;
    const struct cp_wanted_file *wanted;
    struct cp_file_copy *found;
};

struct cp_stores *cp_stores_create(const struct cp_stores_options *options,
                                   const struct cp_cpu *cpu, const char *runtime_id,
                                   struct cp_file_watch *watch)
{
    size_t id_size = strlen(runtime_id) + 1;
    struct cp_stores *stores = cp_allocated(malloc(sizeof(*stores) + id_size));
    if (!stores)
        return NULL;
    *stores =
        (struct cp_stores){*options, watch, .folders.cpu = cpu, .lock = PTHREAD_MUTEX_INITIALIZER};
    memcpy(stores->runtime_id, runtime_id, id_size);
    return stores;
}

void cp_stores_destroy(struct cp_stores *stores)
{
    if (!stores)
        return;
    cp_folders_deinit(&stores->folders);
    pthread_mutex_destroy(&stores->lock);
    free(stores);
}

/* NULL if it cannot be read, for any reason. */
static struct cp_file_copy *open_in(struct cp_stores *stores, const char *folder, const char *name)
{
    CP_AUTO_TEXT struct cp_text path = {0};
    cp_text_printf(&path, "%s/%s", folder, name);
    CP_AUTO_CLOSE int fd = -1;
    struct cp_file_copy *file;
    if (path.failed || cp_file_open(AT_FDCWD, path.data, &fd, NULL) ||
        cp_file_copy_open(fd, path.data, stores->watch, &file, NULL))
        return NULL;
    return file;
}

static void try_file(struct search *search, const char *folder, const char *name,
                     bool is_of_runtime)
{
    if (search->found || !folder)
        return;
    const struct cp_wanted_file *wanted = search->wanted;
    search->found = open_in(search->stores, folder, name);
    if (search->found && wanted->refuse(wanted->context, search->found, is_of_runtime))
        cp_file_copy_close(&search->found);
}

static void try_key(struct search *search, const char *folder)
{
    const struct cp_symbol_key *key = &search->wanted->key;
    if (!*key->id)
        return;
    CP_AUTO_TEXT struct cp_text name = {0};
    cp_text_printf(&name, CP_KEY_FORMAT, CP_KEY_PARTS(key));
    if (!name.failed)
        try_file(search, folder, name.data, false);
}

static bool holds_runtime(struct cp_stores *stores, const char *folder)
{
    CP_AUTO_COPY struct cp_file_copy *file = open_in(stores, folder, CP_CORECLR_FILE);
    return file &&
           strcmp(cp_file_identity_of(file->bytes, file).build_id.hex, stores->runtime_id) == 0;
}

static void find_runtime(struct cp_stores *stores, cp_runtime_folders *folders)
{
    if (stores->knows_runtime || !*stores->runtime_id)
        return;
    stores->knows_runtime = true;
    CP_FOR_EACH(folder, folders) {
        if (!folder->release || !holds_runtime(stores, folder->path))
            continue;
        CP_FOR_EACH(other, folders)
            other->is_of_runtime |= other->release && strcmp(other->release, folder->release) == 0;
    }
}

static void try_runtimes(struct search *search)
{
    cp_runtime_folders *folders = cp_folders_of_runtimes(&search->stores->folders);
    find_runtime(search->stores, folders);
    /* The runtime's own folders are the likeliest. */
    for (int is_own = 1; is_own >= 0; is_own--) {
        CP_FOR_EACH(folder, folders) {
            if (folder->is_of_runtime == is_own)
                try_file(search, folder->path, search->wanted->name, is_own);
        }
    }
}

static bool try_package_folder(void *context, const char *folder)
{
    struct search *search = context;
    try_file(search, folder, search->wanted->name, false);
    return search->found;
}

struct cp_file_copy *cp_stores_find(struct cp_stores *stores, const struct cp_wanted_file *wanted,
                                    bool is_framework)
{
    struct search search = {stores, wanted, NULL};
    pthread_mutex_lock(&stores->lock);
    const char *cache = cp_folders_symbol_cache(&stores->folders);
    try_key(&search, cache);
    /* Runtimes come without PDBs, and the search for a PDB has been through the given folders. */
    for (size_t i = 0; !wanted->is_pdb && i < stores->options.folder_count; i++) {
        try_file(&search, stores->options.folders[i], wanted->name, false);
        try_key(&search, stores->options.folders[i]);
    }
    if (!search.found && !wanted->is_pdb)
        try_runtimes(&search);
    if (!search.found && !is_framework)
        cp_folders_visit_packages(&stores->folders, wanted->name, try_package_folder, &search);
    if (!search.found && stores->options.servers &&
        cp_servers_fetch(stores->options.servers, wanted, cache))
        try_key(&search, cache);
    pthread_mutex_unlock(&stores->lock);
    return search.found;
}
