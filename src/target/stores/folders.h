/* The folders of this machine that may hold a copy of a core's file.
 *
 * A place is the root of an installation of .NET, the prefix of one of Mono, or a NuGet cache. None
 * is walked. Runtimes lie at known depths, and of the packages only the list of names is read, to
 * choose those that are named like the file. Only `cpu` need be set, and each list is made when
 * it is first needed. */
#pragma once

#include "arch/cpu.h"
#include "base/arena.h"
#include "base/vector.h"

struct cp_runtime_folder {
    const char *path;
    /* Equal for the folders of one version of .NET, for one C library, in one place; or NULL. */
    const char *release;
    bool is_of_runtime; /* the caller's to set */
};

typedef CP_VECTOR(struct cp_runtime_folder) cp_runtime_folders;

struct cp_folders {
    const struct cp_cpu *cpu; /* of the core */
    const char *cache;
    CP_VECTOR(const char *) places;
    cp_runtime_folders runtime_folders;
    CP_VECTOR(const char *) packages;
    bool has_places, has_runtime_folders, has_packages;
    struct cp_arena arena;
};

/* The folder that dotnet-symbol uses, unless CLRPEEK_SYMBOL_CACHE names another. NULL without HOME.
 */
const char *cp_folders_symbol_cache(struct cp_folders *folders);

cp_runtime_folders *cp_folders_of_runtimes(struct cp_folders *folders);

/* Visits the folders of packages, and of Mono's assembly cache, that may have a file of this name,
 * until `visit` returns true. */
void cp_folders_visit_packages(struct cp_folders *folders, const char *name,
                               bool (*visit)(void *context, const char *folder), void *context);

void cp_folders_deinit(struct cp_folders *folders);
