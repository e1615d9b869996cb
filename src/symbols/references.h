/* From a reference to a type to its definition, across assemblies and through type forwarders.
 *
 * An assembly is found by its simple name: first among those that were added, then as NAME.dll or
 * NAME.exe in each folder. A zeroed set is empty and ready for use. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "format/metadata.h"
#include "symbols/assembly.h"

struct cp_references {
    /* Those added, then those opened since. All come from cp_assembly_metadata. */
    CP_VECTOR(const struct cp_metadata *) assemblies;
    const char *advice; /* ends the message for an assembly that is not found; may be NULL */
    struct cp_file_watch *watch; /* for the files that it opens, as for cp_file_copy_open() */
    /* An assembly that is older than a reference asks for may differ in anything, and .NET would
     * not bind to it. If the first is set it counts as missing, and the second is then set. */
    bool refuses_older, has_refused;

    /* Private. */
    CP_VECTOR(struct cp_reference_folder) folders;
    struct cp_map by_name, type_indexes;
    struct cp_arena arena;
};

/* A TypeDef. */
struct cp_definition {
    const struct cp_metadata *metadata;
    uint32_t token;
};

/* Closes the assemblies that it opened. */
void cp_references_deinit(struct cp_references *references);

/* Each gives false if memory runs out. `metadata` is borrowed. Of several with one name, a
 * reference takes the one of its own version, or else the first. */
CP_CHECKED bool cp_references_add_assembly(struct cp_references *references,
                                           const struct cp_metadata *metadata);

/* `target` is borrowed, and opens the folder's files. It is NULL for a folder on this machine. */
CP_CHECKED bool cp_references_add_folder(struct cp_references *references, const char *folder,
                                         const struct cp_symbol_search *target);

/* `type` is a TypeDef or TypeRef of `from`. */
CP_CHECKED cp_status cp_references_resolve_type(struct cp_references *references,
                                                const struct cp_metadata *from, uint32_t type,
                                                struct cp_definition *definition,
                                                struct clrpeek_error *error);

/* A type that is not nested, by its stored name, which `assembly` defines or forwards. */
CP_CHECKED cp_status cp_references_find_type(struct cp_references *references,
                                             const struct cp_metadata *assembly,
                                             const char *name_space, const char *name,
                                             struct cp_definition *definition,
                                             struct clrpeek_error *error);

/* The assembly that defines System.Object for `from`. */
CP_CHECKED cp_status cp_references_core_library(struct cp_references *references,
                                                const struct cp_metadata *from,
                                                const struct cp_metadata **core,
                                                struct clrpeek_error *error);

/* The AssemblyRef through which `from` reaches System.Object; 0 if it has none, as a core library
 * itself has not. */
uint32_t cp_core_reference(const struct cp_metadata *from);
