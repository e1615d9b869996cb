/* What names one build of an ELF or PE file, so that a person can go and find it. */
#pragma once

#include "format/guid.h"
#include "format/symbol_key.h"

enum {
    CP_BUILD_ID_MAX = 64
};

struct cp_build_id_text {
    char hex[2 * CP_BUILD_ID_MAX + 1];
};

/* Empty for an id that is too long. */
struct cp_build_id_text cp_build_id_text(const uint8_t *id, size_t size);

/* Each field is zero or empty if it is unknown. */
struct cp_file_identity {
    bool is_module; /* an ELF program or library, or an assembly */
    struct cp_build_id_text build_id;
    struct cp_guid_text mvid;
    uint32_t stamp, image_size; /* of a PE header */
    uint64_t size;              /* of the file */
};

/* `bytes` may be only the start of the file, and may have zeros for what is lost. They are part of
 * `copy`, unless that is NULL. */
struct cp_file_identity cp_file_identity_of(struct cp_span bytes, struct cp_file_copy *copy);

/* Its key on a symbol server, which is empty if the identity is not enough for one. */
struct cp_symbol_key cp_file_identity_key(const struct cp_file_identity *identity,
                                          const char *path);

struct cp_file_identity_text {
    char text[sizeof(" (build id )") + sizeof(struct cp_build_id_text)];
};

/* The best that is known, to follow a path: " (MVID 5f1c...)", or "". */
struct cp_file_identity_text cp_file_identity_text(const struct cp_file_identity *identity);

/* What a runtime remembers of an assembly, for a core that holds none of the file's bytes. Each
 * field but the first is zero or empty if it is unknown. */
struct cp_assembly_record {
    uint64_t address;
    uint64_t file_size, image_size;
    uint32_t stamp, header_image_size; /* from a copy of its PE headers; only for its key */
    struct cp_range metadata;
    bool has_row_counts;
    uint32_t row_counts[CP_TABLE_CONSTRAINT + 1];
    struct cp_guid_text mvid;

    /* Only for a core that lacks its list of files. */
    const char *path;       /* lasts for the call; not absolute if the assembly has no file */
    uint64_t bundle_offset; /* where it starts in a single-file program, which is then its file */
    bool is_path_lost;
};
