/* One managed module's image, with its metadata and, on demand, its source lines. */
#pragma once

#include "symbols/symbol_search.h"

struct cp_assembly;
struct cp_il_clause;
struct cp_metadata;
struct cp_origins;
struct cp_pe;

enum cp_image_form {
    CP_IMAGE_FILE,     /* a PE file as it is stored */
    CP_IMAGE_LOADED,   /* a PE file with each section at its relative address */
    CP_IMAGE_METADATA, /* metadata alone, as a module made by Reflection.Emit has */
};

/* `bytes` and `search` are borrowed until the assembly closes. `path` is the target's path for the
 * file, or NULL for an assembly that was loaded from bytes. */
CP_CHECKED cp_status cp_assembly_open(struct cp_span bytes, enum cp_image_form form,
                                      const char *path, const struct cp_symbol_search *search,
                                      struct cp_assembly **assembly, struct clrpeek_error *error);

/* The same for the stored PE file at `offset` in `file`, which it holds until it closes. */
CP_CHECKED cp_status cp_assembly_open_file(struct cp_file_copy *file, uint64_t offset,
                                           const char *path, const struct cp_symbol_search *search,
                                           struct cp_assembly **assembly,
                                           struct clrpeek_error *error);

void cp_assembly_close(struct cp_assembly *assembly);

const struct cp_metadata *cp_assembly_metadata(const struct cp_assembly *assembly);
const struct cp_pe *cp_assembly_image(const struct cp_assembly *assembly);

/* The index that naming keeps for an assembly. `metadata` comes from cp_assembly_metadata. */
struct cp_origins *cp_assembly_origins(const struct cp_metadata *metadata);

/* The name in its Module table, such as "Shop.dll". */
const char *cp_assembly_module_name(const struct cp_assembly *assembly);

struct cp_source_line {
    const char *file; /* lasts as long as the assembly */
    uint32_t line;
};

/* The line that the runtime's own StackTrace would give. The first call looks for the PDB. */
bool cp_assembly_find_line(struct cp_assembly *assembly, uint32_t method_token, uint32_t il_offset,
                           struct cp_source_line *found);

/* The first line of a method that has source. */
bool cp_assembly_first_line(struct cp_assembly *assembly, uint32_t method_token,
                            struct cp_source_line *found);

/* Looks for the PDB if that is not yet done. For a rejected one, `*reason` names it and says why.
 */
enum cp_symbol_state cp_assembly_symbol_state(struct cp_assembly *assembly, const char **reason);

/* Whether its PDB came from a cache or a server, where those of all packages are too. */
bool cp_assembly_has_pdb_from_store(struct cp_assembly *assembly);

/* All the bytes of the symbol file in use. `data` is NULL if there is none, it is embedded, or it
 * has changed. */
struct cp_span cp_assembly_symbol_file(struct cp_assembly *assembly, bool *is_mdb);

/* Reads all that lookups would, and gives what is wrong with the image or its lines, or NULL. */
const char *cp_assembly_find_damage(struct cp_assembly *assembly);

/* The tables for format/pdb.h, which are empty if no PDB is loaded. The first call looks for it. */
const struct cp_metadata *cp_assembly_pdb(struct cp_assembly *assembly);

/* A method's instructions. `data` is NULL if it has none. */
struct cp_span cp_assembly_il(const struct cp_assembly *assembly, uint32_t method_token);

/* One of a method's exception clauses. False past the last. */
bool cp_assembly_il_clause(const struct cp_assembly *assembly, uint32_t method_token,
                           uint32_t index, struct cp_il_clause *clause);

/* The blob for cp_sig_decode_locals. Its `data` is NULL if the method has no IL body or no locals.
 */
struct cp_span cp_assembly_local_signature(const struct cp_assembly *assembly,
                                           uint32_t method_token);

/* The user's name for the local in `slot` at `il_offset`. NULL without symbols, or if the slot is
 * out of scope there or is the compiler's own. */
const char *cp_assembly_local_name(struct cp_assembly *assembly, uint32_t method_token,
                                   uint32_t il_offset, uint32_t slot);
