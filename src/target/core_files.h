/* A file that a core's process had mapped. Private to the core's own source files. */
#pragma once

#include "target/core.h"
#include "target/file_traits.h"

struct cp_core_file {
    CP_VECTOR(const struct cp_region *) mappings; /* by address */
    /* One for an assembly, and many for a single-file program. */
    CP_VECTOR(struct cp_assembly_record) records;
    struct cp_file_identity dumped_identity;
    bool has_dumped_identity;

    struct cp_file_copy *copy; /* of the module on disk, once that is found to fit the core */
    bool is_from_store, is_of_runtime;         /* `copy` is; see struct cp_wanted_file */
    size_t searches;                           /* one more than `records` had at the last, or 0 */
    CP_VECTOR(struct cp_file_copy *) replaced; /* former copies, into which readers may point */
    bool tried;
    bool stands_in; /* for the memory that the core leaves out */
    struct cp_file_traits traits;
    struct cp_map doubts; /* by an assembly's address: a text, which is empty if there is none */
};

enum cp_likeness {
    CP_LIKENESS_UNKNOWN,
    CP_LIKENESS_SAME,
    CP_LIKENESS_DIFFERENT,
};

/* core_evidence.c */

/* Compares a file on disk with the core's bytes of it and with the extent of its mappings. */
enum cp_likeness cp_core_compare_file(const struct cp_core *core, const struct cp_core_file *file,
                                      struct cp_file_copy *copy,
                                      const struct cp_file_traits *traits);

/* Compares the assembly in a file on disk with the core's bytes of it and with the record. */
enum cp_likeness cp_core_compare_assembly(const struct cp_core *core,
                                          const struct cp_core_file *file,
                                          struct cp_file_copy *copy,
                                          const struct cp_assembly_record *record);

/* The caller holds the core's lock. */
struct cp_file_identity cp_core_file_identity(struct cp_core *core, struct cp_core_file *file);

/* core_advice.c */

/* The source's `fetch_command`. NULL if memory runs out. */
const char *cp_core_spell_fetch(struct cp_arena *arena, const char *path, const char *sysroot,
                                const struct cp_stores_options *stores);

/* Fails with `status`, which says whether the file is missing or differs. The caller holds the
 * core's lock. */
cp_status cp_core_fail_without_file(struct cp_core *core, struct cp_core_file *file,
                                    cp_status status, struct clrpeek_error *error);

/* core_provenance.c. The caller holds the core's lock. */

/* Looks in the core for the ids of the assembly at `offset` in `copy`. NULL if one is there, and
 * otherwise a static text that says so. */
const char *cp_core_search_for_build(struct cp_core *core, struct cp_file_copy *copy,
                                     uint64_t offset);
