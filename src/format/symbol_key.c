#include "format/symbol_key.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "format/guid.h"

enum {
    /* dotnet-symbol has no key for a shorter one. */
    BUILD_ID_DIGITS_MIN = 16
};

static bool set_name(struct cp_symbol_key *key, const char *name)
{
    size_t length = strnlen(name, sizeof(key->name));
    if (length == sizeof(key->name) || strspn(name, ".") == length || strpbrk(name, "/\\"))
        return false;
    for (size_t i = 0; i < length; i++) {
        if ((uint8_t)name[i] < ' ')
            return false;
    }
    for (size_t i = 0; i < length; i++)
        key->name[i] = cp_ascii_lower(name[i]);
    return true;
}

struct cp_symbol_key cp_elf_key(const char *name, const char *build_id)
{
    struct cp_symbol_key key = {0};
    size_t digits = strlen(build_id);
    if (digits < BUILD_ID_DIGITS_MIN || digits > CP_KEY_BUILD_ID_DIGITS || !set_name(&key, name))
        return key;
    static const char ZEROS[CP_KEY_BUILD_ID_DIGITS + 1] =
        "0000000000000000000000000000000000000000";
    snprintf(key.id, sizeof(key.id), "elf-buildid-%s%s", build_id, ZEROS + digits);
    return key;
}

struct cp_symbol_key cp_pe_key(const char *name, uint32_t stamp, uint32_t image_size)
{
    struct cp_symbol_key key = {0};
    if (set_name(&key, name))
        snprintf(key.id, sizeof(key.id), "%08" PRIX32 "%" PRIx32, stamp, image_size);
    return key;
}

struct cp_symbol_key cp_portable_pdb_key(const char *name, const uint8_t *guid)
{
    struct cp_symbol_key key = {0};
    if (set_name(&key, name))
        snprintf(key.id, sizeof(key.id), "%sFFFFFFFF", cp_guid_text(guid).digits);
    return key;
}
