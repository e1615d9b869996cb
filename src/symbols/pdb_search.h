/* Finding the one symbol file, a portable PDB or an mdb, that belongs to an image. */
#pragma once

#include "format/mdb.h"
#include "format/pe.h"
#include "symbols/symbol_search.h"

struct cp_found_pdb {
    enum cp_symbol_state state;
    struct cp_metadata tables; /* empty unless a PDB is loaded */
    struct cp_mdb mdb;         /* empty unless an mdb is */
    /* For the first that was rejected; room for a path and an error's message. */
    char reason[2 * sizeof(((struct clrpeek_error *)NULL)->message)];
    struct cp_file_copy *file; /* NULL for an embedded PDB */
    bool is_from_store;
    struct cp_arena arena;
};

/* Looks inside the image, beside it, in each folder, and then in the stores. `found` starts zeroed.
 * `image_path` and `search` may be NULL. */
void cp_pdb_search(struct cp_found_pdb *found, const struct cp_pe *image,
                   const struct cp_metadata *metadata, const char *image_path,
                   const struct cp_symbol_search *search);

void cp_found_pdb_deinit(struct cp_found_pdb *found);
