/* Adding a build to a symbol store. */
#pragma once

#include "symbols/traces/store.h"

/* Copies a loaded assembly, its symbol file and `msym`, which may be NULL, into STORE/MVID. Nothing
 * in the store changes until all of them are on disk, and a reader never sees part of a file. */
CP_CHECKED cp_status cp_store_add(const char *store, const struct cp_stored_file *module,
                                  const struct cp_stored_file *msym, struct clrpeek_error *error);
