/* A symbol store, read on demand. It has mono-symbolicate's layout:
 *
 *     STORE/MVID/X.dll, beside X.pdb or X.dll.mdb
 *     STORE/AOTID/X.dll.msym
 *
 * Such files in STORE itself count too, so a build's output folder is also a store. */
#pragma once

#include <sys/stat.h>

#include "base/notes.h"
#include "format/guid.h"
#include "format/msym.h"
#include "symbols/assembly.h"
#include "symbols/traces/frame_match.h"

/* An assembly or an msym. */
struct cp_stored_file {
    const char *path, *name;
    const struct cp_store_folder *folder;
    bool is_msym;

    /* What locate.c remembers. */
    uint32_t warnings_given;
    const struct cp_stored_file *original;      /* the file that stands for an assembly's build */
    const struct cp_stored_file *compared_with; /* the last assembly that an msym was tried on */
    bool suits;

    /* From cp_store_load. */
    bool tried;
    cp_status status;
    const char *damage; /* NULL if it is loaded */
    struct stat info;
    struct cp_file_copy *copy;
    struct cp_msym msym;
    struct cp_assembly *assembly;
    struct cp_guid_text mvid;
    struct cp_type_index types;
};

typedef CP_VECTOR(struct cp_stored_file *) cp_stored_files;

struct cp_store_folder {
    cp_stored_files files;       /* by name */
    CP_VECTOR(const char *) ids; /* the subfolders that are named by one */
};

struct cp_store {
    const char *path;
    struct cp_symbol_search search;
    struct cp_file_watch watch;
    struct stat info;
    struct cp_map folders;
    cp_stored_files all, loaded;
    bool all_listed, out_of_memory;
    struct cp_arena arena;
};

/* `path` is borrowed, and need not exist. The store must not move. */
void cp_store_init(struct cp_store *store, const char *path);
void cp_store_deinit(struct cp_store *store);

/* A subfolder, or with "" the store's own. NULL, with errno set, if it cannot be listed. */
const struct cp_store_folder *cp_store_folder(struct cp_store *store, const char *id);

/* The files of the store and of all its subfolders. */
const cp_stored_files *cp_store_all(struct cp_store *store);

/* False, with the file's `damage` set, if it cannot be used. */
bool cp_store_load(struct cp_store *store, struct cp_stored_file *file);

/* The loaded assembly that has this MVID, or NULL. */
struct cp_stored_file *cp_store_find_build(struct cp_store *store, const char *mvid);

/* Whether entries were added to the store or removed, since it was initialized. */
bool cp_store_listing_changed(const struct cp_store *store);

/* Whether a file that is loaded was rewritten or replaced. */
bool cp_store_files_changed(const struct cp_store *store);

/* By their names alone. */
bool cp_is_msym_of(const struct cp_stored_file *msym, const struct cp_stored_file *module);

bool cp_is_assembly_name(const char *name);
bool cp_has_extension(const char *name, const char *extension);
