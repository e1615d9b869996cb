/* An ELF core as a source. Private to this folder. */
#pragma once

#include <pthread.h>

#include "target/source_ops.h"

enum cp_core_writer {
    CP_CORE_BY_KERNEL,
    CP_CORE_BY_DEBUGGER,
    CP_CORE_BY_CREATEDUMP,
};

struct cp_core {
    struct cp_source source;
    int fd, root;
    struct cp_span bytes;
    enum cp_core_writer writer;
    cp_os_threads threads;
    uint64_t vdso;
    time_t written; /* 0 under a sysroot, whose files are later copies */

    /* What the writer meant to dump, sorted and without overlap. `file_offset` is in the core. */
    cp_regions dumped;

    struct cp_map files;     /* struct cp_core_file, by the address of a region's path */
    uint64_t bytes_examined; /* to identify them; bounds the work on segments that repeat */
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

/* If `bytes` are compressed, replaces them and `fd` with as much as can be unpacked. */
CP_CHECKED cp_status cp_core_unpack(struct cp_core *core, const char *path,
                                    struct clrpeek_error *error);

/* core_load.c */

/* Fills in the threads, the regions and the rest from `bytes`. */
CP_CHECKED cp_status cp_core_load(struct cp_core *core, const char *path,
                                  struct clrpeek_error *error);

/* core_regions.c */

/* Sorts and trims `dumped`, and adds what only `segments` cover to the source's regions, which so
 * far are the mapped files. False when memory runs out. */
CP_CHECKED bool cp_core_arrange_regions(struct cp_core *core, cp_regions *segments);

/* core_files.c */

/* False when memory runs out. */
CP_CHECKED bool cp_core_index_files(struct cp_core *core);

/* The bytes from `address` on, out of the mapped file, if it can stand in for them. */
struct cp_span cp_core_substitute(struct cp_core *core, uint64_t address);

cp_status cp_core_open_mapped(struct cp_source *source, const struct cp_region *region, int *fd,
                              bool *verified, struct clrpeek_error *error);
void cp_core_expect_assembly(struct cp_source *source, const struct cp_assembly_record *record);
struct cp_file_identity cp_core_identify(struct cp_source *source, const struct cp_region *region);
void cp_core_release_files(struct cp_core *core);
