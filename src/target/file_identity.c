#include "target/file_identity.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "format/pe.h"
#include "target/file_traits.h"

struct cp_build_id_text cp_build_id_text(const uint8_t *id, size_t size)
{
    struct cp_build_id_text text = {""};
    for (size_t i = 0; i < size && size <= CP_BUILD_ID_MAX; i++)
        snprintf(text.hex + 2 * i, sizeof("00"), "%02x", id[i]);
    return text;
}

struct cp_file_identity cp_file_identity_of(struct cp_span bytes, struct cp_file_copy *copy)
{
    static const uint8_t LOST[CP_GUID_SIZE];
    struct cp_file_traits traits = cp_file_traits_of(bytes, copy);
    struct cp_file_identity identity = {
        .is_module = traits.is_module,
        .build_id = cp_build_id_text(traits.build_id.data, traits.build_id.size)};
    if (traits.mvid.data && memcmp(traits.mvid.data, LOST, CP_GUID_SIZE) != 0)
        identity.mvid = cp_guid_text(traits.mvid.data);
    struct cp_pe_headers headers;
    if (cp_pe_read_headers(bytes, copy, &headers, NULL) == CLRPEEK_OK) {
        identity.is_module = true;
        identity.stamp = headers.stamp;
        identity.image_size = headers.image_size;
    }
    return identity;
}

struct cp_symbol_key cp_file_identity_key(const struct cp_file_identity *identity, const char *path)
{
    const char *name = cp_path_file_name(path);
    /* Mono's compiler leaves the stamp at zero. The MVID then tells whether the file is right. */
    if (identity->image_size && (identity->stamp || *identity->mvid.digits))
        return cp_pe_key(name, identity->stamp, identity->image_size);
    return cp_elf_key(name, identity->build_id.hex);
}

struct cp_file_identity_text cp_file_identity_text(const struct cp_file_identity *identity)
{
    struct cp_file_identity_text result = {""};
    char *text = result.text;
    if (*identity->build_id.hex)
        snprintf(text, sizeof(result), " (build id %s)", identity->build_id.hex);
    else if (*identity->mvid.digits)
        snprintf(text, sizeof(result), " (MVID %s)", identity->mvid.digits);
    else if (identity->stamp)
        snprintf(text, sizeof(result), " (PE stamp %08" PRIx32 ", image size %" PRIu32 ")",
                 identity->stamp, identity->image_size);
    else if (identity->size)
        snprintf(text, sizeof(result), " (%" PRIu64 " bytes)", identity->size);
    else if (identity->image_size)
        snprintf(text, sizeof(result), " (image size %" PRIu32 ")", identity->image_size);
    return result;
}
