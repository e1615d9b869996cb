/* Finding one build of a file away from the path that a core gives for it.
 *
 * A store is any place that keeps such files: the symbol cache, an installed runtime, the NuGet
 * cache and, only if the user names one, a symbol server. Names and keys merely propose candidates.
 * Whoever wants the file judges each by its contents. Nothing is read before the first search, and
 * threads may search at once. */
#pragma once

#include "arch/cpu.h"
#include "format/symbol_key.h"

struct cp_stores;
struct cp_servers;

/* All is borrowed. */
struct cp_stores_options {
    const char *const *folders; /* more, which hold binaries by name or by key */
    size_t folder_count;
    struct cp_servers *servers; /* or NULL */
};

/* `runtime_id` is the build id of the target's libcoreclr.so, or "". NULL if memory runs out. */
struct cp_stores *cp_stores_create(const struct cp_stores_options *options,
                                   const struct cp_cpu *cpu, const char *runtime_id,
                                   struct cp_file_watch *watch);

/* Accepts NULL. */
void cp_stores_destroy(struct cp_stores *stores);

/* Gives the file, which the caller closes, or NULL. A file that `is_framework` is in no package but
 * a runtime pack. */
struct cp_file_copy *cp_stores_find(struct cp_stores *stores, const struct cp_wanted_file *wanted,
                                    bool is_framework);

#define CP_CORECLR_FILE "libcoreclr.so"
