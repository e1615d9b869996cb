/* PE files that hold a managed module (ECMA-335 II.25), read in place. */
#pragma once

#include "format/metadata.h"

/* An entry of the table of sections, which may be unaligned. */
struct cp_pe_section {
    char name[8];
    uint32_t loaded_size, address, stored_size, file_offset;
    uint32_t relocations, line_numbers;
    uint16_t relocation_count, line_number_count;
    uint32_t characteristics;
};

struct cp_pe_headers {
    struct cp_span all, optional, sections;
    uint32_t stamp; /* the time of the build, a hash of its output, or zero */
    uint32_t image_size;
    uint64_t preferred_base; /* what stored addresses assume; 0 unless it is a 64-bit image */
};

/* Needs only the start of an image. `file` is the copy that `bytes` are part of, or NULL. */
CP_CHECKED cp_status cp_pe_read_headers(struct cp_span bytes, struct cp_file_copy *file,
                                        struct cp_pe_headers *headers, struct clrpeek_error *error);

struct cp_pe {
    struct cp_span bytes;
    struct cp_file_copy *file;
    bool loaded; /* each section lies at its relative address, not at its file offset */
    struct cp_span sections;
    struct cp_span metadata; /* not yet loaded from `file` */
    struct cp_span debug_directory;
    struct cp_span cli_header;
    bool has_entry_point; /* it is a program, not a library */
};

/* The machine field is not checked: metadata is alike on all, and ReadyToRun images disguise it
 * with a value for their operating system. */
CP_CHECKED cp_status cp_pe_init(struct cp_pe *pe, struct cp_span bytes, struct cp_file_copy *file,
                                bool loaded, struct clrpeek_error *error);

/* The bytes from a relative address to the end of its section, not yet loaded from `file`. `data`
 * is NULL if there are none. */
struct cp_span cp_pe_from(const struct cp_pe *pe, uint32_t address);

/* What the debug directory says of the module's PDB. */
struct cp_pe_symbols {
    const char *path; /* where the compiler wrote it; NULL if the image names no PDB */
    uint8_t id[CP_PDB_ID_SIZE];
    bool is_portable;
    const uint8_t *sha256;   /* of the PDB, or NULL */
    struct cp_span embedded; /* the entry for cp_pdb_inflate */
};

struct cp_pe_symbols cp_pe_symbols(const struct cp_pe *pe);

/* The part of a stored file, not yet loaded, that holds the records which name its PDBs. */
struct cp_span cp_pe_codeview_records(const struct cp_pe *pe);

/* False for a stored file that ends before one of its sections does. */
bool cp_pe_is_whole(const struct cp_pe *pe);
