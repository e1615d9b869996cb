/* What the search for an assembly's symbols is given, and how it can end. */
#pragma once

#include "format/symbol_key.h"

/* Where to look for an assembly's symbols, a PDB or an mdb, besides inside it. All is borrowed. */
struct cp_symbol_search {
    const char *const *folders; /* on this machine */
    size_t folder_count;
    /* Opens a file by the target's path for it, to look beside the assembly. */
    cp_status (*open_target_path)(void *context, const char *path, int *fd,
                                  struct clrpeek_error *error);
    void *context;
    struct cp_file_watch *watch; /* as for cp_file_copy_open() */
    /* The last resort for a PDB, or NULL. It gives a file that the caller closes, or NULL.
     * `image_path` may be NULL. */
    struct cp_file_copy *(*find_in_stores)(void *context, const struct cp_wanted_file *wanted,
                                           const char *image_path);
};

enum cp_symbol_state {
    CP_SYMBOLS_LOADED,
    CP_SYMBOLS_ABSENT,   /* none was found */
    CP_SYMBOLS_REJECTED, /* one was found, but is damaged or belongs to another build */
};
