/* An ELF core as a source. Private to this folder. */
#pragma once

#include <pthread.h>

#include "base/holes.h"
#include "target/core_reader.h"
#include "target/source_ops.h"

enum cp_core_writer {
    CP_CORE_BY_KERNEL,
    CP_CORE_BY_DEBUGGER,
    CP_CORE_BY_CREATEDUMP,
};

/* For a core without NT_FILE; see core_recovery.h. */
struct cp_core_recovery {
    uint64_t program_name, program_headers; /* from the auxiliary vector */
    const char *program, *folder;
    cp_regions segments, mappings;
    CP_VECTOR(struct cp_assembly_record) assemblies;
    size_t steps;
    bool has_assemblies, out_of_memory;
};

struct cp_core {
    struct cp_source source;
    struct cp_core_reader *reader;
    int root;
    enum cp_core_writer writer;
    cp_os_threads threads;
    uint64_t vdso;
    bool omits_memory; /* much that the process used, and with no record of it */

    /* What the writer meant to dump, sorted and without overlap. `file_offset` is in the core. */
    cp_regions dumped;

    struct cp_core_recovery recovery;

    const char *runtime_path; /* of libcoreclr.so, or NULL */
    bool uses_musl;
    struct cp_map files;     /* struct cp_core_file, by the address of a region's path */
    uint64_t bytes_examined; /* to identify them; bounds the work on segments that repeat */
    uint64_t bytes_searched; /* for the ids of their builds */
    pthread_mutex_t lock;    /* for `files` and the source's notes, once the core is open */
};

static inline struct cp_core *cp_core_of(struct cp_source *source)
{
    return CP_CONTAINER_OF(source, struct cp_core, source);
}

CP_CHECKED cp_status cp_core_copy_threads(struct cp_source *source, cp_os_threads *threads,
                                          struct clrpeek_error *error);

/* Copies at least one of the bytes at `address` from the core itself, or says why not. */
cp_status cp_core_read_dumped(const struct cp_core *core, uint64_t address, void *buffer,
                              size_t size, size_t *done);

/* core_unpack.c */

/* If the file is compressed, replaces `reader` with one of as much as can be unpacked. */
CP_CHECKED cp_status cp_core_unpack(struct cp_core *core, const char *path,
                                    struct clrpeek_error *error);

/* core_load.c */

/* Fills in the threads, the regions and the rest. */
CP_CHECKED cp_status cp_core_load(struct cp_core *core, const char *path,
                                  struct clrpeek_error *error);

/* core_link_map.c */

/* For a core without NT_FILE: adds the program and its libraries to the regions. */
CP_CHECKED cp_status cp_core_recover_libraries(struct cp_core *core, struct clrpeek_error *error);

/* core_recovery.c */

/* Keeps the record of an assembly in memory that has no known file. The caller holds the lock. */
void cp_core_await_assembly(struct cp_core *core, const struct cp_assembly_record *record);

/* core_regions.c */

/* Sorts and trims `dumped`, and adds what only `segments` cover to the source's regions, which so
 * far are the mapped files. False when memory runs out. */
CP_CHECKED bool cp_core_arrange_regions(struct cp_core *core, cp_regions *segments);

/* core_files.c */

/* False when memory runs out. */
CP_CHECKED bool cp_core_index_files(struct cp_core *core);

/* Up to `size` bytes at `address`, out of the mapped file, if it can stand in for them. */
struct cp_span cp_core_substitute(struct cp_core *core, uint64_t address, uint64_t size);

cp_status cp_core_copy_mapped(struct cp_source *source, const struct cp_region *region,
                              struct cp_file_copy **copy, bool *verified,
                              struct clrpeek_error *error);
void cp_core_expect_assembly(struct cp_source *source, const struct cp_assembly_record *record);
const char *cp_core_doubt_assembly(struct cp_source *source, uint64_t address);
struct cp_file_identity cp_core_identify(struct cp_source *source, const struct cp_region *region);
void cp_core_release_files(struct cp_core *core);

/* For CP_WATCH_HOLES(). It accepts a live source, which has none. */
struct cp_hole_watch cp_core_holes(const struct cp_source *source, struct cp_notes *const *notes);

/* For a block that fills a cache, whatever the watch around it. It sets `*hole`, which each user of
 * the entry, the first one too, gives to cp_hole_met(). */
#define CP_KEEP_HOLES(source, hole) CP_WATCH_HOLES(cp_core_holes_kept_in(source, hole))
struct cp_hole_watch cp_core_holes_kept_in(const struct cp_source *source, uint64_t *hole);
