/* The keys by which symbol servers and their caches file one build of a binary or a PDB. A key is
 * NAME/ID/NAME; see docs/specs/SSQP_Key_Conventions.md in dotnet/symstore. */
#pragma once

#include <limits.h>

#include "base/file_copy.h"

enum {
    CP_KEY_BUILD_ID_DIGITS = 40
};

/* Both parts are empty if the file has no key, as when its name could lead out of a folder. */
struct cp_symbol_key {
    char name[NAME_MAX + 1];
    char id[sizeof("elf-buildid-") + CP_KEY_BUILD_ID_DIGITS];
};

#define CP_KEY_FORMAT "%s/%s/%s"
#define CP_KEY_PARTS(key) (key)->name, (key)->id, (key)->name

/* `build_id` is in lower-case hex. */
struct cp_symbol_key cp_elf_key(const char *name, const char *build_id);
struct cp_symbol_key cp_pe_key(const char *name, uint32_t stamp, uint32_t image_size);
struct cp_symbol_key cp_portable_pdb_key(const char *name, const uint8_t *guid);

/* One build of a file that is not where the target had it. */
struct cp_wanted_file {
    const char *name;
    struct cp_symbol_key key;
    bool is_pdb;
    bool refutes_last;         /* it was found before, and that find has since proved wrong */
    const uint8_t *pdb_sha256; /* as its assembly records it, or NULL */

    /* Why a file is not the one, as a static text; or NULL if it is. `is_of_runtime` says that it
     * lies in an installation of the very runtime that the target ran. */
    const char *(*refuse)(void *context, struct cp_file_copy *file, bool is_of_runtime);
    void *context;
};
